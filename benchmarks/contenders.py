"""The ways to run a model that the commands compare, and the flags that pick them."""

import argparse
from pathlib import Path
from typing import NamedTuple

from benchmarks.workers import add_baseline_flag

# The start of a contender's name, if it runs on the build of --baseline.
BASELINE = "baseline "


class Contender(NamedTuple):
    name: str
    # Whether it runs under gemops.enable().
    on_gemops: bool = False
    # The arguments of torch.compile, if it compiles.
    backend: str | None = None
    mode: str | None = None
    # The folder to import gemops from, in place of the installed package.
    build: Path | None = None
    # Whether it generates text on the loop of gemops.generate.
    has_own_loop: bool = False


EAGER = Contender("eager")
ENABLED = Contender("gemops", on_gemops=True)
FUSED = Contender("fused", on_gemops=True, backend="gemops")
INDUCTOR = Contender("compile", backend="inductor")
REPLAYED = Contender("reduce-overhead", backend="inductor", mode="reduce-overhead")
GENERATE = Contender("generate", has_own_loop=True)


def add_contender_flags(
    parser: argparse.ArgumentParser,
    offered: list[Contender],
    default: list[Contender] | None = None,
) -> None:
    """Eager always takes part, unless it is among those offered."""
    implied = [] if EAGER in offered else [EAGER]
    names = ",".join(each.name for each in offered)
    by_name = {each.name: each for each in (*implied, *offered)}

    def known(text: str) -> list[Contender]:
        if unknown := set(text.split(",")) - set(by_name):
            raise argparse.ArgumentTypeError(f"no contender is called {min(unknown)}")
        return implied + [each for each in offered if each.name in text.split(",")]

    parser.add_argument(
        "--contenders",
        type=known,
        default=implied + (default or offered),
        metavar="A,B",
        help=f"{'beside eager, ' if implied else ''}only these of {names}",
    )
    parser.add_argument(
        "--no-compile", dest="compile", action="store_false", help="no Inductor"
    )
    add_baseline_flag(parser)


def chosen_contenders(options: argparse.Namespace) -> list[Contender]:
    chosen = [
        each
        for each in options.contenders
        if options.compile or each.backend != "inductor"
    ]
    return chosen + [
        each._replace(name=BASELINE + each.name, build=options.baseline)
        for each in chosen
        if (each.on_gemops or each.has_own_loop) and options.baseline
    ]
