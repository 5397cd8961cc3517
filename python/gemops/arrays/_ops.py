"""A function for each op of the table. python/write_stubs.py writes their types."""

import functools
from collections.abc import Callable

import _gemops_native as native
from gemops import _core
from gemops._table import Op, Parameter
from gemops.arrays import _numbers
from gemops.arrays._symbol import Symbol, step

_TYPES = {
    "tensor": native.Type.ARRAY,
    "operand": native.Type.OPERAND,
    "condition": native.Type.OPERAND,
    "updated": native.Type.ARRAY,
    "tensors": native.Type.ARRAYS,
    "number": native.Type.NUMBER,
    "flag": native.Type.NUMBER,
    "int": native.Type.INTS,
    "dims": native.Type.INTS,
    "mask": native.Type.INTS,
    "dtype": native.Type.WORD,
    "word": native.Type.WORD,
}


def _parameter(op: Op, parameter: Parameter) -> native.Parameter:
    kind = parameter["type"]
    is_written = kind == "updated" or (kind == "tensors" and not op["outputs"])
    return native.Parameter(parameter["name"], _TYPES[kind], is_written)


def _trace(op: Op, *values: object) -> object:
    result = step(op["name"], *values)
    return result if op["outputs"] == 1 else result.unpack(op["outputs"])


def _function(op: Op) -> Callable[..., object]:
    parameters = [_parameter(op, each) for each in op["parameters"]]
    count = op["outputs"]
    steps = [_numbers.operand_positions(op)] if _numbers.takes_only_numbers(op) else []
    function = native.Function(
        op["name"], "", parameters, count, count > 1, Symbol, steps
    )
    function._trace = functools.partial(_trace, op)
    function._on_numbers = functools.partial(_numbers.run_op, op, function)
    vars(function).update(__name__=op["name"])
    return function


def _by_dim(
    of_all: Callable[..., object], along_dim: Callable[..., object]
) -> Callable[..., object]:
    """`max` and `min`, which also return indices if they are given a dim."""

    @functools.wraps(along_dim)
    def function(
        input: object, dim: object = None, *args: object, **kwargs: object
    ) -> object:
        if dim is None:
            return of_all(input, *args, **kwargs)
        if isinstance(input, Symbol):
            raise TypeError("inside fuse(), use amax() or amin() along a dim")
        return along_dim(input, dim, *args, **kwargs)

    return function


def _from_zero(arange: Callable[..., object]) -> Callable[..., object]:
    """`arange`, which takes a lone number for its end."""

    @functools.wraps(arange)
    def function(*args: object, **kwargs: object) -> object:
        is_end = len(args) == 1 and "end" not in kwargs
        return arange(*((None, *args) if is_end else args), **kwargs)

    return function


def _in_place(op: Callable[..., object]) -> Callable[..., object]:
    """An op such as `fill_`, whose output is by default its first argument."""

    @functools.wraps(op)
    def function(
        self: object, *args: object, out: object = None, **kwargs: object
    ) -> object:
        return op(self, *args, out=self if out is None else out, **kwargs)

    return function


def _all_functions() -> dict[str, Callable[..., object]]:
    functions: dict[str, Callable[..., object]] = {}
    for op in _core.table()["ops"]:
        name, function = op["name"], _function(op)
        if name.endswith("_") and op["outputs"] == 1:
            function = _in_place(function)
        is_second = name in functions
        functions[name] = _by_dim(functions[name], function) if is_second else function
    functions["arange"] = _from_zero(functions["arange"])
    return functions


_functions = _all_functions()
globals().update(_functions)
__all__ = list(_functions)
