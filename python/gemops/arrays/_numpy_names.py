"""The names and keywords of NumPy and of the array API, which give NumPy's answers."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gemops.arrays import _guards, _ops, _public, _ufuncs
from gemops.arrays import _numpy_functions as functions
from gemops.arrays._numpy_fuse import NumPyFunction
from gemops.arrays._summaries import summary
from gemops.arrays._symbol import Symbol, is_array

_Function = Callable[..., Any]
_NUMPYS_KEYWORDS = ("axis", "keepdims", "ddof")


def _on_arrays(name: str, body: _Function) -> _Function:
    """`body`, which takes Symbols, as a function that also takes arrays."""
    function = NumPyFunction(body, _guards.Outside(None))

    def call(*args: Any, out: Any = None, stream: object = None, **kwargs: Any) -> Any:
        if not [
            x for x in (*args, *kwargs.values()) if isinstance(x, Symbol) or is_array(x)
        ]:
            raise TypeError(f"{name}() needs a DLPack array")
        return function.call(args, kwargs, out, stream)

    return call


def _of_a_list(name: str, join: _Function) -> _Function:
    """`_on_arrays` for a function whose first parameter is a list of arrays."""
    function = _on_arrays(name, lambda *arrays, axis: join(arrays, axis))

    def call(arrays: Sequence[Any], axis: int | None = 0, **options: Any) -> Any:
        if not isinstance(arrays, list | tuple):
            raise TypeError(f"{name}() takes a list of arrays")
        return function(*arrays, axis=axis, **options)

    return call


def _function(name: str, body: _Function, call: _Function | None = None) -> _Function:
    """A function that only NumPy's side has a name for."""
    declared = inspect.signature(body).parameters.values()
    signature = _public.with_options([x.replace(annotation=x.empty) for x in declared])
    doc = f"{summary(name)}\n\nIts dtype follows NumPy's rules."
    return _public.publish(name, call or _on_arrays(name, body), signature, doc)


def _ufunc(name: str, ufunc: str | None = None, *, arity: int = 2) -> _Function:
    def unary(x: Any, /) -> Any:
        return _ufuncs.apply(ufunc or name, x)

    def binary(x1: Any, x2: Any, /) -> Any:
        return _ufuncs.apply(ufunc or name, x1, x2)

    return _function(name, unary if arity == 1 else binary)


def _either(name: str, body: _Function, call: _Function | None = None) -> _Function:
    """The op `name`, or NumPy's function `body` if it gets one of NumPy's keywords."""
    op, by_numpy = getattr(_ops, name), call or _on_arrays(name, body)
    declared = inspect.signature(body).parameters
    keywords = [each for each in _NUMPYS_KEYWORDS if each in declared]
    # NumPy's default for an axis differs from one function to another.
    added = [_public.keyword(each, _public.NOT_GIVEN) for each in keywords]
    optional = {"dim": None} if name in ("max", "min") else {}
    signature = _public.signature_of(name, optional, added)
    first = next(iter(signature.parameters))
    # The op's parameters that NumPy's function also has, under its name for them.
    renamed = {first: next(iter(declared)), "correction": "ddof", "shifts": "shift"}

    def function(*args: Any, **kwargs: Any) -> Any:
        if not kwargs or kwargs.keys().isdisjoint(keywords):
            return op(*args, **kwargs)
        if len(args) > len(declared) or {"correction", "ddof"} <= kwargs.keys():
            raise TypeError(f"{name}() got too many arguments")
        kwargs = {renamed.get(key, key): each for key, each in kwargs.items()}
        for each in kwargs.keys() - declared.keys() - {"out", "stream"}:
            theirs = ", ".join(keywords)
            raise TypeError(f"{name}() cannot take {each} beside NumPy's {theirs}")
        return by_numpy(*args, **kwargs)

    doc = (
        f"{_public.doc_of(name)}\n\nWith {' or '.join(keywords)}, it follows NumPy "
        "instead: in its defaults, its dtypes, and its one result."
    )
    return _public.publish(name, function, signature, doc)


