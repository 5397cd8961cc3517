"""The races of whole programs: a step's time, and what it takes of a GPU."""

import functools
import statistics
from collections import Counter
from typing import Any

from benchmarks import gpu_usage, program_worker
from benchmarks.contenders import ENABLED, REPLAYED, Contender
from benchmarks.program_report import Measured, Report
from benchmarks.programs import FOOTPRINTS
from benchmarks.races import Lane, Race, Schedule

_SHORT_SECONDS = 0.2
# A large program's turn costs several untimed steps, so it takes few, long turns.
_TURNS_IF_LARGE = 2


def _make_race(program: str, contenders: list[Contender], device: str) -> Race:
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


def _time_in_turns(race: Race, device: str, repetitions: int) -> dict[str, float]:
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


def _measure(schedule: Schedule, race: Race, device: str, repetitions: int) -> Measured:
    with schedule.alone(race):
        measured = Measured(_time_in_turns(race, device, repetitions))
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


class ProgramRaces:
    """A `races.Series` with a race for each program."""

    def __init__(
        self,
        names: list[str],
        contenders: list[Contender],
        device: str,
        repetitions: int,
    ) -> None:
        self._device, self._repetitions = device, repetitions
        able = [each for each in contenders if device == "cuda" or each != REPLAYED]
        in_order = sorted(set(names), key=list(FOOTPRINTS).index)
        self.races = [_make_race(name, able, device) for name in in_order]
        self._report = Report(device, names)

    def record(self, schedule: Schedule, race: Race) -> None:
        measured = _measure(schedule, race, self._device, self._repetitions)
        self._report.add(race.name, measured)

    def figures(self) -> dict[str, Any]:
        return self._report.figures()

    def print_results(self) -> None:
        self._report.print()
