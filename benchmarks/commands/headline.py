"""Times tokens and whole programs in one run, for the README's chart.

It runs what `tokens` and `programs` run by default.
"""

import argparse

from benchmarks import races
from benchmarks.contenders import EAGER, ENABLED, FUSED, GENERATE, INDUCTOR, REPLAYED
from benchmarks.program_races import ProgramRaces
from benchmarks.programs import FIFTEEN
from benchmarks.token_races import DEFAULT_ROWS, TokenRaces
from benchmarks.torch_device import add_device_flag


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)
    races.add_flags(parser, jobs=16, repetitions=7)


def main(options: argparse.Namespace) -> None:
    device, repetitions = options.device, options.repetitions
    tokens = TokenRaces(DEFAULT_ROWS[device], [GENERATE, REPLAYED], device, repetitions)
    contenders = [EAGER, ENABLED, FUSED, INDUCTOR, REPLAYED]
    programs = ProgramRaces(list(FIFTEEN), contenders, device, repetitions)
    races.run([tokens, programs], options)
