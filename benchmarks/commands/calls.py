"""Times one call on a 64 x 64 float32 tensor, with and without gemops."""

import argparse
import contextlib
import functools
import timeit

import torch

import gemops
from benchmarks.call_cost import print_costs
from benchmarks.timing import time_turn
from benchmarks.torch_device import add_device_flag, hardware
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
ROUNDS = 25
CALLS_PER_ROUND = 100


@functools.cache
def make_timer(call: str, device: str) -> timeit.Timer:
    x, y, out = (torch.rand(64, 64, device=device) + 0.5 for _ in range(3))
    names = {"torch": torch, "x": x, "y": y, "out": out, "ones": torch.ones_like(x)}
    return timeit.Timer(call, globals=names)


@functools.cache
def check_served(device: str) -> None:
    timers = {call: make_timer(call, device) for call in CALLS}
    with gemops.use():
        for call, timer in timers.items():
            gemops.reset_stats()
            timer.timeit(1)
            if (reasons := gemops.fallback_reasons()) or not gemops.stats():
                raise SystemExit(f"gemops did not run {call}: {reasons}")


def time_call(call: str, device: str) -> float:
    """The time includes waiting for the device, so that a slow kernel cannot hide."""
    timer = make_timer(call, device)
    seconds = time_turn(
        lambda: timer.timeit(CALLS_PER_ROUND),
        warm_up=lambda: timer.timeit(CALLS_PER_ROUND // 10),
        synchronize=torch.get_device_module(device).synchronize,
    )
    return seconds / CALLS_PER_ROUND


def time_calls(device: str, on_gemops: bool) -> list[float]:
    """All share one use(), which takes as long as thousands of calls."""
    check_served(device)
    with gemops.use() if on_gemops else contextlib.nullcontext():
        return [time_call(call, device) for call in CALLS]


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)
    add_baseline_flag(parser)


def main(options: argparse.Namespace) -> None:
    print(hardware(options.device), end="\n\n")
    print_costs(
        CALLS,
        functools.partial(time_calls, options.device),
        peer=f"PyTorch {torch.__version__}",
        rounds=ROUNDS,
        baseline=options.baseline,
    )
