"""Which ops run on gemops: a stack of selections, of which the latest holds."""

import contextlib
import functools
import itertools
import types
from collections.abc import Callable, Iterable

from gemops._torch import loader, switch

Names = str | Iterable[str] | None

_serial_numbers = itertools.count()


def ops() -> dict[str, list[str]]:
    """Returns the name of each op that gemops can take over, and its ATen overloads."""
    table: dict[str, list[str]] = {}
    for overload in loader.overloads():
        table.setdefault(overload.op, []).append(overload.name)
    return table


def enable(include: Names = None, exclude: Names = None) -> None:
    """Runs ops on gemops, in every thread, until the matching `disable()`.

    A name is an op's, such as "div", or one overload's as `stats()` gives it,
    such as "aten::div.Tensor". With GEMOPS_ENABLE=0 this does nothing.

    Args:
        include: The names to take over; by default all of `ops()`.
        exclude: The names to leave to PyTorch.

    Raises:
        ValueError: A name is unknown. Nothing has changed.
    """
    use(include, exclude).__enter__()


def disable() -> None:
    """Undoes the latest `enable()` that still holds, if there is one."""
    if loader.is_loaded():
        loader.library().GemopsPopSelection()


def is_enabled() -> bool:
    """Returns whether any op is taken over now."""
    return loader.is_loaded() and bool(loader.library().GemopsIsEnabled())


class _NativeMethod:
    """A method that is one of the adapter's functions, with no Python around it.

    Ctrl-C can stop Python code at any point, even before the first line of an
    `__exit__`. It cannot come between such a method and its `with` block.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Callable[..., None]:
        function: Callable[..., None] = getattr(loader.library(), self._name)
        return function if instance is None else types.MethodType(function, instance)


class _Selection(contextlib.ContextDecorator):
    __enter__ = _NativeMethod("GemopsPushSelection")
    __exit__ = _NativeMethod("GemopsRemoveSelection")

    def __init__(self, chosen: Iterable[bool]) -> None:
        marks = "".join("1" if is_chosen else "0" for is_chosen in chosen)
        # What ctypes passes in place of this object.
        self._as_parameter_ = f"{marks} {next(_serial_numbers)}".encode()


class _Nothing(contextlib.nullcontext[None], contextlib.ContextDecorator):
    pass


def use(include: Names = None, exclude: Names = None) -> _Selection | _Nothing:
    """Like `enable()`, for the length of a `with` block or a decorated function."""
    if switch.is_off():
        return _Nothing()
    everything = {op for op, _ in _overloads()}
    included, excluded = _parse(include, everything), _parse(exclude, set())
    from gemops._torch.optimizers import loops  # It imports PyTorch.

    loops.replace_loops()
    return _Selection(
        not included.isdisjoint(names) and excluded.isdisjoint(names)
        for names in _overloads()
    )


@functools.cache
def _overloads() -> list[tuple[str, str]]:
    """The op and the name of each overload, in the adapter's order."""
    return [(overload.op, overload.name) for overload in loader.overloads()]


def _parse(names: Names, default: set[str]) -> set[str]:
    if names is None:
        return default
    parsed = {names} if isinstance(names, str) else set(names)
    if unknown := parsed.difference(*_overloads()):
        raise ValueError(
            f"gemops has no op named {', '.join(sorted(map(repr, unknown)))};"
            f" the known ops are {', '.join(sorted(ops()))}"
        )
    return parsed
