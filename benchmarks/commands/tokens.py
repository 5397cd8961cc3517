"""Times a token of transformers' generate(), on models with random weights.

A token's time is the difference between a long and a short greedy generation, over
the tokens between. The limit is the time to read the weights and the live cache once.

"generate" is gemops.generate. The others are transformers' own loop, and run only the
rows in bfloat16. "reduce-overhead" is its compiled path, with a static cache and
Inductor, and "fused" is that path on the gemops back end.
"""

import argparse

from benchmarks import races
from benchmarks.contenders import (
    EAGER,
    FUSED,
    GENERATE,
    REPLAYED,
    add_contender_flags,
    chosen_contenders,
)
from benchmarks.token_races import DEFAULT_ROWS, ROWS, TokenRaces
from benchmarks.torch_device import add_device_flag


def _row_names(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(ROWS):
        raise argparse.ArgumentTypeError(f"no row is called {min(unknown)}")
    return text.split(",")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_device_flag(parser)
    add_contender_flags(
        parser, [GENERATE, REPLAYED, FUSED, EAGER], [GENERATE, REPLAYED]
    )
    races.add_flags(parser, jobs=16, repetitions=5)
    add(
        "--rows",
        type=_row_names,
        metavar="A,B",
        help=f"of {','.join(ROWS)}; by default the first 8, or 135M on a CPU",
    )
    add("--profile", action="store_true", help="lists a token's kernels in generate")


def main(options: argparse.Namespace) -> None:
    tokens = TokenRaces(
        options.rows or DEFAULT_ROWS[options.device],
        chosen_contenders(options),
        options.device,
        options.repetitions,
        profiles=options.profile,
    )
    races.run([tokens], options)
