"""What became of the calls that reached gemops."""

import ctypes
from typing import NamedTuple, TypedDict

from gemops._torch import loader


class Counts(TypedDict):
    """How many calls gemops ran, and how many it passed on to PyTorch's kernel."""

    handled: int
    fallback: int


def stats() -> dict[str, Counts]:
    """Returns the counts of each ATen overload called since `reset_stats()`."""
    return {
        overload.name: Counts(handled=overload.handled, fallback=overload.fallback)
        for overload in loader.overloads()
        if overload.handled or overload.fallback
    }


def fallback_reasons() -> dict[str, str]:
    """Returns why each overload last fell back since `reset_stats()`."""
    return {
        overload.name: overload.reason
        for overload in loader.overloads()
        if overload.fallback
    }


class ReplayCounts(NamedTuple):
    """What the back end has done with CUDA graphs."""

    recorded: int
    replayed: int
    # The memory that replays hold now, for backward passes that are yet to run.
    bytes_held: int


def replay_stats() -> ReplayCounts:
    """Returns how many graphs were recorded and replayed since `reset_stats()`."""
    counts = (ctypes.c_int64 * len(ReplayCounts._fields))()
    loader.library().GemopsCountReplays(counts)
    return ReplayCounts(*counts)


def reset_stats() -> None:
    """Clears `stats()`, `fallback_reasons()` and the counts of `replay_stats()`."""
    loader.library().GemopsResetStats()
