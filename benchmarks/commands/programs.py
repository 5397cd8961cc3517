"""Times whole programs in eager, on gemops, fused by gemops, and under Inductor.

The contender "gemops" is enable() alone, "fused" is the back end with enable(), and
"compile" and "reduce-overhead" are Inductor's modes.
"""

import argparse
import functools
import statistics
from collections import Counter
from pathlib import Path

from benchmarks import gpu_usage, program_worker
from benchmarks.contenders import (
    ENABLED,
    FUSED,
    INDUCTOR,
    REPLAYED,
    Contender,
    add_contender_flags,
    chosen_contenders,
)
from benchmarks.program_report import Measured, Report
from benchmarks.programs import FIFTEEN, FOOTPRINTS, add_programs_argument
from benchmarks.races import Lane, Race, Schedule, add_jobs_flag, positive
from benchmarks.torch_device import add_device_flag, hardware

_SHORT_SECONDS = 0.2
# A large program's turn costs several untimed steps, so it takes few, long turns.
_TURNS_IF_LARGE = 2


def make_race(program: str, contenders: list[Contender], device: str) -> Race:
    kept, compiled_step, eager_step = FOOTPRINTS[program]
    lanes = [
        Lane(
            program,
            each,
            functools.partial(program_worker.prepare, program, each, device),
            kept + (compiled_step if each.backend else eager_step),
        )
        for each in contenders
    ]
    return Race(program, lanes, eager_step)


def time_in_turns(race: Race, device: str, repetitions: int) -> dict[str, float]:
    """Returns the median milliseconds of each contender that does not fail."""
    warms = device == "cuda"
    if not warms and (trial := race.lanes[0].call(program_worker.time_steps, 1, False)):
        warms = trial[0] < _SHORT_SECONDS
    turns = repetitions
    if program_worker.is_large(race.name, device):
        turns = min(turns, _TURNS_IF_LARGE)
    seconds: dict[Lane, list[float]] = {lane: [] for lane in race.lanes}
    for turn in range(turns):
        count = len(range(turn, repetitions, turns))
        for lane in race.lanes:
            seconds[lane] += lane.call(program_worker.time_steps, count, warms) or []
    return {
        lane.contender.name: statistics.median(times) * 1e3
        for lane, times in seconds.items()
        if not lane.error
    }


def measure(schedule: Schedule, race: Race, device: str, repetitions: int) -> Measured:
    with schedule.alone(race):
        measured = Measured(time_in_turns(race, device, repetitions))
    profiled = race.lanes if device == "cuda" else []
    for lane, started in [(x, x.submit(gpu_usage.start_profiler)) for x in profiled]:
        lane.result(started)
    with schedule.alone(race):
        for lane in profiled:
            if usage := lane.call(program_worker.measure_gpu_usage):
                measured.gpu_usage[lane.contender.name] = usage
        for lane in race.lanes:
            if lane.contender == ENABLED:
                by_op = lane.call(program_worker.time_by_op)
                measured.op_milliseconds = by_op or Counter()
    measured.errors = {x.contender.name: x.error for x in race.lanes if x.error}
    return measured


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_device_flag(parser)
    add_programs_argument(parser)
    add_contender_flags(parser, [ENABLED, FUSED, INDUCTOR, REPLAYED])
    add_jobs_flag(parser)
    add("--repetitions", type=positive, default=7, help="steps behind a median")
    add("--output", type=Path, help="writes all figures to this JSON file, for `chart`")


def main(options: argparse.Namespace) -> None:
    device, names = options.device, options.programs or list(FIFTEEN)
    contenders = [
        each
        for each in chosen_contenders(options)
        if device == "cuda" or each != REPLAYED
    ]
    in_order = sorted(set(names), key=list(FOOTPRINTS).index)
    races = [make_race(name, contenders, device) for name in in_order]
    schedule = Schedule(races, device, options.jobs)
    report = Report(hardware(device), device, names)

    def record(race: Race) -> None:
        report.add(race.name, measure(schedule, race, device, options.repetitions))
        if options.output:  # A run that is cut short keeps what it has measured.
            report.save(options.output)

    schedule.run(record)
    report.print_summaries()
