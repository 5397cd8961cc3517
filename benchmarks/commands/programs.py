"""Times whole programs in eager, on gemops, fused by gemops, and under Inductor."""

import argparse
import contextlib
import ctypes
import functools
import json
import os
import re
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import gemops
from benchmarks.methods import warm_heap
from benchmarks.programs import FORMULAS, PROGRAMS, Step, add_programs_argument
from benchmarks.timing import take_turns
from benchmarks.torch_device import add_device_flag, hardware, time_on_device
from benchmarks.workers import add_baseline_flag, start_worker

# Ops that arithmetic bounds, not memory.
_HEAVY = re.compile(r"mm$|matmul|conv|attention")
_OURS = "gemops"
# The contenders that a baseline has too, and what their names then start with.
_OF_GEMOPS = (_OURS, "fused")
_BASELINE = "baseline "
# The arguments of torch.compile, for each contender that has it.
_COMPILED = {
    "fused": {"backend": "gemops"},
    "compile": {"backend": "inductor"},
    "reduce-overhead": {"backend": "inductor", "mode": "reduce-overhead"},
}
# Inductor records a CUDA graph in the second, and first replays it in the third.
_UNTIMED_STEPS = 3
_SHORT_SECONDS = 0.2
_OPS_LISTED = 6

# In a worker process, the step of each of its program's contenders.
_steps: dict[str, Step] = {}


@dataclass(frozen=True)
class Measured:
    milliseconds: dict[str, float]
    # Of eager's time outside the heavy ops: each op's that is left, and _OURS.
    op_milliseconds: Counter[str]

    def speedup(self, contender: str) -> float:
        return self.milliseconds["eager"] / self.milliseconds[contender]

    @property
    def share(self) -> float:
        return self.op_milliseconds[_OURS] / self.op_milliseconds.total()


def owner_of(event: Any, served: set[str]) -> str | None:
    """Returns who has an event's own time: _OURS, PyTorch's op, or None if heavy."""
    name: str = event.name
    while event is not None:
        if event.name in served:
            return _OURS
        if event.name.startswith("aten::") and _HEAVY.search(event.name):
            return None
        event = event.cpu_parent
    return name.removeprefix("aten::")


def time_by_op(step: Step, device: str) -> Counter[str]:
    """Profiles eager. An op is gemops's if none of its calls fell back."""
    gemops.reset_stats()
    time_on_device(step, device, on_gemops=True)
    served, declined = (
        {name.partition(".")[0] for name in names}
        for names in (gemops.stats(), gemops.fallback_reasons())
    )
    with torch.profiler.profile() as profile:
        time_on_device(step, device, on_gemops=False)
    own = "self_device_time_total" if device == "cuda" else "self_cpu_time_total"
    totals: Counter[str] = Counter()
    for event in profile.events() or []:
        if event.name.startswith("aten::") and (
            owner := owner_of(event, served - declined)
        ):
            totals[owner] += getattr(event, own) / 1e3
    return totals


@contextlib.contextmanager
def without_spinning() -> Iterator[None]:
    """Keeps OpenMP's waiting threads from spinning on cores that others need.

    OMP_WAIT_POLICY would do so for the whole process, and slow the timed steps.
    But while there are more OpenMP threads than CPUs, GNU's runtime sleeps at once
    and LLVM's yields. So a second thread starts a team of that size, which stays
    idle until that thread ends.
    """
    libraries = ctypes.CDLL(torch._C.__file__)
    do_nothing, team_size = libraries.getpid, len(os.sched_getaffinity(0)) + 1
    with ThreadPoolExecutor(1) as owner:
        owner.submit(libraries.GOMP_parallel, do_nothing, None, team_size, 0).result()
        yield


@without_spinning()
def prepare(program: str, names: list[str], device: str) -> dict[str, str]:
    """Builds and warms a worker's contenders. Returns the errors of those that fail."""
    warm_heap()
    _steps["eager"] = _steps[_OURS] = PROGRAMS[program](device, lambda model: model)
    errors = {}
    for name in names:
        try:
            if name in _COMPILED:
                wrap = functools.partial(torch.compile, **_COMPILED[name])
                _steps[name] = PROGRAMS[program](device, wrap)
            for _ in range(_UNTIMED_STEPS):
                time_on_device(_steps[name], device, name == _OURS)
                gemops.wait_for_kernels()
        except RuntimeError as error:
            errors[name] = str(error).strip().partition("\n")[0]
        torch.cuda.empty_cache()
    return errors


def time_step(name: str, device: str, warms: bool) -> float:
    """An untimed step first spares a short one the cost of taking turns."""
    step = _steps[name]
    seconds = time_on_device(step, device, name == _OURS, step if warms else None)
    torch.cuda.empty_cache()  # Other processes share the GPU.
    return seconds


