"""training_run.py KIND STEPS trains a small network, `resnet` or `linear`. See pace.py for other STEPS."""
import sys

import pace
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.path = nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(),
                                  nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after))
        self.skip = nn.Conv2d(before, after, 1, stride, bias=False) if stride > 1 else nn.Identity()

    def forward(self, images):
        return (self.path(images) + self.skip(images)).relu()


def resnet():
    """ResNet-18, on 128 images of 32 by 32."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1),
                         *map(Block, widths, widths[1:]), nn.Flatten(), nn.Linear(512, 10)), (128, 3, 32, 32)


def linear():
    return nn.Sequential(*(layer for _ in range(6) for layer in (nn.Linear(512, 512), nn.ReLU()))), (256, 512)


torch.set_num_threads(1)
model, shape = {"resnet": resnet, "linear": linear}[sys.argv[1]]()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
model.cuda()
inputs = torch.randn(*shape, device="cuda")


def train(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()


pace.take_steps(train, sys.argv[2], batch=10)
