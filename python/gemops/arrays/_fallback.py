"""Has NumPy itself run what no steps can, in the middle of a fused function."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gemops import _core
from gemops.arrays._array_recording import ArrayRecording
from gemops.arrays._symbol import Symbol


def call(
    owner: Symbol,
    name: str,
    function: Callable[..., Any],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> Any:
    """Calls NumPy's `function` on the values of Symbols, of which `owner` is one."""
    recording = owner._recording.with_arrays()
    # Each array that the function gets, with its Symbol if it has one.
    given: list[tuple[Any, Symbol | None]] = []

    def lend(value: Any) -> Any:
        if isinstance(value, Symbol):
            given.append((_read_only(value, name), value))
            return given[-1][0][()] if value._is_scalar else given[-1][0]
        if isinstance(value, sys.modules["numpy"].ndarray):
            given.append((value, None))
        return value

    def take_back(value: Any) -> Any:
        numpy = sys.modules["numpy"]
        if not isinstance(value, numpy.ndarray):
            return value
        bases = [each for array, each in given if numpy.may_share_memory(array, value)]
        for each in bases:
            if each is not None:
                each._root._is_lent = True
        is_served = str(value.dtype) in _core.table()["dtypes"]
        is_new = type(value) is numpy.ndarray and not bases
        return recording.adopt(value) if is_new and is_served else value

    _check_is_numpy(owner, name)
    lent = map_nested(lend, (tuple(args), dict(kwargs)))
    recording.note(f"unfused: {name}, which NumPy runs")
    return map_nested(take_back, function(*lent[0], **lent[1]))


def as_numpy(symbol: Symbol, dtype: object, copy: bool | None) -> Any:
    """`Symbol.__array__`."""
    name = "a conversion to an ndarray"
    _check_is_numpy(symbol, name)
    array = _read_only(symbol, name)
    symbol._recording.with_arrays().note(f"unfused: {name}, and what NumPy makes of it")
    if copy or (dtype is not None and array.dtype != dtype):
        return array.astype(array.dtype if dtype is None else dtype)
    symbol._root._is_lent = True
    return array


def map_nested(function: Callable[[Any], object], value: Any) -> Any:
    """Applies `function` to all that is inside tuples, lists and dicts."""
    if type(value) is dict:
        return {key: map_nested(function, each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_nested(function, each) for each in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map_nested(function, each) for each in value)
    return function(value)


def _check_is_numpy(symbol: Symbol, name: str) -> None:
    if not symbol._recording.with_arrays().library.is_numpy:
        raise NotImplementedError(
            f"{name} cannot be fused here, and NumPy can run it only on its own arrays"
        )


def _read_only(symbol: Symbol, name: str) -> Any:
    """Other Symbols may have the same array, so NumPy must not write to it."""
    recording, position = symbol._recording.with_arrays(), symbol._position
    array = sys.modules["numpy"].asarray(
        recording.evaluate(symbol, f"{name} is no step")
    )
    recording.owned.discard(position)
    # The copy() of an argument has had no memory of its own so far. NumPy may keep a
    # view of it for longer than the argument stays as it is.
    if position < len(recording.arguments) and symbol._root._argument != position:
        array = array.copy("K")
    array = (in_c_order(array) if symbol._is_row_major else array).view()
    array.flags.writeable = False
    recording.lent.append(array)
    return array


def in_c_order(array: Any) -> Any:
    return array if array.flags.c_contiguous else array.copy()


def for_the_caller(recording: ArrayRecording, value: Any) -> Any:
    """A returned `value`, or a copy if `_read_only` has made it read-only."""
    if not recording.lent or not isinstance(value, sys.modules["numpy"].ndarray):
        return value
    # A larger view, such as a broadcast, is read-only in NumPy too.
    is_ours = not value.flags.writeable and any(
        value.nbytes <= each.nbytes
        and sys.modules["numpy"].may_share_memory(value, each)
        for each in recording.lent
    )
    return value.copy("K") if is_ours else value