def profile_eager(device: str) -> Counter[str]:
    return time_by_op(_steps["eager"], device)


class Race:
    """One program's contenders, which start to compile in processes of their own."""

    def __init__(self, program: str, options: argparse.Namespace) -> None:
        self.program, self._options = program, options
        own = ["eager", *_OF_GEMOPS]
        if options.compile:
            own += ["compile", *["reduce-overhead"] * (options.device == "cuda")]
        builds = [("", own, None)]
        if options.baseline:
            builds.append((_BASELINE, list(_OF_GEMOPS), options.baseline))
        self._workers = []
        for prefix, names, build in builds:
            worker = start_worker(build)
            errors = worker.submit(prepare, program, names, options.device)
            self._workers.append((prefix, names, worker, errors))

    def wait(self) -> None:
        for prefix, names, _, errors in self._workers:
            for name, error in errors.result().items():
                print(f"{self.program}: {prefix}{name} fails: {error}", file=sys.stderr)
                names.remove(name)

    def measure(self) -> Measured:
        """Call it once every race has finished waiting. It ends the processes."""
        device, first = self._options.device, self._workers[0][2]

        def turn(worker: ProcessPoolExecutor, name: str, warms: bool) -> float:
            return worker.submit(time_step, name, device, warms).result()

        warms = device == "cuda" or turn(first, "eager", False) < _SHORT_SECONDS
        turns = {
            prefix + name: functools.partial(turn, worker, name, warms)
            for prefix, names, worker, _ in self._workers
            for name in names
        }
        seconds = take_turns(list(turns.values()), self._options.repetitions)
        by_op = first.submit(profile_eager, device).result()
        for _, _, worker, _ in self._workers:
            worker.shutdown()
        return Measured(
            {k: s * 1e3 for k, s in zip(turns, seconds, strict=True)}, by_op
        )


def table_row(name: str, measured: Measured) -> str:
    left = [
        f"{op} {milliseconds:.2f}"
        for op, milliseconds in measured.op_milliseconds.most_common(_OPS_LISTED + 1)
        if op != _OURS and milliseconds >= 0.005
    ]
    times = ", ".join(f"{k} {v:.2f}" for k, v in measured.milliseconds.items())
    return f"| {name} | {times} | {measured.share:.0%} | {', '.join(left)} |"


def print_means(by_name: dict[str, Measured]) -> None:
    """Fusion gains a formula many times what it gains a model, so they stay apart."""
    for kind, is_formula in (("models", False), ("formulas", True)):
        results = [v for k, v in by_name.items() if (k in FORMULAS) == is_formula]
        names = (name for each in results for name in each.milliseconds)
        for name in dict.fromkeys(each for each in names if each != "eager"):
            speedups = [r.speedup(name) for r in results if name in r.milliseconds]
            mean = statistics.geometric_mean(speedups)
            print(f"{name} over eager, for {len(speedups)} {kind}: {mean:.3f}")
    for name in _OF_GEMOPS:
        if speedups := [
            times[_BASELINE + name] / times[name]
            for times in (each.milliseconds for each in by_name.values())
            if name in times and _BASELINE + name in times
        ]:
            mean = statistics.geometric_mean(speedups)
            print(
                f"{name} over the baseline's, for {len(speedups)} programs: {mean:.3f}"
            )


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_device_flag(parser)
    add_programs_argument(parser)
    add_baseline_flag(parser)
    add("--no-compile", dest="compile", action="store_false", help="no Inductor")
    add("--repetitions", type=int, default=7, help="steps behind a median")
    add("--jobs", type=int, default=1, help="programs that compile at once")
    add("--output", type=Path, help="writes the times to this JSON file, for `chart`")


def main(options: argparse.Namespace) -> None:
    if min(options.repetitions, options.jobs) < 1:
        sys.exit("--repetitions and --jobs must be at least 1.")
    print("| Program | Times, ms | Share | Left to PyTorch, ms |\n|---|---|--:|---|")
    by_name = {}
    names = options.programs or list(PROGRAMS)
    for start in range(0, len(names), options.jobs):
        races = [Race(name, options) for name in names[start : start + options.jobs]]
        for race in races:
            race.wait()
        for race in races:
            by_name[race.program] = race.measure()
            print(table_row(race.program, by_name[race.program]), flush=True)
    print()
    print_means(by_name)
    if options.output:
        times = {name: each.milliseconds for name, each in by_name.items()}
        run = {"hardware": hardware(options.device), "milliseconds": times}
        options.output.write_text(json.dumps(run, indent=1))
