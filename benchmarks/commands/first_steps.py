"""Times each program's first two compiled steps, in a new process.

With empty caches the peer is aot_eager, which traces as the back end must. With
--warm it is backend="eager", which is Dynamo's tracing alone.
"""

import argparse
import functools
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

import torch

import gemops
from benchmarks.contenders import Contender
from benchmarks.program_parts import Step, Wrap
from benchmarks.program_worker import wrap_of
from benchmarks.programs import FIFTEEN, FOOTPRINTS, PROGRAMS, add_programs_argument
from benchmarks.races import Lane, Race, Schedule, add_jobs_flag
from benchmarks.torch_device import add_device_flag, hardware, time_on_device
from benchmarks.warm_up import warm_up, without_spinning

_OURS = Contender("gemops", backend="gemops")
_FILLER = _OURS._replace(name="filling the caches")

# In a worker process, the program's step.
_step: Step


def deferred(wrap: Wrap) -> Wrap:
    """Moves torch.compile, and so the import of its back end, into the first step."""

    def wrap_later(model: Any) -> Any:
        compiled = functools.cache(lambda: wrap(model))

        # generate() reads the signature of the function that it calls.
        @functools.wraps(model, updated=())
        def call(*args: object, **keywords: object) -> object:
            return compiled()(*args, **keywords)

        return call

    return wrap_later


def build(program: str, contender: Contender, device: str, caches: Path) -> None:
    global _step
    gemops.ops()  # The adapter is compiled once for each PyTorch, not for a program.
    cache = caches / f"{program}-{contender.backend}"
    cache.mkdir(mode=0o700, exist_ok=True)
    os.environ["XDG_CACHE_HOME"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    with without_spinning():
        _step = PROGRAMS[program](device, deferred(wrap_of(contender)))
        if contender == _FILLER:
            warm_up(_step, device, steps=3)
    torch.cuda.empty_cache()


def time_two_steps(device: str) -> float:
    return time_on_device(lambda: (_step(), _step()), device)


def make_race(
    program: str, contenders: list[Contender], device: str, caches: Path
) -> Race:
    kept, compiled_step, eager_step = FOOTPRINTS[program]
    lanes = [
        Lane(
            program,
            each,
            functools.partial(build, program, each, device, caches),
            kept + (compiled_step if each == _FILLER else 0),
        )
        for each in contenders
    ]
    return Race(program, lanes, kept + eager_step)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)
    add_programs_argument(parser)
    add_jobs_flag(parser)
    parser.add_argument(
        "--warm", action="store_true", help="another process fills the caches first"
    )


def main(options: argparse.Namespace) -> None:
    backend = "eager" if options.warm else "aot_eager"
    contenders = [*[_FILLER] * options.warm, Contender(backend, backend=backend), _OURS]
    print(hardware(options.device), end="\n\n")
    print(f"| Program | {backend}, s | gemops, s | Ratio |")
    print("|---|--:|--:|--:|", flush=True)
    ratios: list[float] = []

    def record(race: Race) -> None:
        seconds = []
        with schedule.alone(race):
            for lane in race.lanes:
                if lane.contender != _FILLER:
                    seconds.append(lane.call(time_two_steps, options.device))
                lane.close()  # Or its kernels would compile during the next timing.
        if not any(lane.error for lane in race.lanes):
            theirs, ours = seconds
            ratios.append(ours / theirs)
            cells = f"{theirs:.2f} | {ours:.2f} | {ratios[-1]:.2f}"
            print(f"| {race.name} | {cells} |", flush=True)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches:
        races = [
            make_race(name, contenders, options.device, Path(caches))
            for name in dict.fromkeys(options.programs or FIFTEEN)
        ]
        schedule = Schedule(races, options.device, options.jobs)
        schedule.run(record)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean of the ratio: {mean:.3f}. Largest: {max(ratios):.2f}")
