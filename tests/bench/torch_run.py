"""torch_run.py STEPS [PART [SECONDS]] trains. It holds that part of the GPU's memory too, after so many seconds."""
import sys
import time

import torch

inputs = torch.randn(4096, 2048, device="cuda")
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(4)))
late = time.monotonic() + float(sys.argv[3]) if sys.argv[3:] else 0
while time.monotonic() < late:
    model(inputs[:64]).square().mean().backward()
held = torch.empty(int(torch.cuda.mem_get_info()[1] * float(sys.argv[2])), dtype=torch.uint8,
                   device="cuda") if sys.argv[2:] else None
for _ in range(int(sys.argv[1])):
    model(inputs).square().mean().backward()
torch.cuda.synchronize()
