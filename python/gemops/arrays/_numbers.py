"""Ops on numbers alone, which compute in float64 and with ints that do not wrap."""

import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any

from gemops._table import Op
from gemops.arrays._libraries import library_of

# Python's own arithmetic for the ops whose result could leave int64.
_ON_INTS: dict[str, Callable[..., object]] = {
    "abs": operator.abs,
    "add": lambda a, b, alpha=1: a + alpha * b,
    "addcmul": lambda a, b, c, value=1: a + value * b * c,
    "bitwise_left_shift": operator.lshift,
    "floor_divide": operator.floordiv,
    "mul": operator.mul,
    "neg": operator.neg,
    "pow": operator.pow,
    "remainder": operator.mod,
    "square": lambda a: a * a,
    "sub": lambda a, b, alpha=1: a - alpha * b,
}


def is_numpy_scalar(value: Any) -> bool:
    return library_of(value.__class__).is_scalar


def plain(value: Any) -> Any:
    """The bool, int or float that a real number holds; any other value as it is."""
    library = library_of(value.__class__)
    if library.is_scalar and library.refusal is None:
        value = value.item()
    elif hasattr(value, "__dlpack__") or library.refusal is not None:
        return value
    if type(value) in (bool, int, float):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else value


def as_array(number: Any) -> Any:
    """A 0-dim array on the CPU, with a NumPy scalar's dtype or else the widest."""
    if is_numpy_scalar(number):
        return sys.modules["numpy"].asarray(number)
    # That module imports this one.
    from gemops.arrays._ops import fill

    if isinstance(number, float):
        return fill(number, (), "float64")
    return fill(number, (), "bool" if isinstance(number, bool) else "int64")


def takes_only_numbers(op: Op) -> bool:
    """Whether `op` can be called without any array."""
    needed = {each["type"] for each in op["parameters"] if not each["has_default"]}
    return op["family"] == "pointwise" and "tensor" not in needed


def operand_positions(op: Op) -> list[int]:
    """The positions of the parameters that take an array or a number."""
    kinds = [each["type"] for each in op["parameters"]]
    return [i for i, kind in enumerate(kinds) if kind in ("operand", "condition")]


def run_op(
    op: Op, function: Callable[..., Any], out: object, stream: object, *values: Any
) -> object:
    """Calls `op`'s `function` on a value or None for each of its parameters.

    Returns Python's numbers, or 0-dim NumPy arrays if an operand is NumPy's.
    """
    operands = {i: values[i] for i in operand_positions(op) if values[i] is not None}
    for each in operands.values():
        if not isinstance(plain(each), int | float):
            kind = type(each).__name__
            raise TypeError(f"{op['name']}: a {kind} is no array and no real number")
    values = tuple(operands.get(i, plain(each)) for i, each in enumerate(values))
    if _are_for_python(op, values):
        exact = _ON_INTS[op["name"]](*(each for each in values if each is not None))
        if out is None and stream is None:
            return exact
        if isinstance(exact, int) and not -(2**63) <= exact < 2**63:
            raise OverflowError(f"{op['name']}: the result does not fit int64")

    arrays = _as_arrays(op, operands, _divides(op, values))
    arguments = [arrays.get(i, each) for i, each in enumerate(values)]
    returned = function(*arguments, out=out, stream=stream)
    if out is not None:
        return returned
    has_numpy = any(map(is_numpy_scalar, operands.values()))
    convert = sys.modules["numpy"].asarray if has_numpy else _as_number
    return tuple(map(convert, returned)) if op["outputs"] > 1 else convert(returned)


def _are_for_python(op: Op, values: tuple[object, ...]) -> bool:
    """Whether `_ON_INTS` has the op, and it gets ints with none missing."""
    given = [each for each in values if each is not None]
    return (
        op["name"] in _ON_INTS
        and all(values[i] is not None for i in operand_positions(op))
        and all(isinstance(each, int) for each in given)
        and not all(isinstance(each, bool) for each in given)
    )


def _divides(op: Op, values: tuple[object, ...]) -> bool:
    """Whether this is a true division, which makes a float of two ints."""
    return op["name"] == "div" and values[-1] is None


def _as_arrays(op: Op, operands: dict[int, Any], divides: bool) -> dict[int, object]:
    """0-dim arrays for those of `operands` that decide the result's dtype."""
    kinds = [each["type"] for each in op["parameters"]]
    floats = [each for each in operands.values() if isinstance(plain(each), float)]
    scalars = {i: each for i, each in operands.items() if is_numpy_scalar(each)}
    if not any(map(is_numpy_scalar, floats)) and (
        floats or divides or "int64" not in op["dtypes"]
    ):
        return {
            i: as_array(float(each) if kinds[i] == "operand" else each)
            for i, each in operands.items()
        }
    # Beside NumPy's scalars, Python's numbers stay numbers and take their dtype.
    return {i: as_array(each) for i, each in (scalars or operands).items()}


def _as_number(result: Any) -> object:
    return memoryview(result).tolist()