def _sort(name: str, body: _Function, op: _Function) -> _Function:
    """`_either` for a sort. A recording would take longer than a short row's sort."""
    recorded = _on_arrays(name, body)

    def call(*args: Any, **kwargs: Any) -> Any:
        match args, [*kwargs.items()]:
            case [array], [("axis", int(axis))] if is_array(array):
                ndim = getattr(array, "ndim", 0)
                if type(axis) is int and -ndim <= axis < ndim:
                    return op(array, axis)
        return recorded(*args, **kwargs)

    return _either(name, body, call)


def _cumulative(scan: _Function) -> _Function:
    def body(x: Symbol, /, *, axis: int | None = None, dtype: object = None) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError("an array of several dims needs an axis")
        return scan(x, axis, dtype)

    return body


absolute = _ufunc("absolute", arity=1)
arccos = _ufunc("arccos", arity=1)
arccosh = _ufunc("arccosh", arity=1)
arcsin = _ufunc("arcsin", arity=1)
arcsinh = _ufunc("arcsinh", arity=1)
arctan = _ufunc("arctan", arity=1)
arctan2 = _ufunc("arctan2")
arctanh = _ufunc("arctanh", arity=1)
bitwise_invert = _ufunc("bitwise_invert", "invert", arity=1)
divide = _ufunc("divide")
equal = _ufunc("equal")
greater = _ufunc("greater")
greater_equal = _ufunc("greater_equal")
isfinite = _ufunc("isfinite", arity=1)
less = _ufunc("less")
less_equal = _ufunc("less_equal")
multiply = _ufunc("multiply")
negative = _ufunc("negative", arity=1)
not_equal = _ufunc("not_equal")
positive = _ufunc("positive", arity=1)
power = _ufunc("power")
square = _ufunc("square", arity=1)
subtract = _ufunc("subtract")

astype = _function("astype", functions.astype)
clip = _function("clip", functions.clip)
concat = _function(
    "concat", functions.concatenate, _of_a_list("concat", functions.concatenate)
)
concatenate = concat
cumulative_prod = _function("cumulative_prod", _cumulative(functions.cumprod))
cumulative_sum = _function("cumulative_sum", _cumulative(functions.cumsum))
take = _function("take", functions.take)

all = _either("all", functions.all)
amax = _either("amax", functions.max)
amin = _either("amin", functions.min)
any = _either("any", functions.any)
argmax = _either("argmax", functions.argmax)
argmin = _either("argmin", functions.argmin)
argsort = _sort("argsort", functions.argsort, _ops.argsort)
cat = _either("cat", functions.concatenate, _of_a_list("cat", functions.concatenate))
count_nonzero = _either("count_nonzero", functions.count_nonzero)
cumprod = _either("cumprod", functions.cumprod)
cumsum = _either("cumsum", functions.cumsum)
flip = _either("flip", functions.flip)
logsumexp = _either("logsumexp", functions.logsumexp)
max = _either("max", functions.max)
mean = _either("mean", functions.mean)
min = _either("min", functions.min)
nansum = _either("nansum", functions.nansum)
prod = _either("prod", functions.prod)
roll = _either("roll", functions.roll)
sort = _sort("sort", functions.sort, _ops.sort_values)
stack = _either("stack", functions.stack, _of_a_list("stack", functions.stack))
std = _either("std", functions.std)
sum = _either("sum", functions.sum)
var = _either("var", functions.var)

__all__ = [
    "absolute",
    "all",
    "amax",
    "amin",
    "any",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "astype",
    "bitwise_invert",
    "cat",
    "clip",
    "concat",
    "concatenate",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "divide",
    "equal",
    "flip",
    "greater",
    "greater_equal",
    "isfinite",
    "less",
    "less_equal",
    "logsumexp",
    "max",
    "mean",
    "min",
    "multiply",
    "nansum",
    "negative",
    "not_equal",
    "positive",
    "power",
    "prod",
    "roll",
    "sort",
    "square",
    "stack",
    "std",
    "subtract",
    "sum",
    "take",
    "var",
]
