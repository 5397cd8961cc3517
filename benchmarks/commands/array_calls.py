"""Times one call of gemops.arrays on 16 float32 elements, beside NumPy."""

import argparse
import functools
import timeit

import numpy as np

from benchmarks.call_cost import print_costs
from benchmarks.timing import time_turn
from benchmarks.workers import add_baseline_flag
from gemops import arrays as ga

# Each of ours, and NumPy's for the same.
CALLS = {
    "ga.add(x, y)": "np.add(x, y)",
    "ga.add(x, y, out=out)": "np.add(x, y, out=out)",
    "ga.exp(x)": "np.exp(x)",
    "ga.sum(x, 1)": "x.sum(1)",
    "ga.softmax(x)": "(e := np.exp(x - x.max(1)[:, None])) / e.sum(1)[:, None]",
    "swiglu(x, y)": "x / (1 + np.exp(-x)) * y",
}
ROUNDS = 21
CALLS_PER_ROUND = 2000


@functools.cache
def make_timer(statement: str) -> timeit.Timer:
    x, y, out = np.random.default_rng(0).random((3, 4, 4), np.float32)
    swiglu = ga.fuse(lambda gate, up: ga.silu(gate) * up)
    names = {"ga": ga, "np": np, "swiglu": swiglu, "x": x, "y": y, "out": out}
    return timeit.Timer(statement, globals=names)


def time_calls(on_gemops: bool) -> list[float]:
    return [
        time_turn(functools.partial(make_timer(call).timeit, CALLS_PER_ROUND))
        / CALLS_PER_ROUND
        for call in (CALLS if on_gemops else CALLS.values())
    ]


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_baseline_flag(parser)


def main(options: argparse.Namespace) -> None:
    print_costs(
        CALLS, time_calls, peer="NumPy", rounds=ROUNDS, baseline=options.baseline
    )
