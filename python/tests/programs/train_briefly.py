"""Trains ops that write to their arguments. It knows nothing of gemops."""

import sys

import torch
from torch import nn

torch.manual_seed(0)
device = sys.argv[1]
layers = (nn.Embedding(9, 6), nn.BatchNorm1d(5), nn.ReLU(True), nn.LogSigmoid())
model = nn.Sequential(*layers, nn.Dropout(), nn.Flatten()).to(device)
tokens = torch.randint(9, (16, 5), device=device)
for options in ({"fused": True}, {"foreach": True}):
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    nn.functional.cross_entropy(model(tokens), tokens[:, 0]).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
print([each.tolist() for each in model.state_dict().values()])
