#!/usr/bin/env python3
"""Times whole programs in eager, on gemops, fused by gemops, and under Inductor."""

import argparse
import contextlib
import functools
import json
import multiprocessing
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import gemops
from methods import cpu_model, warm_heap
from programs import FORMULAS, PROGRAMS, Step

# Ops that arithmetic bounds, not memory.
_HEAVY = re.compile(r"mm$|matmul|conv|attention")
_OURS = "gemops"
# The arguments of torch.compile, for each contender that has it.
_COMPILED = {
    "fused": {"backend": "gemops"},
    "compile": {"backend": "inductor"},
    "reduce-overhead": {"backend": "inductor", "mode": "reduce-overhead"},
}
# Inductor records a CUDA graph in the second, and first replays it in the third.
_UNTIMED_STEPS = 3
_SHORT_MILLISECONDS = 200
_OPS_LISTED = 6

Scope = Callable[[], contextlib.AbstractContextManager[object]]

# In a worker process, its program's.
_contenders: dict[str, tuple[Step, Scope]] = {}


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


def time_step(step: Step, scope: Scope, device: str, warms: bool = False) -> float:
    """An untimed step first spares a short one the cost of taking turns."""
    synchronize = torch.get_device_module(device).synchronize
    with scope():
        if warms:
            step()
        synchronize()
        start = time.perf_counter()
        step()
        synchronize()
        return (time.perf_counter() - start) * 1e3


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
    time_step(step, gemops.use, device)
    served, declined = (
        {name.partition(".")[0] for name in names}
        for names in (gemops.stats(), gemops.fallback_reasons())
    )
    with torch.profiler.profile() as profile:
        time_step(step, contextlib.nullcontext, device)
    own = "self_device_time_total" if device == "cuda" else "self_cpu_time_total"
    totals: Counter[str] = Counter()
    for event in profile.events() or []:
        if event.name.startswith("aten::") and (
            owner := owner_of(event, served - declined)
        ):
            totals[owner] += getattr(event, own) / 1e3
    return totals


def prepare(program: str, names: list[str], device: str) -> dict[str, str]:
    """Builds and warms a worker's contenders. Returns the errors of those that fail."""
    warm_heap()
    step = PROGRAMS[program](device, lambda model: model)
    _contenders.update(
        {"eager": (step, contextlib.nullcontext), _OURS: (step, gemops.use)}
    )
    errors = {}
    for name in names:
        try:
            if name in _COMPILED:
                wrap = functools.partial(torch.compile, **_COMPILED[name])
                _contenders[name] = (
                    PROGRAMS[program](device, wrap),
                    contextlib.nullcontext,
                )
            for _ in range(_UNTIMED_STEPS):
                time_step(*_contenders[name], device)
                gemops.wait_for_kernels()
        except RuntimeError as error:
            errors[name] = str(error).strip().partition("\n")[0]
        torch.cuda.empty_cache()
    return errors


def take_turn(name: str, device: str, warms: bool) -> float:
    milliseconds = time_step(*_contenders[name], device, warms)
    torch.cuda.empty_cache()  # Other processes share the GPU.
    return milliseconds


def profile_eager(device: str) -> Counter[str]:
    return time_by_op(_contenders["eager"][0], device)


class Race:
    """One program's contenders, which start to compile in processes of their own."""

    def __init__(self, program: str, options: argparse.Namespace) -> None:
        self.program, self._options = program, options
        own = ["eager", _OURS, "fused"]
        if options.compile:
            own += ["compile", *["reduce-overhead"] * (options.device == "cuda")]
        builds = [("", own, sys.path)]
        if options.baseline:
            builds.append(
                ("baseline ", [_OURS, "fused"], [options.baseline, *sys.path])
            )
        self._workers = []
        for prefix, names, path in builds:
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            with mock.patch.object(sys, "path", path):  # The new process inherits it.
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
        warms = device == "cuda" or (
            first.submit(take_turn, "eager", device, False).result()
            < _SHORT_MILLISECONDS
        )
        times: dict[str, list[float]] = {}
        for _ in range(self._options.repetitions):
            for prefix, names, worker, _errors in self._workers:
                for name in names:
                    turn = worker.submit(take_turn, name, device, warms)
                    times.setdefault(prefix + name, []).append(turn.result())
        by_op = first.submit(profile_eager, device).result()
        for _, _, worker, _ in self._workers:
            worker.shutdown()
        return Measured({k: statistics.median(v) for k, v in times.items()}, by_op)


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


def hardware(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    return f"{cpu_model()}, {torch.get_num_threads()} threads"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    default = "cuda" if torch.cuda.is_available() else "cpu"
    add("--device", choices=["cpu", "cuda"], default=default)
    add("programs", nargs="*", metavar="PROGRAM", help=f"of {', '.join(PROGRAMS)}")
    add("--no-compile", dest="compile", action="store_false", help="no Inductor")
    add("--repetitions", type=int, default=7, help="steps behind a median")
    add("--jobs", type=int, default=1, help="programs that compile at once")
    add("--baseline", help="a folder with another build, from pip install --target")
    add("--output", type=Path, help="writes the times here, for programs_chart.py")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"no program is called {', '.join(unknown)}")
    return options


def main() -> None:
    options = parse_options()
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


if __name__ == "__main__":
    main()
