"""Gives a replayed lookup an index out of range, which must end in an error."""

import torch
from torch import nn

import gemops

model = nn.Sequential(nn.Embedding(10, 8), *(nn.Linear(8, 8) for _ in range(6))).cuda()
run = torch.compile(model, backend="gemops")
with torch.no_grad():
    for index in range(11):
        gemops.reset_stats()
        result = run(torch.full([4], index, device="cuda"))
        assert index < 5 or gemops.replay_stats().replayed
        gemops.wait_for_kernels()
        result.cpu()
