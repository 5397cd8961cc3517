"""A case under PyTorch on another build of gemops, in a process of its own."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.case_file import Case
from benchmarks.results import Run
from benchmarks.selection import Row
from benchmarks.torch_runner import TorchRunner, on_gemops
from benchmarks.workers import start_worker

# Only the worker process sets it.
_runner: TorchRunner


@contextlib.contextmanager
def timing_baseline(
    build: Path, device: str, repetitions: int, rows: list[Row]
) -> Iterator[Callable[[Case], float]]:
    """Yields a function that checks a case on `build`, and returns its seconds."""
    with start_worker(build) as worker:
        worker.submit(_make_runner, device, repetitions, rows).result()
        yield lambda case: worker.submit(_time_case, case).result()


def _make_runner(device: str, repetitions: int, rows: list[Row]) -> None:
    global _runner
    with on_gemops(0):  # A broken installation fails once, and early.
        _runner = TorchRunner(device, repetitions, rows, with_compile=False)


def _time_case(case: Case) -> float:
    run = Run(hardware="", torch_version="", sweep=False)
    copies = _runner.method.count_copies(case.bytes_read)
    _, contenders = _runner.stage(case, copies, run)
    if run.failures:
        raise RuntimeError(run.failures[0])
    # Eager takes its turns too, as it does beside this build.
    return _runner.method.time(contenders, copies)[0]
