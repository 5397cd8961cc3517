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
        gradient = model[0].weight.grad
        model.zero_grad()
        gemops.wait_for_kernels()
        return gradient

    return step


def compiled(model):
    return torch.compile(model, backend="gemops", dynamic=True)


def always_replayed(model):
    """Whether the GPU bounds a step depends on the GPU, and on its other users."""
    return torch.compile(model, backend="gemops", options={"replay": True})


def matches_eager():
    def gradients(wrap):
        torch.manual_seed(0)
        step = trainer(wrap)
        return [step(4096) for _ in range(8)]

    torch.testing.assert_close(gradients(compiled), gradients(lambda model: model))
    print(gemops.replay_stats().replayed)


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
    step, arenas = trainer(always_replayed), []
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
    """The last steps have the least room, as when an optimizer makes its state late."""

    def train(wrap):
        step = trainer(wrap)
        for _ in range(8):
            step(32768)
        state = [
            torch.empty(64 << 20, dtype=torch.uint8, device="cuda") for _ in range(48)
        ]
        for _ in range(12):
            step(32768)
        del state

    train(lambda model: model)
    limit_memory(1.1 * torch.cuda.max_memory_reserved())
    torch.cuda.empty_cache()
    train(always_replayed)
    assert gemops.replay_stats().replayed


globals()[sys.argv[1]]()
