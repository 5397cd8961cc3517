#!/usr/bin/env python3
"""Times whole programs in eager, on gemops, fused by gemops, and under Inductor."""

import argparse
import contextlib
import functools
import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import gemops
from methods import cpu_model, warm_heap
from programs import PROGRAMS, Program, Step

# Ops that arithmetic bounds, not memory.
_HEAVY = re.compile(r"mm$|matmul|conv|attention")
_OURS = "gemops"
_BACKENDS = {"fused": "gemops", "compile": "inductor"}
_UNTIMED_STEPS = 2
_SHORT_MILLISECONDS = 200
_OPS_LISTED = 6

Scope = Callable[[], contextlib.AbstractContextManager[object]]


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


def compilers(options: argparse.Namespace) -> list[str]:
    return list(_BACKENDS) if options.compile else ["fused"]


def measure(program: Program, options: argparse.Namespace) -> Measured:
    device = options.device
    step = program(device, lambda model: model)
    contenders: dict[str, tuple[Step, Scope]] = {
        "eager": (step, contextlib.nullcontext),
        _OURS: (step, gemops.use),
    }
    torch.compiler.reset()
    for name in compilers(options):
        wrap = functools.partial(torch.compile, backend=_BACKENDS[name])
        contenders[name] = program(device, wrap), contextlib.nullcontext
    for _ in range(_UNTIMED_STEPS):
        for each in contenders.values():
            time_step(*each, device)
        gemops.wait_for_kernels()
    on_gpu = device == "cuda"
    warms = on_gpu or time_step(*contenders["eager"], device) < _SHORT_MILLISECONDS
    rounds = [
        [time_step(*each, device, warms) for each in contenders.values()]
        for _ in range(options.repetitions or (7 if on_gpu else 3))
    ]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return Measured(
        dict(zip(contenders, medians, strict=True)), time_by_op(step, device)
    )


def table_row(name: str, measured: Measured) -> str:
    left = [
        f"{op} {milliseconds:.2f}"
        for op, milliseconds in measured.op_milliseconds.most_common(_OPS_LISTED + 1)
        if op != _OURS and milliseconds >= 0.005
    ]
    times = (f"{each:.2f}" for each in measured.milliseconds.values())
    ratios = f"{measured.speedup(_OURS):.2f}", f"{measured.share:.0%}"
    return f"| {' | '.join([name, *times, *ratios, ', '.join(left)])} |"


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
    add("--repetitions", type=int, help="steps behind a median: 7, or 3 on the CPU")
    add("--output", type=Path, help="writes the times here, for programs_chart.py")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"no program is called {', '.join(unknown)}")
    return options


def main() -> None:
    options = parse_options()
    warm_heap()
    contenders = ["eager", _OURS, *compilers(options)]
    times = " | ".join(f"{contender}, ms" for contender in contenders)
    print(f"| Program | {times} | Speed-up | Share | Left to PyTorch, ms |")
    print(f"|---|{'--:|' * (len(contenders) + 2)}---|")
    by_name = {}
    for name in options.programs or PROGRAMS:
        by_name[name] = measure(PROGRAMS[name], options)
        print(table_row(name, by_name[name]), flush=True)
    print()
    results = by_name.values()
    for contender in contenders[1:]:
        mean = statistics.geometric_mean(each.speedup(contender) for each in results)
        print(f"{contender} over eager, geometric mean: {mean:.3f}")
    print(f"Share, mean: {statistics.mean(each.share for each in results):.1%}")
    if options.output:
        times = {name: each.milliseconds for name, each in by_name.items()}
        run = {"hardware": hardware(options.device), "milliseconds": times}
        options.output.write_text(json.dumps(run, indent=1))


if __name__ == "__main__":
    main()
