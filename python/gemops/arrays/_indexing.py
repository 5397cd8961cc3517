"""NumPy's indexing of Symbols, and assignment.

Steps never write. An assignment records the whole new value, and moves its Symbol
to that. Views follow their base when they are next read.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gemops.arrays import _fallback, _numbers, _ufuncs
from gemops.arrays._symbol import Path, Symbol, View, is_array, step

# An index of one dim, the indices that a slice takes, or None for a new dim.
_Item = int | range | None


def view(
    base: Symbol,
    read: Callable[[Symbol], Symbol],
    write: Callable[[Symbol, Symbol], Symbol],
    of_array: Callable[[Any], Any] | None,
) -> Symbol:
    if base._is_scalar:
        base = alias(base)  # No write reaches a scalar.
    result = alias(read(base))
    result._view = View(base, read, write, base._position, of_array)
    return result


def view_or_copy(base: Symbol, result: Symbol) -> Symbol:
    """`result`, for which NumPy gives a view of `base` only if its strides allow."""
    result._view = View(base, _refuse_to_read, None, base._position)
    return result


def _refuse_to_read(_: Symbol) -> NoReturn:
    raise ValueError(
        "a fused function cannot write to an array or its reshape, and then use the "
        "other or leave it to the caller. Make a copy() of one"
    )


def alias(a: Symbol) -> Symbol:
    """A copy of `a`, which costs nothing."""
    return Symbol(a._recording, a._position)


def get_item(a: Symbol, index: Any) -> Symbol:
    if isinstance(index, Symbol) and index._dtype in ("int32", "int64"):
        return _gathered(a, index)
    items = _items(index, a.shape)
    result = view(a, lambda base: _read(base, items), _replacer(items), _getter(items))
    has_ellipsis = any(each is ... for each in _as_tuple(index))
    # One element is a scalar, which is a copy.
    return result if result.shape or has_ellipsis else alias(result)


def _gathered(a: Symbol, index: Symbol) -> Symbol:
    def read(base: Symbol) -> Symbol:
        return step("index", base, [index], [0])

    def write(base: Symbol, value: Symbol) -> Symbol:
        return _replacer(_items(index, base.shape))(base, value)

    # A scalar, such as the result of argmax(), is an int to NumPy and so gives a view.
    return view(a, read, write, None) if index._is_scalar and a.ndim > 1 else read(a)


def set_item(a: Symbol, index: Any, value: Any) -> None:
    value = _ufuncs.operand(value, a._recording.capture)
    is_mask = isinstance(index, Symbol) and index._dtype == "bool"
    if is_mask and index.shape == a.shape and not getattr(value, "shape", ()):
        assign(a, step("where", index, _ufuncs.convert(value, a._dtype), a))
    else:
        items = _items(index, a.shape)
        new = _replacer(items)(a, shaped_like(_read(a, items), value))
        assign(a, new, (_getter(items),))


def assign(a: Symbol, value: Symbol, changed: Path = ()) -> None:
    """Gives `a` the elements of `value`, which has its sizes and dtype.

    The two differ only in their part `changed`.
    """
    if a._root._is_lent:
        raise ValueError(
            "a fused function cannot write to an array after NumPy has taken a view "
            "of it, as numpy.asarray() does. Write to its copy()"
        )
    if a._view is not None and a._view.write is not None:
        base, of_array = a._view.base, a._view.of_array
        assign(
            base, a._view.write(base, value), (of_array, *changed) if of_array else ()
        )
        return
    if a._argument is not None:
        a._recording.with_arrays().written.setdefault(a._argument, set()).add(changed)
    if a._view is not None:
        # Whether the base changes too is not known, so it can no longer be read.
        root = a._root
        root._view = View(alias(root), _refuse_to_read, None, base_position=-1)
    a._view, a._last_position = None, value._position


def shaped_like(a: Symbol, value: Any) -> Symbol:
    """A Symbol or a number, broadcast to the sizes of `a` and in its dtype."""
    if not isinstance(value, Symbol):
        return step("fill_like", a, _ufuncs.convert(value, a._dtype))
    while value.ndim > a.ndim and value.shape[0] == 1:
        value = step("select", value, 0, 0)
    result: Symbol = _ufuncs.convert(value, a._dtype)
    if result.shape != a.shape:
        result = step("expand", result, a.shape)
        a._recording.with_arrays().spec(result)  # It raises if the sizes do not fit.
    return result


def sliced(a: Symbol, dim: int, taken: range) -> Symbol:
    if taken == range(a.shape[dim]):
        return a
    if not taken:
        return step("slice", a, dim, 0, 0)
    if taken.step < 0:
        return step("flip", sliced(a, dim, taken[::-1]), dim)
    return step("slice", a, dim, taken[0], taken[-1] + 1, taken.step)


def joined(parts: Sequence[Symbol], dim: int) -> Symbol:
    """The `parts` that are not empty, end to end along `dim`."""
    kept = [each for each in parts if each.shape[dim]] or parts[:1]
    return kept[0] if len(kept) == 1 else step("cat", kept, dim)


def _as_tuple(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _is_int_scalar(value: object) -> bool:
    return isinstance(value, Symbol) and value._is_scalar and "int" in value._dtype


def _items(index: Any, shape: tuple[int, ...]) -> tuple[_Item, ...]:
    """An item for each dim of `shape`, and for each new one."""
    given = [int(x) if _is_int_scalar(x) else x for x in _as_tuple(index)]
    for each in given:
        is_fancy = isinstance(each, Symbol | list | tuple | range) or is_array(each)
        if is_fancy or isinstance(_numbers.plain(each), bool):
            raise NotImplementedError(
                "an index with masks or several arrays is no step"
            )
    spare = len(shape) - sum(each is not None and each is not ... for each in given)
    if spare < 0:
        raise IndexError(f"too many indices for an array of {len(shape)} dims")
    at = next((i for i, each in enumerate(given) if each is ...), len(given))
    given[at : at + 1] = [slice(None)] * spare
    sizes = iter(shape)
    return tuple(None if each is None else _item(each, next(sizes)) for each in given)


def _item(given: Any, size: int) -> int | range:
    if isinstance(given, slice):
        return range(size)[given]
    if not hasattr(given, "__index__"):
        raise IndexError(f"{given!r} is no valid index here")
    if not -size <= given < size:
        raise IndexError(f"index {given} is out of bounds for size {size}")
    return operator.index(given) % size


@functools.lru_cache(1024)
def _getter(items: tuple[_Item, ...]) -> Callable[[Any], Any]:
    """`_read` for NumPy's arrays. Equal items give one function, for sets of paths."""
    index = [_as_slice(each) if isinstance(each, range) else each for each in items]
    return operator.itemgetter((*index, ...))


