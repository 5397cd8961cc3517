"""Times five NumPy programs under gemops.arrays.fuse, beside NumPy and numexpr.

numexpr cannot run them as they are, so each has a version written for it. It gets as
many threads as gemops, and NumPy uses one.
"""

import argparse
import functools
import os

import numexpr as ne
import numpy as np

from benchmarks import plain_numpy
from benchmarks.timing import take_turns, time_turn
from gemops import arrays as ga


def heat_step(u, alpha=0.2):
    new = np.empty_like(u)
    new[[0, -1]], new[:, [0, -1]] = u[[0, -1]], u[:, [0, -1]]
    names = {"n": u[:-2, 1:-1], "s": u[2:, 1:-1], "w": u[1:-1, :-2], "e": u[1:-1, 2:]}
    names |= {"c": u[1:-1, 1:-1], "alpha": alpha}
    ne.evaluate("c + alpha * (n + s + w + e - 4 * c)", names, out=new[1:-1, 1:-1])
    return new


def pairwise_distances(a, b):
    # numexpr's sum() has only one thread, so the terms are written out.
    dims = range(a.shape[1])
    names = {f"a{i}": a[:, i, None] for i in dims}
    names |= {f"b{i}": b[:, i].copy() for i in dims}
    squares = " + ".join(f"(a{i} - b{i})**2" for i in dims)
    return ne.evaluate(f"sqrt({squares})", names)


def call_price(z, spot=100.0, strike=105.0, rate=0.05, sigma=0.2, years=1.0):
    names = {"z": z, "spot": spot, "strike": strike, "spread": sigma * np.sqrt(years)}
    names["drift"] = (rate - 0.5 * sigma**2) * years
    payoff = ne.evaluate("maximum(spot * exp(drift + spread * z) - strike, 0)", names)
    return np.exp(-rate * years) * payoff.mean()


def sobel(image):
    p = image.astype(np.float32)  # numexpr has no uint8.
    height, width = np.subtract(p.shape, 2)
    names = {f"p{i}{j}": p[i:, j:][:height, :width] for i, j in np.ndindex(3, 3)}
    gx = "((p02 + 2 * p12 + p22) - (p00 + 2 * p10 + p20))"
    gy = "((p20 + 2 * p21 + p22) - (p00 + 2 * p01 + p02))"
    return ne.evaluate(f"minimum(sqrt({gx}**2 + {gy}**2), 255)", names).astype(np.uint8)


def standardize(x):
    names = {"x": x, "mean": x.mean(axis=0)}
    squares = ne.evaluate("(x - mean)**2", names)
    names["std"] = np.sqrt(squares.mean(axis=0))
    return ne.evaluate("(x - mean) / std", names, out=squares)


FOR_NUMEXPR = {
    each.__name__: each
    for each in (heat_step, pairwise_distances, call_price, sobel, standardize)
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--side", type=int, default=2048, help="each works on its square of elements"
    )
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))


def main(options: argparse.Namespace) -> None:
    # gemops reads this in its first call.
    os.environ["GEMOPS_NUM_THREADS"] = str(options.threads)
    ne.set_num_threads(options.threads)
    versions = f"NumPy {np.__version__}, numexpr {ne.__version__}"
    print(f"{versions}, {ne.get_num_threads()} threads\n")
    print("| Program | gemops, in ms | NumPy / gemops | numexpr / gemops |")
    print("|---|--:|--:|--:|")
    for program, arguments in plain_numpy.inputs(options.side).items():
        contenders = (ga.fuse(program), program, FOR_NUMEXPR[program.__name__])
        calls = [functools.partial(each, *arguments) for each in contenders]
        right = program(*arguments)
        for call in calls:
            np.testing.assert_allclose(call(), right, 1e-9, 1e-9, strict=True)
        turns = [functools.partial(time_turn, call) for call in calls]
        ours, numpy, numexpr = take_turns(turns, options.rounds)
        figures = (ours * 1e3, numpy / ours, numexpr / ours)
        print(f"| `{program.__name__}` | {' | '.join(f'{x:.2f}' for x in figures)} |")
