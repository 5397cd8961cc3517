"""Times an AdamW step over 100 million float32 parameters, with and without gemops.

The limit is the time to read each parameter, its gradient and its two moments, and to
write all but the gradient. On a GPU a turn is ten steps in a row, so that the host's
work for one step overlaps the kernels of the step before, as it does in training.
"""

import argparse
import functools

import torch

import gemops
from benchmarks.timing import take_turns
from benchmarks.torch_device import (
    add_device_flag,
    limit_loops,
    make_method,
    time_on_device,
)
from benchmarks.warm_up import warm_up

# Each layer of a transformer of width 768, with its biases and norms.
LAYER = [(2304, 768), (768, 768), (3072, 768), (768, 3072), (2304,), (3072,)] + [
    (768,)
] * 6
SHAPES = [(19531, 768), *LAYER * 12]
ROUNDS = 7
BYTES_PER_PARAMETER = 7 * 4


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)


def take_steps(optimizer: torch.optim.Optimizer, count: int) -> None:
    for _ in range(count):
        optimizer.step()


def main(options: argparse.Namespace) -> None:
    device = options.device
    count = 10 if device == "cuda" else 1
    rate = make_method(device, 0).bytes_per_second(*limit_loops(device))
    print("| Device | Form | Limit, ms | PyTorch | gemops |\n|---|---|--:|--:|--:|")
    parameters = [torch.nn.Parameter(torch.randn(s, device=device)) for s in SHAPES]
    limit = sum(each.numel() for each in parameters) * BYTES_PER_PARAMETER / rate
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    for form, fused in (("default", None), ("fused", True)):
        optimizer = torch.optim.AdamW(parameters, fused=fused)
        with gemops.use():
            warm_up(optimizer.step, device, steps=2)
        steps = functools.partial(take_steps, optimizer, count)
        turns = [
            functools.partial(time_on_device, steps, device, on_gemops)
            for on_gemops in (False, True)
        ]
        seconds = limit, *(each / count for each in take_turns(turns, ROUNDS))
        print(f"| {device} | {form} |", *(f"{each * 1e3:.2f} |" for each in seconds))
    if gemops.fallback_reasons():
        raise SystemExit(f"gemops fell back: {gemops.fallback_reasons()}")
