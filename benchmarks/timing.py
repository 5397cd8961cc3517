"""The timing loop of every command: contenders take turns, and medians count.

Taking turns lets a drift in the machine's speed reach all contenders alike.
"""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterable, Sequence

# Runs one contender once, and returns the seconds that it took.
Turn = Callable[[], float]


def _do_nothing() -> None:
    pass


def time_turn(
    work: Callable[[], object],
    *,
    scope: contextlib.AbstractContextManager[object] | None = None,
    warm_up: Callable[[], object] | None = None,
    synchronize: Callable[[], object] = _do_nothing,
) -> float:
    """Returns the seconds that `work` takes by the clock.

    Args:
        work: what is timed.
        scope: is entered first and left last, outside the time.
        warm_up: runs before `work`, outside the time.
        synchronize: waits for the device, before the clock starts and stops.
    """
    with scope or contextlib.nullcontext():
        if warm_up:
            warm_up()
        synchronize()
        start = time.perf_counter()
        work()
        synchronize()
        return time.perf_counter() - start


def medians(rounds: Iterable[Sequence[float]]) -> list[float]:
    """Returns each contender's median, given every round's times of them all."""
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def take_turns(turns: Sequence[Turn], rounds: int) -> list[float]:
    """Runs all turns in order, `rounds` times, and returns each one's median."""
    return medians([turn() for turn in turns] for _ in range(rounds))
