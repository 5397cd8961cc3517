"""The table of the commands that time calls on small operands."""

import contextlib
import functools
import statistics
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path

from benchmarks.timing import take_turns
from benchmarks.workers import start_worker

# Returns the seconds of one call: gemops's if the flag is true, else the peer's.
TimeCall = Callable[[str, bool], float]


def print_costs(
    calls: Iterable[str],
    time_call: TimeCall,
    *,
    peer: str,
    rounds: int,
    baseline: Path | None,
) -> None:
    """Prints each call's median time on the peer, on gemops and on any baseline.

    With a baseline, other processes run `time_call`, so it must be picklable.
    """
    titles = ["Call, in µs", peer, "gemops", "Ratio"]
    titles += ["baseline", "vs baseline"] if baseline else []
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    speedups = []
    with contextlib.ExitStack() as stack:
        builds = [time_call]
        if baseline:
            # Both builds get a worker, so that the two differ in nothing else.
            builds = [
                functools.partial(_time_in, stack.enter_context(worker), time_call)
                for worker in (start_worker(), start_worker(baseline))
            ]
        for call in calls:
            # The baseline too alternates with the peer, so that both builds find
            # the caches in the same state.
            turns = [
                functools.partial(build, call, on_gemops)
                for build in builds
                for on_gemops in (False, True)
            ]
            theirs, ours, *others = (s * 1e6 for s in take_turns(turns, rounds))
            figures = [theirs, ours, ours / theirs]
            if baseline:
                speedups.append(others[1] / ours)
                figures += [others[1], speedups[-1]]
            print(f"| `{call}` | {' | '.join(f'{x:.2f}' for x in figures)} |")
    if baseline:
        mean = statistics.geometric_mean(speedups)
        print(f"\nGeometric mean of the speed-up over the baseline: {mean:.3f}")


def _time_in(worker: Executor, time_call: TimeCall, call: str, ours: bool) -> float:
    return worker.submit(time_call, call, ours).result()
