"""Sends NumPy's calls on Symbols to our steps, or where there are none, to NumPy."""

import functools
import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gemops.arrays import _fallback, _indexing, _refusals, _ufuncs
from gemops.arrays._fallback import as_numpy
from gemops.arrays._numpy_functions import FUNCTIONS
from gemops.arrays._promotion import kind
from gemops.arrays._symbol import Symbol, symbols_in

__all__ = ["as_numpy"]

_METHODS = FUNCTIONS | {"__getitem__": _indexing.get_item}
# Functions whose first argument need not be a Symbol.
_TAKE_ANY_FIRST = ("clip", "concat", "concatenate", "stack", "take", "where")


def call_ufunc(name: str, inputs: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The ufunc behind an operator. NumPy is imported only if it must run it."""
    if name == "power" and type(inputs[1]) is int and inputs[1] == 2:
        # NumPy's arrays take this for a square, whose dtype differs for bools.
        name, inputs = (
            (name, inputs) if inputs[0]._is_scalar else ("square", inputs[:1])
        )

    def by_numpy(*inputs: object, **kwargs: object) -> object:
        return getattr(importlib.import_module("numpy"), name)(*inputs, **kwargs)

    owner = next(symbols_in(inputs))
    return _call(owner, name, _ufunc_steps(name), by_numpy, inputs, kwargs)


def array_ufunc(
    owner: Symbol, ufunc: Any, method: str, inputs: Any, kwargs: dict[str, Any]
) -> Any:
    name = ufunc.__name__
    if method == "at" and isinstance(inputs[0], Symbol):
        # It writes even to an array that is read-only.
        raise NotImplementedError(f"{name}.at cannot write to a fused function's array")
    # Another package, such as SciPy, may have a ufunc of the same name.
    is_numpys = getattr(importlib.import_module("numpy"), name, None) is ufunc
    steps = _ufunc_steps(name) if is_numpys and method == "__call__" else None
    if len(kwargs.get("out", ())) == 1:
        kwargs["out"] = kwargs["out"][0]
    return _call(owner, name, steps, getattr(ufunc, method), inputs, kwargs)


def array_function(owner: Symbol, function: Any, args: Any, kwargs: Any) -> Any:
    name = function.__name__
    is_ours = function.__module__ == ("numpy.linalg" if name == "norm" else "numpy")
    if name == "clip" and is_ours and {"a_min", "a_max"} == kwargs.keys():
        args, kwargs = (*args, kwargs["a_min"], kwargs["a_max"]), {}
    has_symbol_first = bool(args) and isinstance(args[0], Symbol)
    fits = is_ours and (has_symbol_first or name in _TAKE_ANY_FIRST)
    return _call(
        owner, name, FUNCTIONS.get(name) if fits else None, function, args, kwargs
    )


def call_method(name: str, owner: Symbol, /, *args: object, **kwargs: object) -> Any:
    def by_numpy(array: object, /, *args: object, **kwargs: object) -> object:
        return getattr(array, name)(*args, **kwargs)

    shown = "an index with masks or arrays" if name == "__getitem__" else name
    return _call(owner, shown, _METHODS.get(name), by_numpy, (owner, *args), kwargs)


def attribute(owner: Symbol, name: str) -> Any:
    """A method or an attribute of NumPy's arrays that `Symbol` does not define."""
    owner._recording.with_arrays()
    ndarray = importlib.import_module("numpy").ndarray
    if not hasattr(ndarray, name):
        hint = _refusals.suggestion(name, [*dir(ndarray), *dir(Symbol)])
        raise AttributeError(f"an array has no attribute {name!r}{hint}")
    if callable(getattr(ndarray, name)):
        return functools.partial(call_method, name, owner)
    return _fallback.call(owner, name, getattr, (owner, name), {})


def set_item(owner: Symbol, index: object, value: object) -> None:
    owner._recording.with_arrays()
    try:
        _indexing.set_item(owner, index, value)
    except NotImplementedError:
        _indexing.assign(owner, _indexing.assigned_by_numpy(owner, index, value))


@functools.cache
def _ufunc_steps(name: str) -> Callable[..., Symbol] | None:
    return (
        (lambda *inputs: _ufuncs.apply(name, *inputs)) if name in _ufuncs.OPS else None
    )


def _call(
    owner: Symbol,
    name: str,
    steps: Callable[..., Any] | None,
    by_numpy: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    recording = owner._recording.with_arrays()
    out = kwargs.get("out")
    if isinstance(out, Symbol):
        if kwargs.keys() == {"out"}:
            return _write(name, _call(owner, name, steps, by_numpy, args, {}), out)
        return _write_by_numpy(name, by_numpy, args, kwargs)
    if steps is not None and _accepts(steps, len(args), tuple(kwargs)):
        try:
            result = steps(*args, **kwargs)
            if isinstance(result, Symbol):
                recording.spec(result)  # So that an error is raised at the user's line.
        except NotImplementedError:
            if not recording.library.is_numpy:
                raise
        else:
            return result
    return _fallback.call(owner, name, by_numpy, args, kwargs)


@functools.cache
def _accepts(
    function: Callable[..., Any], count: int, keywords: tuple[str, ...]
) -> bool:
    try:
        inspect.signature(function).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _write(name: str, result: Any, out: Symbol) -> Symbol:
    """Puts `result` in `out`, if NumPy's "same_kind" rule for casts allows it."""
    if not isinstance(result, Symbol):
        result = out._recording.capture(
            importlib.import_module("numpy").asarray(result)
        )
    source, target = result._dtype, out._dtype
    drops_sign = target == "uint8" and source not in ("bool", "uint8")
    if kind(source) > kind(target) or drops_sign:
        raise TypeError(f"cannot cast the {source} result of {name} to {target}")
    if result.ndim > out.ndim:
        raise ValueError(f"{name} gives sizes {result.shape}, but out has {out.shape}")
    _indexing.assign(out, _indexing.shaped_like(out, result))
    return out


def _write_by_numpy(
    name: str,
    by_numpy: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Symbol:
    """For a call whose other keywords, such as `where`, bear on its `out`."""

    def on_a_copy(*args: object, out: Any, **kwargs: object) -> object:
        return by_numpy(*args, out=out.copy(), **kwargs)

    out: Symbol = kwargs["out"]
    return _write(name, _fallback.call(out, name, on_a_copy, args, kwargs), out)
