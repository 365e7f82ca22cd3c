"""A training run of that many steps. With a second number, it holds that share of the GPU's memory as well."""
import sys

import torch

held = torch.empty(int(torch.cuda.mem_get_info()[1] * float(sys.argv[2])), dtype=torch.uint8,
                   device="cuda") if sys.argv[2:] else None
inputs = torch.randn(4096, 2048, device="cuda")
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(4)))
for _ in range(int(sys.argv[1])):
    model(inputs).square().mean().backward()
torch.cuda.synchronize()
