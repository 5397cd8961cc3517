"""NumPy 2's rules for the dtype of a result, in which Python's numbers are weak."""

import functools
import math
import struct
from collections.abc import Iterable

_INT_BITS = {"uint8": 8, "int8": 8, "int16": 16, "int32": 32, "int64": 64}
_FLOAT_BITS = {"float16": 16, "bfloat16": 16, "float32": 32, "float64": 64}
BOOL, INT, FLOAT = range(3)


def kind(dtype: str) -> int:
    if dtype == "bool":
        return BOOL
    if dtype in _INT_BITS:
        return INT
    if dtype in _FLOAT_BITS:
        return FLOAT
    raise NotImplementedError(f"{dtype} is only stored. Convert it with astype()")


def common(dtypes: Iterable[str], numbers: Iterable[object] = ()) -> str:
    """numpy.result_type() of arrays' `dtypes` and of Python's `numbers`."""
    # Floats come first, since int8 and uint8 each fit float16 and together do not.
    dtype = functools.reduce(_pair, sorted(dtypes, key=kind, reverse=True), "bool")
    for each in numbers:
        if isinstance(each, float) and kind(dtype) < FLOAT:
            dtype = "float64"
        elif not isinstance(each, bool) and dtype == "bool":
            dtype = "int64"
    return dtype


def least_float(dtype: str) -> str:
    """The dtype in which NumPy takes a square root or the like of `dtype`."""
    if kind(dtype) == FLOAT:
        return dtype
    return f"float{min(2 * _INT_BITS.get(dtype, 8), 64)}"


def converted(number: float, dtype: str) -> float:
    """`number` as an element of `dtype`, which NumPy makes it before an op."""
    if kind(dtype) == BOOL:
        return bool(number)
    if kind(dtype) == INT:
        span = 2 ** _INT_BITS[dtype]
        least = 0 if dtype == "uint8" else -span // 2
        if not least <= int(number) < least + span:
            raise NotImplementedError(f"{number} is out of bounds for {dtype}")
        return int(number)
    code = {"float16": "<e", "float32": "<f"}.get(dtype, "<d")
    try:
        return float(struct.unpack(code, struct.pack(code, float(number)))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def _pair(a: str, b: str) -> str:
    if a == b or "bool" in (a, b):
        return b if a == "bool" else a
    if kind(a) == kind(b) == INT:
        return f"int{max(_INT_BITS[a], _INT_BITS[b], 16)}"
    if "bfloat16" in (a, b) and {a, b} & {"int8", "uint8"}:
        return "bfloat16"
    a, b = least_float(a), least_float(b)
    return a if a == b else f"float{max(_FLOAT_BITS[a], _FLOAT_BITS[b], 32)}"
