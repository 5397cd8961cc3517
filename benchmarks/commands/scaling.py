"""Times compiling and running graphs of two sizes, and calls with ever new sizes."""

import argparse
import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch

from benchmarks.timing import take_turns, time_turn
from gemops import arrays

_NEW_SIZES = 1000

Graph = Callable[[Any], Any]


def chain(nodes: int) -> Graph:
    def function(x: Any) -> Any:
        for i in range(nodes // 2):
            x = x * 0.5 + i
        return x

    return function


def users_of_one_value(nodes: int) -> Graph:
    def function(x: Any) -> Any:
        shared = abs(x)
        return tuple(shared + i for i in range(nodes))

    return function


def summed_users(nodes: int) -> Graph:
    """Each product and each sum is a node, and all products use one value."""

    def function(x: Any) -> Any:
        shared = abs(x)
        return sum((shared * i for i in range(nodes // 2)), x)

    return function


def _through_the_back_end(function: Graph) -> Graph:
    torch.compiler.reset()
    return torch.compile(function, backend="gemops", fullgraph=True)


_COMPILERS: dict[str, Callable[[Graph], Graph]] = {
    "gemops.arrays": arrays.fuse,
    "torch.compile": _through_the_back_end,
}


def seconds_of(compiler: Callable[[Graph], Graph], function: Graph) -> list[float]:
    """Returns the time to the end of the first call, and that of a later call."""
    x = torch.ones(16, 16)
    compiled: list[Graph] = []

    def first_call() -> None:
        compiled.append(compiler(function))
        compiled[0](x)

    first = time_turn(first_call)
    return [first, *take_turns([lambda: time_turn(lambda: compiled[0](x))], 5)]


def print_new_sizes() -> None:
    """Its tensors are narrow, so that the time is mostly the host's."""
    norm = arrays.fuse(lambda x, r, w: arrays.rms_norm(x + r, w) * w)
    memory = torch.ones(2 * _NEW_SIZES + 2, 4).numpy()

    def call_with(sizes: Any) -> None:
        for size in itertools.islice(sizes, _NEW_SIZES):
            norm(memory[:size], memory[:size], memory[0])

    new, same = take_turns(
        [
            lambda: time_turn(functools.partial(call_with, itertools.count(2))),
            lambda: time_turn(
                functools.partial(call_with, itertools.repeat(_NEW_SIZES // 2))
            ),
        ],
        5,
    )
    print(
        f"A residual and an RMS norm take {new / _NEW_SIZES * 1e6:.0f} us with a new "
        f"size, and {same / _NEW_SIZES * 1e6:.0f} us with the size of the call before."
    )


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nodes", type=int, default=1000, help="and ten times that")
    parser.add_argument("--through", choices=_COMPILERS, help="only this way in")


def main(options: argparse.Namespace) -> None:
    print_new_sizes()
    small, large = options.nodes, 10 * options.nodes
    print(f"\n| Graph | Through | Compile, s: {small} | {large} | Run, ms | |")
    print("|---|---|--:|--:|--:|--:|")
    for name in [options.through] if options.through else _COMPILERS:
        seconds_of(_COMPILERS[name], chain(2))  # That loads the modules.
        for graph in (chain, users_of_one_value, summed_users):
            (a, run_a), (b, run_b) = (
                seconds_of(_COMPILERS[name], graph(nodes)) for nodes in (small, large)
            )
            print(
                f"| {graph.__name__} | {name} | {a:.3f} | {b:.3f} "
                f"| {run_a * 1e3:.2f} | {run_b * 1e3:.2f} |",
                flush=True,
            )
