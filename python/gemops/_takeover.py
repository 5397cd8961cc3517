"""Which ops run on gemops: a stack of selections, of which the latest holds."""

import contextlib
import functools
from collections.abc import Iterable, Iterator

from gemops import _adapter

Names = str | Iterable[str] | None

# Keyed by identity, because threads need not leave their blocks in order.
_selections: dict[object, frozenset[str]] = {}
_taken_over: set[str] = set()


def ops() -> dict[str, list[str]]:
    """Returns the name of each op that gemops can take over, and its ATen overloads."""
    table: dict[str, list[str]] = {}
    for overload in _adapter.overloads():
        table.setdefault(overload.op, []).append(overload.name)
    return table


def enable(include: Names = None, exclude: Names = None) -> None:
    """Runs ops on gemops, in every thread, until the matching `disable()`.

    Args:
        include: The names of the ops to take over; by default all of `ops()`.
        exclude: The names of the ops to leave to PyTorch.

    Raises:
        ValueError: A name is unknown. Nothing has changed.
    """
    _push(include, exclude)


def disable() -> None:
    """Undoes the latest `enable()` that still holds, if there is one."""
    with _adapter.lock:
        if _selections:
            _drop(next(reversed(_selections)))


@contextlib.contextmanager
def use(include: Names = None, exclude: Names = None) -> Iterator[None]:
    """Like `enable()`, for the length of a `with` block."""
    key = _push(include, exclude)
    try:
        yield
    finally:
        _drop(key)


@functools.cache
def _known() -> frozenset[str]:
    return frozenset(ops())


def _parse(names: Names, default: frozenset[str]) -> frozenset[str]:
    if names is None:
        return default
    parsed = frozenset([names] if isinstance(names, str) else names)
    if unknown := parsed - _known():
        raise ValueError(
            f"gemops has no op named {', '.join(sorted(map(repr, unknown)))};"
            f" the known ops are {', '.join(sorted(_known()))}"
        )
    return parsed


def _push(include: Names, exclude: Names) -> object:
    selection = _parse(include, _known()) - _parse(exclude, frozenset())
    key = object()
    with _adapter.lock:
        _apply(selection)
        _selections[key] = selection
    return key


def _drop(key: object) -> None:
    with _adapter.lock:
        _selections.pop(key, None)
        _apply(next(reversed(_selections.values()), frozenset()))


def _apply(selection: frozenset[str]) -> None:
    for op in _taken_over - selection:
        _adapter.give_back(op)
        _taken_over.remove(op)
    for op in selection - _taken_over:
        _adapter.take_over(op)
        _taken_over.add(op)
