"""What became of the calls that reached gemops."""

from typing import TypedDict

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


def reset_stats() -> None:
    """Clears `stats()` and `fallback_reasons()`."""
    loader.library().GemopsResetStats()
