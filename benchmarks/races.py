"""Prepares contenders in many processes at once, and lets one race run at a time.

A race is the contenders of one program. Each has its own process, so that none
shares Dynamo's state or an allocator with another, and a crash ends only one.
Processes start in order, as cores and GPU memory allow. Once a race's contenders
are all ready, it is timed while the others pause, and then frees its memory.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch

from benchmarks import process_tree
from benchmarks.contenders import Contender
from benchmarks.torch_device import hardware
from benchmarks.workers import start_worker

_PRELOAD = ("benchmarks.programs", "torch._dynamo")
# What a process takes outside PyTorch's allocator: CUDA's context and kernels.
_CONTEXT_GB = 0.8
# A lane's estimate leaves out the peaks of building and compiling its model, so the
# lanes may reserve only this share of a GPU's memory.
_USABLE_SHARE = 0.8
_ERROR_CHARACTERS = 400


class Lane:
    """One contender's process. After a failure, which it prints, it does nothing."""

    def __init__(
        self,
        title: str,
        contender: Contender,
        prepare: Callable[[], object],
        gigabytes: float,
    ) -> None:
        """The process runs `prepare` first, in up to `gigabytes` of GPU memory."""
        self.contender = contender
        self.error: str | None = None
        self.pid: int | None = None
        self.gigabytes = gigabytes + _CONTEXT_GB
        self._title, self._prepare = title, prepare

    def start(self) -> futures.Future[float]:
        """The future's result is the GB that the process holds once it is ready."""
        self._worker = start_worker(self.contender.build, _PRELOAD)
        self.pid = self.call(os.getpid)
        return self.submit(_prepare_and_weigh, self._prepare)

    def submit(
        self, function: Callable[..., Any], *args: object
    ) -> futures.Future[Any]:
        if self.error is None:
            try:
                return self._worker.submit(_with_plain_errors, function, *args)
            except futures.BrokenExecutor as error:
                self._fail(error)
        nothing: futures.Future[None] = futures.Future()
        nothing.set_result(None)
        return nothing

    def result(self, future: futures.Future[Any]) -> Any:
        """Returns None if the contender has failed."""
        try:
            return future.result()
        except RuntimeError as error:
            self._fail(error)
            return None

    def call(self, function: Callable[..., Any], *args: object) -> Any:
        return self.result(self.submit(function, *args))

    def close(self) -> None:
        if self.pid is not None:
            process_tree.kill([self.pid])
            self._worker.shutdown()
        self.pid, self.gigabytes = None, 0

    def _fail(self, error: RuntimeError) -> None:
        self.error = " ".join(str(error).split())[:_ERROR_CHARACTERS]
        message = f"{self._title}: {self.contender.name} fails: {self.error}"
        print(message, file=sys.stderr, flush=True)
        if isinstance(error, futures.BrokenExecutor):
            self.pid = None  # The process is gone, and another may get its id.
        self.close()


@dataclass(eq=False)
class Race:
    name: str
    lanes: list[Lane]
    # The GPU memory that timing takes, beyond what the ready lanes hold.
    gigabytes: float = 0


