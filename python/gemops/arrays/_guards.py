"""Decides when a function would record the same steps as in an earlier call."""

import dis
import sys
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from gemops.arrays import _numbers

# Modules whose functions give the same results whenever they are called.
_PURE_MODULES = ("numpy", "math", "gemops.arrays")
# Except for these of their attributes.
_IMPURE_ATTRIBUTES = {"fromfile", "genfromtxt", "load", "loadtxt", "memmap", "random"}
_PURE_BUILTINS = {
    *("abs", "all", "any", "bool", "divmod", "enumerate", "float", "int", "len"),
    *("isinstance", "list", "map", "max", "min", "pow", "range", "reversed", "round"),
    *("slice", "sorted", "sum", "tuple", "zip", "TypeError", "ValueError"),
}
_SIDE_EFFECTS = ("IMPORT_NAME", "STORE_ATTR", "STORE_GLOBAL")


class MayChangeError(Exception):
    """A value may differ in the next call, in a way that no key would show."""


def key_of(value: Any) -> Hashable:
    """What tells a number, a word or the like from any other."""
    if value is None or type(value) in (bool, int, str):
        return type(value), value
    if type(value) is float or _numbers.is_numpy_scalar(value):
        return type(value), repr(value)  # As 0.0 == -0.0, and NaN equals nothing.
    if type(value) is tuple:
        return tuple(map(key_of, value))
    if isinstance(value, types.ModuleType):
        if value.__name__ in _PURE_MODULES:
            return value
    elif isinstance(value, type):
        if value.__module__ in ("builtins", "numpy"):
            return value
    elif "numpy" in sys.modules:
        numpy = sys.modules["numpy"]
        if isinstance(value, numpy.dtype):
            return type(value), value.str
        if (
            isinstance(value, numpy.ufunc)
            and getattr(numpy, value.__name__, 0) is value
        ):
            return id(value)
    raise MayChangeError


def outer_key(body: Callable[..., object]) -> Callable[[], Hashable]:
    """A function that gives a key for all that `body` reads beside its arguments."""

    def unknown() -> Hashable:
        raise MayChangeError

    if not isinstance(body, types.FunctionType):
        return unknown
    names = set()
    for each in _instructions(body.__code__):
        is_outer = (
            each.opname == "STORE_DEREF" and each.argval in body.__code__.co_freevars
        )
        is_impure = each.opcode in dis.hasname and each.argval in _IMPURE_ATTRIBUTES
        if is_outer or is_impure or each.opname in _SIDE_EFFECTS:
            return unknown
        if each.opname == "LOAD_GLOBAL":
            names.add(each.argval)

    def global_key(name: str) -> Hashable:
        if name in body.__globals__:
            return key_of(body.__globals__[name])
        if name in _PURE_BUILTINS:
            return None
        raise MayChangeError

    def key() -> Hashable:
        try:
            cells = [each.cell_contents for each in body.__closure__ or ()]
        except ValueError:  # A variable has no value yet.
            raise MayChangeError from None
        values = (*cells, body.__defaults__, *(body.__kwdefaults__ or {}).values())
        return *map(global_key, names), key_of(values)

    return key


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of `code`, and of the lambdas and comprehensions in it."""
    yield from dis.get_instructions(code)
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _instructions(each)
