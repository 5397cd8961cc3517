"""NumPy's functions on Symbols, with NumPy's parameters, defaults and dtypes."""

import builtins
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from gemops.arrays import _indexing, _numbers, _ops, _ufuncs
from gemops.arrays._indexing import alias, joined, sliced, view, view_or_copy
from gemops.arrays._promotion import FLOAT, kind
from gemops.arrays._refusals import served_dtype
from gemops.arrays._symbol import Symbol, step
from gemops.arrays._ufuncs import common_dtype, convert, operands

Axes = int | Sequence[int] | None

# Rows as short as a point's coordinates add up faster term by term than as a sum.
_MOST_UNROLLED = 4

# Each function of this module, by its names in NumPy.
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _numpy(*other_names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys([function.__name__, *other_names], function))
        return function

    return register


def _dim(axis: int, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise IndexError(f"axis {axis} is out of bounds for an array of {rank} dims")
    return operator.index(axis) % rank


def _ints(given: Any) -> list[int]:
    """One int or several, each of which may be an array's element."""
    is_several = isinstance(given, Sequence) or getattr(given, "ndim", 0) > 0
    return [operator.index(each) for each in (given if is_several else [given])]


def _dims(axis: Axes, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    dims = [_dim(each, rank) for each in _ints(axis)]
    if len(set(dims)) < len(dims):
        raise ValueError(f"axis {axis} names a dim twice")
    return dims


def _as_float(a: Symbol) -> Any:
    return a if kind(a._dtype) == FLOAT else convert(a, "float64")


def _flat_or_along(a: Symbol, axis: int | None) -> tuple[Symbol, int]:
    return (step("reshape", a, [-1]), 0) if axis is None else (a, _dim(axis, a.ndim))


# Reductions


def _reduced(op: str, a: Symbol, axis: Axes, keepdims: bool, **options: Any) -> Any:
    dims = _dims(axis, a.ndim)
    if not dims:
        # An empty list would reduce every dim, so this reduces a new one of size 1.
        a, dims, keepdims = step("unsqueeze", a, 0), [0], False
    return getattr(_ops, op)(a, dim=dims, keepdim=bool(keepdims), **options)


def _total_dtype(a: Symbol, dtype: object) -> str:
    if dtype is not None:
        return served_dtype(dtype)
    if a._dtype == "uint8":
        raise NotImplementedError(
            'NumPy totals uint8 in uint64, which gemops lacks. Pass dtype="int64"'
        )
    return a._dtype if kind(a._dtype) == FLOAT else "int64"


@_numpy()
def sum(
    a: Symbol, axis: Axes = None, dtype: object = None, *, keepdims: bool = False
) -> Any:
    total = _total_dtype(a, dtype)
    is_last = a.ndim > 1 and _dims(axis, a.ndim) == [a.ndim - 1] and not keepdims
    if (
        is_last
        and total in ("float32", "float64")
        and 1 < a.shape[-1] <= _MOST_UNROLLED
    ):
        terms = [step("select", convert(a, total), -1, i) for i in range(a.shape[-1])]
        return functools.reduce(functools.partial(step, "add"), terms)
    return _reduced("sum", a, axis, keepdims, dtype=total)


@_numpy()
def nansum(
    a: Symbol, axis: Axes = None, dtype: object = None, *, keepdims: bool = False
) -> Any:
    return _reduced("nansum", a, axis, keepdims, dtype=_total_dtype(a, dtype))


@_numpy()
def prod(
    a: Symbol, axis: Axes = None, dtype: object = None, *, keepdims: bool = False
) -> Any:
    result = alias(convert(a, _total_dtype(a, dtype)))
    for dim in sorted(_dims(axis, a.ndim), reverse=True):
        result = step("prod", result, dim, bool(keepdims), result._dtype)
    return result


@_numpy()
def mean(
    a: Symbol, axis: Axes = None, dtype: object = None, *, keepdims: bool = False
) -> Any:
    if dtype is None:
        return _reduced("mean", _as_float(a), axis, keepdims)
    if kind(served_dtype(dtype)) != FLOAT:
        raise NotImplementedError("the dtype of a mean must be a float")
    return _reduced("mean", a, axis, keepdims, dtype=served_dtype(dtype))


@_numpy()
def var(
    a: Symbol, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    return _reduced("var", _as_float(a), axis, keepdims, correction=ddof)


@_numpy()
def std(
    a: Symbol, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    return _reduced("std", _as_float(a), axis, keepdims, correction=ddof)


@_numpy("amax")
def max(a: Symbol, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduced("amax", a, axis, keepdims)


@_numpy("amin")
def min(a: Symbol, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduced("amin", a, axis, keepdims)


@_numpy()
def any(a: Symbol, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduced("any", convert(a, "bool"), axis, keepdims)


@_numpy()
def all(a: Symbol, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduced("all", convert(a, "bool"), axis, keepdims)


@_numpy()
def count_nonzero(a: Symbol, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return sum(convert(a, "bool"), axis, keepdims=keepdims)


def _position_of(op: str, a: Symbol, axis: int | None, keepdims: bool) -> Symbol:
    values = convert(a, "uint8") if a._dtype == "bool" else a
    return step(op, values, axis, bool(keepdims))


@_numpy()
def argmax(a: Symbol, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return _position_of("argmax", a, axis, keepdims)


@_numpy()
def argmin(a: Symbol, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return _position_of("argmin", a, axis, keepdims)


def logsumexp(a: Symbol, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduced("logsumexp", _as_float(a), axis, keepdims)


@_numpy()
def norm(
    x: Symbol, ord: object = None, axis: Axes = None, keepdims: bool = False
) -> Any:
    is_of_vectors = len(_dims(axis, x.ndim)) == 1
    if not (ord is None or (ord == 2 and is_of_vectors)) or isinstance(axis, Sequence):
        raise NotImplementedError("only the Euclidean norm of vectors is fused")
    x = _as_float(x)
    return step("sqrt", sum(step("mul", x, x), axis, keepdims=keepdims))


# Scans, sorts and gathers


def _scanned(op: Callable[..., Any], a: Symbol, axis: int | None, dtype: object) -> Any:
    recording = a._recording.with_arrays()
    return recording.run_unfused(op, *_flat_or_along(a, axis), _total_dtype(a, dtype))


@_numpy()
def cumsum(a: Symbol, axis: int | None = None, dtype: object = None) -> Any:
    return _scanned(_ops.cumsum, a, axis, dtype)


@_numpy()
def cumprod(a: Symbol, axis: int | None = None, dtype: object = None) -> Any:
    return _scanned(_ops.cumprod, a, axis, dtype)


def _sorted(
    op: Callable[..., Any], a: Symbol, axis: int | None, descending: bool
) -> Any:
    recording = a._recording.with_arrays()
    return recording.run_unfused(op, *_flat_or_along(a, axis), descending)


def sort(
    a: Symbol, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Any:
    return _sorted(_ops.sort_values, a, axis, descending)


def argsort(
    a: Symbol, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Any:
    return _sorted(_ops.argsort, a, axis, descending)


@_numpy()
def take(a: Symbol, indices: Any, axis: int | None = None) -> Any:
    a, indices = operands([a, indices])
    if not isinstance(indices, Symbol) or kind(indices._dtype) == FLOAT:
        raise NotImplementedError("the indices must be an array of ints")
    a, dim = _flat_or_along(a, axis)
    return step("index", a, [convert(indices, "int64")], [dim])


# Pointwise functions


@_numpy()
def where(condition: Any, x: Any, y: Any) -> Any:
    condition, x, y = operands([condition, x, y])
    dtype = common_dtype([x, y])
    condition, x, y = convert(condition, "bool"), convert(x, dtype), convert(y, dtype)
    if not isinstance(x, Symbol) and not isinstance(y, Symbol):
        x = step("fill_like", condition, x, dtype)
    return step("where", condition, x, y)


@_numpy()
def clip(a: Any, min: Any = None, max: Any = None) -> Any:
    bounds = {"maximum": min, "minimum": max}
    bounds = {op: each for op, each in bounds.items() if each is not None}
    a, *values = operands([a, *bounds.values()])
    if not isinstance(a, Symbol):
        raise NotImplementedError("clip takes an array")
    dtype = common_dtype([a, *values])
    result = alias(convert(a, dtype))
    for op, bound in zip(bounds, values, strict=True):
        result = step(op, result, convert(bound, dtype))
    return result


@_numpy("around")
def round(a: Symbol, decimals: int = 0) -> Any:
    if decimals != 0 or kind(a._dtype) != FLOAT:
        raise NotImplementedError("only floats are rounded, and to whole numbers")
    return step("round", a)


@_numpy()
def diff(a: Symbol, n: int = 1, axis: int = -1) -> Any:
    dim = _dim(axis, a.ndim)
    if n < 1:
        raise NotImplementedError("n must be positive")
    for _ in range(n):
        taken = range(a.shape[dim])
        ufunc = "not_equal" if a._dtype == "bool" else "subtract"
        a = _ufuncs.apply(ufunc, sliced(a, dim, taken[1:]), sliced(a, dim, taken[:-1]))
    return a


# Copies and fills


@_numpy()
def astype(a: Symbol, dtype: object, *, copy: bool = True) -> Any:
    result = convert(a, served_dtype(dtype))
    return alias(result) if copy else result


@_numpy()
def copy(a: Symbol) -> Any:
    return alias(a)


@_numpy()
def full_like(a: Symbol, fill_value: Any, dtype: object = None) -> Any:
    a, value = operands([a, fill_value])
    like = a if dtype is None else convert(a, served_dtype(dtype))
    return alias(_indexing.shaped_like(like, value))


def _filled_like(a: Symbol, value: bool, dtype: object) -> Symbol:
    name = a._dtype if dtype is None else served_dtype(dtype)
    return step("fill_like", a, value, name)


@_numpy("empty_like")
def zeros_like(a: Symbol, dtype: object = None) -> Any:
    return _filled_like(a, False, dtype)


@_numpy()
def ones_like(a: Symbol, dtype: object = None) -> Any:
    return _filled_like(a, True, dtype)


def _in_common_dtype(arrays: Sequence[Any]) -> list[Symbol]:
    values = operands(list(arrays))
    if not builtins.all(isinstance(each, Symbol) for each in values):
        raise NotImplementedError("only arrays can be joined")
    dtype = common_dtype(values)
    return [convert(each, dtype) for each in values]


@_numpy("concat")
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Any:
    parts = [_flat_or_along(each, axis) for each in _in_common_dtype(arrays)]
    return step("cat", [part for part, _ in parts], parts[0][1])


@_numpy()
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    parts = _in_common_dtype(arrays)
    dim = _dim(axis, parts[0].ndim + 1)
    if len({each.shape for each in parts}) > 1:
        raise ValueError("the arrays of a stack must have the same sizes")
    return step("cat", [step("unsqueeze", each, dim) for each in parts], dim)


@_numpy()
def roll(a: Symbol, shift: int | Sequence[int], axis: Axes = None) -> Any:
    shifts, axes = _ints(shift), _ints(0 if axis is None else axis)
    if not (shifts and axes):
        return alias(a)
    if len(axes) != len(shifts) and (axis is None or 1 not in (len(axes), len(shifts))):
        raise NotImplementedError("there must be one shift, or one for each axis")
    if axis is None:
        return step("roll", a, shifts, [])
    count = builtins.max(len(axes), len(shifts))
    dims = [_dim(each, a.ndim) for each in axes]
    return step("roll", a, (shifts * count)[:count], (dims * count)[:count])


# For each mode of pad(): the indices that go before a dim of size n, and after it.
_BORDERS: dict[str, Callable[[int, int, int], tuple[list[range], list[range]]]] = {
    "edge": lambda n, i, j: ([range(1)] * i, [range(n - 1, n)] * j),
    "reflect": lambda n, i, j: ([range(i, 0, -1)], [range(n - 2, n - 2 - j, -1)]),
    "symmetric": lambda n, i, j: ([range(i)[::-1]], [range(n - j, n)[::-1]]),
    "wrap": lambda n, i, j: ([range(n - i, n)], [range(j)]),
}


@_numpy()
def pad(
    array: Symbol, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Any:
    widths = _pad_widths(pad_width, array.ndim)
    if mode == "constant" and isinstance(_numbers.plain(constant_values), int | float):
        flat = [each for pair in reversed(widths) for each in pair]
        return step(
            "constant_pad_nd", array, flat, convert(constant_values, array._dtype)
        )
    if mode not in _BORDERS:
        raise NotImplementedError(f"this padding in mode {mode!r} is no step")
    for dim, (before, after) in enumerate(widths):
        size = array.shape[dim]
        if builtins.max(before, after) >= size:
            raise NotImplementedError("the padding is as wide as the array")
        first, last = _BORDERS[mode](size, before, after)
        parts = [sliced(array, dim, each) for each in (*first, range(size), *last)]
        array = joined(parts, dim)
    return alias(array)


def _pad_widths(given: Any, rank: int) -> list[Sequence[int]]:
    """The widths before and after each dim."""
    pairs = [given, given] if isinstance(given, int) else given
    if isinstance(pairs, list | tuple) and pairs and isinstance(pairs[0], int):
        pairs = [pairs] * rank
    is_plain = isinstance(pairs, list | tuple) and builtins.all(
        isinstance(pair, list | tuple)
        and [isinstance(each, int) and each >= 0 for each in pair] == [True, True]
        for pair in pairs
    )
    if not is_plain or len(pairs) != rank:
        raise NotImplementedError(
            "the widths must be an int, a pair, or one for each dim"
        )
    return list(pairs)


# Views


@_numpy("permute_dims")
def transpose(a: Symbol, axes: Sequence[int] | None = None) -> Any:
    dims = list(range(a.ndim))[::-1] if axes is None else _dims(axes, a.ndim)
    inverse = sorted(range(len(dims)), key=dims.__getitem__)
    return view(
        a,
        lambda base: step("permute", base, dims),
        lambda _, value: step("permute", value, inverse),
        _transposer(tuple(dims)),
    )


@functools.cache
def _transposer(dims: tuple[int, ...]) -> Callable[[Any], Any]:
    return operator.methodcaller("transpose", dims)


@_numpy()
def swapaxes(a: Symbol, axis1: int, axis2: int) -> Any:
    i, j = _dim(axis1, a.ndim), _dim(axis2, a.ndim)
    return transpose(a, [{i: j, j: i}.get(dim, dim) for dim in range(a.ndim)])


@_numpy()
def flip(a: Symbol, axis: Axes = None) -> Any:
    dims = _dims(axis, a.ndim)
    return a[tuple(slice(None, None, -1 if i in dims else 1) for i in range(a.ndim))]


@_numpy()
def expand_dims(a: Symbol, axis: int | Sequence[int]) -> Any:
    rank = a.ndim + len(_ints(axis))
    dims = _dims(axis, rank)
    return a[tuple(None if i in dims else slice(None) for i in range(rank))]


@_numpy()
def squeeze(a: Symbol, axis: Axes = None) -> Any:
    dims = [i for i in _dims(axis, a.ndim) if a.shape[i] == 1]
    if axis is not None and dims != _dims(axis, a.ndim):
        raise ValueError(f"cannot squeeze axis {axis} out of sizes {a.shape}")
    return a[(*(0 if i in dims else slice(None) for i in range(a.ndim)), ...)]


@_numpy()
def reshape(a: Symbol, shape: int | Sequence[int] | Symbol) -> Any:
    # Another array stands for its sizes, as in a function of ops.
    is_like = isinstance(shape, Symbol) and not shape._is_scalar
    return view_or_copy(a, step("reshape", a, shape if is_like else _ints(shape)))


@_numpy()
def ravel(a: Symbol) -> Any:
    return reshape(a, -1)


@_numpy()
def flatten(a: Symbol) -> Any:
    return step("reshape", a, [-1])


@_numpy()
def shape(a: Symbol) -> Any:
    return a.shape


@_numpy()
def ndim(a: Symbol) -> Any:
    return a.ndim
