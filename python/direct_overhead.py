"""Prints the time of one call of gemops.arrays on 16 float32 elements."""

import statistics
import timeit

import numpy as np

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


def main() -> None:
    x, y, out = np.random.default_rng(0).random((3, 4, 4), np.float32)
    swiglu = ga.fuse(lambda gate, up: ga.silu(gate) * up)
    names = {"ga": ga, "np": np, "swiglu": swiglu, "x": x, "y": y, "out": out}
    print("| Call, in µs | gemops | NumPy |\n|---|--:|--:|")
    for pair in CALLS.items():
        timers = [timeit.Timer(call, globals=names) for call in pair]
        rounds = [[t.timeit(CALLS_PER_ROUND) for t in timers] for _ in range(ROUNDS)]
        ours, theirs = (
            statistics.median(side) / CALLS_PER_ROUND * 1e6
            for side in zip(*rounds, strict=True)
        )
        print(f"| `{pair[0]}` | {ours:.2f} | {theirs:.2f} |")


if __name__ == "__main__":
    main()
