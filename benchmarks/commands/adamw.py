"""Times an AdamW step over 100 million float32 parameters, with and without gemops."""

import argparse
import functools

import torch

import gemops
from benchmarks.timing import take_turns
from benchmarks.torch_device import add_device_flag, time_on_device

# Each layer of a transformer of width 768, with its biases and norms.
LAYER = [(2304, 768), (768, 768), (3072, 768), (768, 3072), (2304,), (3072,)] + [
    (768,)
] * 6
SHAPES = [(19531, 768), *LAYER * 12]
ROUNDS = 7


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)


def main(options: argparse.Namespace) -> None:
    device = options.device
    print("| Device | Form | PyTorch, ms | gemops, ms |\n|---|---|--:|--:|")
    parameters = [torch.nn.Parameter(torch.randn(s, device=device)) for s in SHAPES]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    for form, fused in (("default", None), ("fused", True)):
        step = torch.optim.AdamW(parameters, fused=fused).step
        turns = [
            functools.partial(time_on_device, step, device, on_gemops)
            for on_gemops in (False, True)
        ]
        theirs, ours = take_turns(turns, ROUNDS)
        print(f"| {device} | {form} | {theirs * 1e3:.2f} | {ours * 1e3:.2f} |")
    if gemops.fallback_reasons():
        raise SystemExit(f"gemops fell back: {gemops.fallback_reasons()}")
