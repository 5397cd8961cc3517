"""NumPy's ufuncs as steps, with NumPy's dtypes.

Here and in `_numpy_functions`, NotImplementedError means that no steps would give
NumPy's answer.
"""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from gemops.arrays import _numbers, _promotion, _refusals
from gemops.arrays._promotion import BOOL, FLOAT, INT, kind
from gemops.arrays._symbol import Symbol, is_array, step, symbols_in


def _ops_by_ufunc(same: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in same.split()} | renamed


# These compute in their operands' common dtype, which may be bool.
_OF_ANY_DTYPE = _ops_by_ufunc(
    "add bitwise_and bitwise_or bitwise_xor fmax fmin isinf isnan maximum minimum",
    equal="eq",
    greater="gt",
    greater_equal="ge",
    invert="bitwise_not",
    less="lt",
    less_equal="le",
    multiply="mul",
    not_equal="ne",
)
# So do these, but NumPy refuses bools or makes ints of them.
_OF_NUMBERS = _ops_by_ufunc(
    "ceil floor floor_divide fmod remainder sign trunc",
    absolute="abs",
    left_shift="bitwise_left_shift",
    negative="neg",
    positive="copy",
    power="pow",
    right_shift="bitwise_right_shift",
    square="mul",
    subtract="sub",
)
_OF_FLOATS = _ops_by_ufunc(
    "copysign cos cosh exp exp2 expm1 hypot log log10 log1p log2 logaddexp signbit "
    "sin sinh sqrt tan tanh",
    arccos="acos",
    arccosh="acosh",
    arcsin="asin",
    arcsinh="asinh",
    arctan="atan",
    arctan2="atan2",
    arctanh="atanh",
    fabs="abs",
    rint="round",
)
_OF_TRUTHS = _ops_by_ufunc("logical_and logical_not logical_or logical_xor")
_OTHERS = {"divide": "div", "isfinite": "lt", "reciprocal": "reciprocal"}
# The op behind each ufunc.
OPS = _OF_ANY_DTYPE | _OF_NUMBERS | _OF_FLOATS | _OF_TRUTHS | _OTHERS


def apply(ufunc: str, *inputs: object) -> Symbol:
    """Records `ufunc`, of whose inputs one at least is a Symbol."""
    values = operands(inputs)
    dtype = _dtype_to_compute_in(ufunc, values)
    a, *others = (convert(each, dtype) for each in values)
    is_float = kind(dtype) == FLOAT
    if ufunc == "square":
        return step("mul", a, a)
    if ufunc == "isfinite":
        return step("lt", step("abs", a), math.inf) if is_float else step("eq", a, a)
    result = step(OPS[ufunc], a, *others)
    # The ops give 0 for the sign of NaN, and a remainder of 0 the dividend's sign.
    if is_float and ufunc == "sign":
        return step("where", step("isnan", a), a, result)
    if is_float and ufunc == "remainder":
        return step("copysign", result, *others)
    # For this exponent the op is 1 / sqrt(a), which differs at -0.0 and at -inf.
    if ufunc == "power" and isinstance(others[0], float) and others[0] == -0.5:
        return step("where", step("isinf", a), 0.0, step("abs", result))
    return result


def operands(values: Sequence[Any]) -> list[Any]:
    """Symbols for the arrays and the lists among `values`, and numbers as they are."""
    first = next(symbols_in(values), None)
    if first is None:
        raise NotImplementedError("none of the operands is the function's own")
    return [operand(each, first._recording.capture) for each in values]


def operand(value: Any, capture: Callable[[Any], Symbol]) -> Any:
    if isinstance(value, Symbol) or isinstance(_numbers.plain(value), int | float):
        return value
    if isinstance(value, list | tuple) and "numpy" in sys.modules:
        value = sys.modules["numpy"].asarray(value)
    if not is_array(value):
        raise NotImplementedError(
            f"a {type(value).__name__} is no array and no real number"
        )
    return capture(value)


def common_dtype(values: Sequence[Any]) -> str:
    """numpy.result_type() of Symbols and numbers."""
    dtypes = list(map(_strong_dtype, values))
    weak = [each for each, dtype in zip(values, dtypes, strict=True) if dtype is None]
    return _promotion.common(filter(None, dtypes), weak)


def convert(value: Any, dtype: str) -> Any:
    """A Symbol or a number in `dtype`."""
    if not isinstance(value, Symbol):
        return _promotion.converted(_numbers.plain(value), dtype)
    return value if value._dtype == dtype else step("cast", value, dtype)


def _strong_dtype(value: Any) -> str | None:
    """None for Python's numbers, which take the dtype of the other operands."""
    if isinstance(value, Symbol):
        return value._dtype
    is_scalar = _numbers.is_numpy_scalar(value)
    return _refusals.served_dtype(value.dtype) if is_scalar else None


def _dtype_to_compute_in(ufunc: str, values: Sequence[Any]) -> str:
    if ufunc in _OF_TRUTHS:
        return "bool"
    dtype = common_dtype(values)
    if ufunc in _OF_FLOATS:
        dtypes = list(filter(None, map(_strong_dtype, values)))
        if len(dtypes) < len(values):
            return _promotion.least_float(dtype)
        return _promotion.common(map(_promotion.least_float, dtypes))
    if ufunc == "divide" and kind(dtype) != FLOAT:
        return "float64"
    if ufunc in _OF_NUMBERS and kind(dtype) == BOOL:
        raise NotImplementedError(f"{ufunc} takes no bools. Convert them to ints")
    if kind(dtype) != FLOAT and ufunc == "reciprocal":
        raise NotImplementedError("reciprocal takes only floats")
    if kind(dtype) == INT and ufunc == "power" and isinstance(values[1], Symbol):
        raise NotImplementedError(
            "power cannot check an array of ints for negative exponents. Use pow"
        )
    return dtype
