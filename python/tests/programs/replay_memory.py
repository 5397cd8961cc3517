"""Checks the memory that replay takes, in a process that has done nothing else."""

import random
import sys

import torch
from torch import nn

import gemops

WIDTH = 256


def trainer(wrap):
    layers = (each for _ in range(6) for each in (nn.Linear(WIDTH, WIDTH), nn.GELU()))
    model = nn.Sequential(*layers).cuda()
    run = wrap(model)

    def step(rows, between=lambda: None):
        loss = run(torch.randn(rows, WIDTH, device="cuda")).square().mean()
        between()
        loss.backward()
        model.zero_grad()
        gemops.wait_for_kernels()

    return step


def compiled(model):
    return torch.compile(model, backend="gemops", dynamic=True)


def many_sizes():
    step, rng = trainer(compiled), random.Random(0)
    marks = []
    for i in range(1, 10001):
        step(8 * rng.randint(1, 500))
        if i % 2500 == 0:
            marks.append((torch.cuda.memory_allocated(), torch.cuda.memory_reserved()))
            print(i, marks[-1], gemops.replay_stats())
    counts = gemops.replay_stats()
    assert marks[-1][0] <= marks[0][0] + (1 << 20), marks
    assert marks[-1][1] <= 1.1 * marks[0][1], marks
    assert counts.replayed > 1000, counts
    assert counts.bytes_held == 0


def limit_memory(nbytes):
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(nbytes / total)


def gives_back():
    limit, margin, rows = 4 << 30, 160 << 20, 16384
    limit_memory(limit)
    step, arenas = trainer(compiled), []
    for _ in range(8):
        step(rows)
    step(rows, lambda: arenas.append(gemops.replay_stats().bytes_held))
    assert arenas[0] > margin
    nearly_all = limit - torch.cuda.memory_allocated() - margin
    torch.empty(nearly_all, dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()
    gemops.reset_stats()
    for _ in range(4):
        step(rows)
    assert gemops.replay_stats().replayed


def tenth_to_spare():
    """Most of the memory is taken by something else, between the two passes too."""
    ballast = 2 << 30

    def with_ballast(model):
        def run(x):
            y = model(x)
            torch.empty(ballast, dtype=torch.uint8, device="cuda")
            return y

        return run

    trainer(with_ballast)(4096)
    limit_memory(1.1 * torch.cuda.max_memory_reserved())
    torch.cuda.empty_cache()
    step = trainer(lambda model: with_ballast(compiled(model)))
    for _ in range(20):
        step(4096)
    print(gemops.replay_stats())
    assert torch.cuda.memory_stats()["num_ooms"] == 0


globals()[sys.argv[1]]()
