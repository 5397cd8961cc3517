"""Times one call on a 64 x 64 float32 tensor, with and without gemops."""

import argparse
import functools
import timeit

import torch

import gemops
from benchmarks.call_cost import print_costs
from benchmarks.torch_device import add_device_flag, hardware, time_on_device
from benchmarks.workers import add_baseline_flag

CALLS = (
    "x / y",
    "x / 3",
    "x.div_(ones)",
    "torch.div(x, y, out=out)",
    "x.div(y, rounding_mode='trunc')",
    "x // y",
    "x % y",
    "x.fmod(y)",
    "x + y",
    "x - y",
    "x * y",
    "x.maximum(y)",
    "x.minimum(y)",
    "-x",
    "x.abs()",
    "x.reciprocal()",
    "x.sqrt()",
    "x.rsqrt()",
    "x.exp()",
    "x.count_nonzero()",
    "x.count_nonzero(1)",
    "x.max()",
    "x.max(0)",
    "x.max(1)",
    "x.mean()",
    "x.mean(0)",
    "x.mean(1)",
    "x.sum()",
    "x.sum(1)",
    "x.min()",
    "x.min(1)",
    "x.amax(1)",
    "x.amin(1)",
    "x.argmax(1)",
    "x.argmin(1)",
    "x.any()",
    "x.all()",
    "torch.cat((x, y))",
    "torch.cat((x, y), 1)",
    "torch.stack((x, y))",
)
ROUNDS = 31
CALLS_PER_ROUND = 500


@functools.cache
def make_timer(call: str, device: str) -> timeit.Timer:
    x, y, out = (torch.rand(64, 64, device=device) + 0.5 for _ in range(3))
    names = {"torch": torch, "x": x, "y": y, "out": out, "ones": torch.ones_like(x)}
    return timeit.Timer(call, globals=names)


def time_call(device: str, call: str, on_gemops: bool) -> float:
    """The time includes waiting for the device, so that a slow kernel cannot hide."""
    timer = make_timer(call, device)
    gemops.reset_stats()
    seconds = time_on_device(
        lambda: timer.timeit(CALLS_PER_ROUND),
        device,
        on_gemops,
        warm_up=lambda: timer.timeit(CALLS_PER_ROUND // 10),
    )
    if on_gemops and (not gemops.stats() or gemops.fallback_reasons()):
        raise SystemExit(f"gemops did not run {call}: {gemops.fallback_reasons()}")
    return seconds / CALLS_PER_ROUND


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)
    add_baseline_flag(parser)


def main(options: argparse.Namespace) -> None:
    print(hardware(options.device), end="\n\n")
    print_costs(
        CALLS,
        functools.partial(time_call, options.device),
        peer=f"PyTorch {torch.__version__}",
        rounds=ROUNDS,
        baseline=options.baseline,
    )
