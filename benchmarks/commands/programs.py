"""Times whole programs in eager, on gemops, fused by gemops, and under Inductor.

The contender "gemops" is enable() alone, "fused" is the back end with enable(), and
"compile" and "reduce-overhead" are Inductor's modes.
"""

import argparse

from benchmarks import races
from benchmarks.contenders import (
    ENABLED,
    FUSED,
    INDUCTOR,
    REPLAYED,
    add_contender_flags,
    chosen_contenders,
)
from benchmarks.program_races import ProgramRaces
from benchmarks.programs import FIFTEEN, add_programs_argument
from benchmarks.torch_device import add_device_flag


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)
    add_programs_argument(parser)
    add_contender_flags(parser, [ENABLED, FUSED, INDUCTOR, REPLAYED])
    races.add_flags(parser, jobs=1, repetitions=7)


def main(options: argparse.Namespace) -> None:
    names, contenders = options.programs or list(FIFTEEN), chosen_contenders(options)
    programs = ProgramRaces(names, contenders, options.device, options.repetitions)
    races.run([programs], options)