def _as_slice(taken: range) -> slice:
    if not taken:
        return slice(0)
    return slice(taken.start, None if taken.stop < 0 else taken.stop, taken.step)


def _read(a: Symbol, items: Sequence[_Item]) -> Symbol:
    dim = 0
    for item in items:
        if isinstance(item, int):
            a = step("select", a, dim, item)
        else:
            a = step("unsqueeze", a, dim) if item is None else sliced(a, dim, item)
            dim += 1
    return a


def _replacer(items: Sequence[_Item]) -> Callable[[Symbol, Symbol], Symbol]:
    """A function that gives an array with other values where `items` read."""
    box = [
        range(each, each + 1) if isinstance(each, int) else each
        for each in items
        if each is not None
    ]

    def replace(a: Symbol, value: Symbol) -> Symbol:
        sizes = tuple(map(len, box))
        if value.shape != sizes:
            value = step("reshape", value, sizes)
        if any(len(each) > 1 and each.step != 1 for each in box):
            return _scattered(a, box, value)
        return _pasted(a, box, value, 0) if all(box) else a

    return replace


def _pasted(a: Symbol, box: Sequence[range], value: Symbol, dim: int) -> Symbol:
    """`a` with `value` in `box`, to which its dims before `dim` are already cut."""
    if dim == len(box):
        return value
    start, stop = box[dim][0], box[dim][-1] + 1
    before = sliced(a, dim, range(start))
    middle = _pasted(sliced(a, dim, range(start, stop)), box, value, dim + 1)
    after = sliced(a, dim, range(stop, a.shape[dim]))
    return joined([before, middle, after], dim)


def _scattered(a: Symbol, box: Sequence[range], value: Symbol) -> Symbol:
    """The same for a `box` with gaps, which no step can write."""
    return assigned_by_numpy(a, tuple(map(_as_slice, box)), value) if all(box) else a


def assigned_by_numpy(a: Symbol, index: Any, value: Any) -> Symbol:
    """A copy of `a` after NumPy's own `a[index] = value`."""

    def assignment(array: Any, index: Any, value: Any) -> Any:
        array = array.copy()
        array[index] = value
        return array

    name = "an assignment with a step, a mask or an index array"
    result: Symbol = _fallback.call(a, name, assignment, (a, index, value), {})
    return result
