"""The table of the commands that time calls on small operands."""

import statistics
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.timing import medians
from benchmarks.workers import start_worker

# Times a short burst of every call, and returns the seconds of one of each:
# gemops's if the flag is true, else the peer's.
TimeCalls = Callable[[bool], list[float]]


def print_costs(
    calls: Iterable[str],
    time_calls: TimeCalls,
    *,
    peer: str,
    rounds: int,
    baseline: Path | None,
) -> None:
    """Prints each call's median time on the peer, on gemops and on any baseline.

    With a baseline, other processes run `time_calls`, so it must be picklable.
    """
    titles = ["Call, in µs", peer, "gemops", "Ratio"]
    titles += ["baseline", "vs baseline"] if baseline else []
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    speedups = []
    columns = _take_turns(time_calls, rounds, baseline)
    for call, *seconds in zip(calls, *columns, strict=True):
        theirs, ours, *others = (each * 1e6 for each in seconds)
        figures = [theirs, ours, ours / theirs]
        if baseline:
            speedups.append(others[1] / ours)
            figures += [others[1], speedups[-1]]
        print(f"| `{call}` | {' | '.join(f'{x:.2f}' for x in figures)} |")
    if baseline:
        mean = statistics.geometric_mean(speedups)
        print(f"\nGeometric mean of the speed-up over the baseline: {mean:.3f}")


def _take_turns(
    time_calls: TimeCalls, rounds: int, baseline: Path | None
) -> list[list[float]]:
    """Returns the calls' medians on the peer and on gemops, for each build.

    The baseline too alternates with the peer, so that both builds find the caches
    in the same state.
    """
    if not baseline:
        times = [_time_both(time_calls) for _ in range(rounds)]
    else:
        # Both builds get a worker, so that the two differ in nothing else.
        with start_worker() as ours, start_worker(baseline) as theirs:
            # An untimed round lets them start side by side.
            for first in [x.submit(_time_both, time_calls) for x in (ours, theirs)]:
                first.result()
            times = [
                ours.submit(_time_both, time_calls).result()
                + theirs.submit(_time_both, time_calls).result()
                for _ in range(rounds)
            ]
    return [medians(column) for column in zip(*times, strict=True)]


def _time_both(time_calls: TimeCalls) -> list[list[float]]:
    return [time_calls(False), time_calls(True)]