class Schedule:
    def __init__(self, races: Sequence[Race], device: str, jobs: int) -> None:
        self._races, self._jobs = list(races), jobs
        self._waiting = deque((race, lane) for race in races for lane in race.lanes)
        self._preparing: dict[futures.Future[float], Lane] = {}
        self._gigabytes = float("inf")
        if device == "cuda":
            total = torch.cuda.get_device_properties(0).total_memory
            self._gigabytes = _USABLE_SHARE * total / 1e9
        if jobs > 1:
            # By default every process starts a compiler for each core.
            os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")

    def run(self, measure: Callable[[Race], None]) -> None:
        """Calls `measure` on each race as it becomes ready, then ends its processes."""
        try:
            while self._races:
                self._start_what_fits()
                if race := next(filter(self._is_ready, self._races), None):
                    measure(race)
                    _close(race.lanes)
                    self._races.remove(race)
                else:
                    futures.wait(self._preparing, return_when=futures.FIRST_COMPLETED)
                for future in [each for each in self._preparing if each.done()]:
                    lane = self._preparing.pop(future)
                    lane.gigabytes = lane.result(future) or 0
        finally:
            _close([lane for race in self._races for lane in race.lanes])

    def alone(self, race: Race) -> contextlib.AbstractContextManager[None]:
        """Pauses the other races' processes, which would disturb a timing."""
        others = (each for each in self._races if each is not race)
        return process_tree.paused(
            lane.pid for each in others for lane in each.lanes if lane.pid
        )

    def _is_ready(self, race: Race) -> bool:
        unready = [*self._preparing.values(), *(lane for _, lane in self._waiting)]
        return not any(lane in unready for lane in race.lanes)

    def _start_what_fits(self) -> None:
        while self._waiting and len(self._preparing) < self._jobs:
            race, lane = self._waiting[0]
            begun = self._races[: self._races.index(race) + 1]
            held = sum(x.gigabytes for each in begun for x in each.lanes if x.pid)
            needed = held + lane.gigabytes + max(each.gigabytes for each in begun)
            # If no memory is going to come free, waiting would not help.
            if needed > self._gigabytes and (self._preparing or len(begun) > 1):
                return
            self._waiting.popleft()
            self._preparing[lane.start()] = lane


class Series(Protocol):
    """Races of one kind, and their results."""

    races: list[Race]

    def record(self, schedule: Schedule, race: Race) -> None:
        """Measures a race whose lanes are ready."""

    def figures(self) -> dict[str, Any]:
        """The results so far, as entries of the run's JSON file."""

    def print_results(self) -> None: ...


def add_flags(parser: argparse.ArgumentParser, *, jobs: int, repetitions: int) -> None:
    """Adds the flags that `run` and a `Series` read, with these defaults."""
    add_jobs_flag(parser, jobs)
    add = parser.add_argument
    add("--repetitions", type=positive, default=repetitions, help="behind a median")
    add("--output", type=Path, help="writes all figures to this JSON file, for `chart`")


def run(all_series: Sequence[Series], options: argparse.Namespace) -> None:
    """Runs their races on one schedule, and then prints the results."""
    series_of = {race: series for series in all_series for race in series.races}
    schedule = Schedule(list(series_of), options.device, options.jobs)
    figures = {"hardware": hardware(options.device), "pytorch": torch.__version__}

    def record(race: Race) -> None:
        series_of[race].record(schedule, race)
        print(f"Measured {race.name}.", file=sys.stderr, flush=True)
        if options.output:  # A run that is cut short keeps what it has measured.
            figures.update(series_of[race].figures())
            options.output.write_text(json.dumps(figures, indent=1))

    schedule.run(record)
    print(f"{figures['hardware']}; PyTorch {figures['pytorch']}")
    for series in all_series:
        print()
        series.print_results()


def add_jobs_flag(parser: argparse.ArgumentParser, default: int = 1) -> None:
    parser.add_argument(
        "--jobs",
        type=positive,
        default=default,
        help="processes that compile at once, as far as the GPU's memory allows",
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _close(lanes: list[Lane]) -> None:
    """Ends them side by side, since each takes a while to give up its context."""
    with futures.ThreadPoolExecutor() as threads:
        list(threads.map(Lane.close, lanes))


def _with_plain_errors(function: Callable[..., Any], *args: object) -> Any:
    """Many of Dynamo's errors cannot be pickled, so only the text travels."""
    try:
        return function(*args)
    except Exception as error:
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


def _prepare_and_weigh(prepare: Callable[[], object]) -> float:
    # Under the other methods, locks such as tqdm's would outlive a killed process.
    multiprocessing.set_start_method("fork", force=True)
    prepare()
    return torch.cuda.memory_reserved() / 1e9 + _CONTEXT_GB
