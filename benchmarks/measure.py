"""Takes cases through a runner: the C++ API alone, or PyTorch beside it."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

from benchmarks.case_file import Case
from benchmarks.methods import Contender, Method
from benchmarks.results import Result, Run, table_header, table_row


class Runner(Protocol):
    method: Method

    def limit_loops(self) -> tuple[Contender, Contender]:
        """Returns a sum and a copy of LIMIT_BYTES."""

    def stage(self, case: Case, copies: int, run: Run) -> tuple[int, list[Contender]]:
        """Makes the operands, and runs and checks the case once.

        Returns the bytes written, and gemops followed by any peers.
        """


@contextlib.contextmanager
def recording_errors(messages: list[str], prefix: str) -> Iterator[None]:
    """Turns an exception into a message, so that it does not end the run."""
    try:
        yield
    except Exception as error:
        messages.append(f"{prefix}: {' '.join(str(error).split())[:300]}")


def measure_limit(method: Method, loops: tuple[Contender, Contender], run: Run) -> None:
    """Sets and prints the run's limit, given a sum and a copy of LIMIT_BYTES."""
    run.limit_gb_per_s = method.bytes_per_second(*loops) / 1e9
    print(f"{run.hardware}; limit {run.limit_gb_per_s:.1f} GB/s")


def make_result(
    name: str, total_bytes: int, seconds: list[float], method: Method, run: Run
) -> Result:
    """`seconds` are gemops's, followed by any peers'."""
    limit = total_bytes / (run.limit_gb_per_s * 1e9) + method.launch_seconds
    return Result(name, total_bytes, *map(_microseconds, [limit, *seconds]))


def run_cases(
    cases: list[Case],
    runner: Runner,
    run: Run,
    quiet: bool = False,
    time_baseline: Callable[[Case], float] | None = None,
) -> None:
    """Adds the limit and each case's result to `run`, printing as it goes.

    `time_baseline` returns another build's seconds for a case. It is called
    straight after this build has been timed on the same case.
    """
    measure_limit(runner.method, runner.limit_loops(), run)
    if not quiet:
        print(table_header(time_baseline is not None))
    for case in cases:
        with recording_errors(run.failures, case.name):
            result = _measure(case, runner, run)
            if time_baseline:
                with recording_errors(run.notes, f"no baseline for {case.name}"):
                    seconds = time_baseline(case)
                    result = replace(result, baseline_us=_microseconds(seconds))
            run.results.append(result)
            if not quiet:
                print(table_row(result), flush=True)


def _microseconds(seconds: float) -> float:
    return round(seconds * 1e6, 3)


def _measure(case: Case, runner: Runner, run: Run) -> Result:
    method = runner.method
    copies = method.count_copies(case.bytes_read)
    bytes_written, contenders = runner.stage(case, copies, run)
    seconds = method.time(contenders, copies)
    return make_result(case.name, case.bytes_read + bytes_written, seconds, method, run)
