"""Records a function's steps, as the text that docs/c-api.md describes."""

import dataclasses
import functools
import importlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from gemops import _core
from gemops.arrays import _numbers

if TYPE_CHECKING:
    from gemops.arrays._array_recording import ArrayRecording


@dataclasses.dataclass(frozen=True)
class Step:
    op: str
    # Symbols, constants, and tuples of those.
    arguments: tuple[object, ...]
    # Python's operator, if the step was written with one.
    operator: Callable[..., object] | None
    # The position of its value among the inputs and the steps.
    position: int


# The functions that lead, one after the other, from a NumPy array to a view of it.
Path = tuple[Callable[[Any], Any], ...]


@dataclasses.dataclass
class View:
    """How a Symbol shares the elements of `base`, so that each sees writes to both."""

    base: "Symbol"
    read: Callable[["Symbol"], "Symbol"]
    # Returns a base with the view's elements replaced. None if it may be a copy.
    write: Callable[["Symbol", "Symbol"], "Symbol"] | None
    # The position that `base` had when the view was last read.
    base_position: int
    # The same view of a NumPy array. None if it is not known.
    of_array: Callable[[Any], Any] | None = None


class Recording:
    """The steps of a function that serves arrays of any dtypes and sizes."""

    # Whether operators follow NumPy's rules, rather than PyTorch's.
    follows_numpy = False

    def __init__(self, input_count: int) -> None:
        self.inputs = [Symbol(self, i) for i in range(input_count)]
        self.steps: list[Step] = []
        # Whether the function has done something that needs a call's own arrays.
        self.needs_arrays = False

    def add(
        self,
        op: str,
        arguments: Sequence[object],
        operator: Callable[..., object] | None = None,
    ) -> "Symbol":
        recorded = map_leaves(self._recorded, arguments)
        position = len(self.inputs) + len(self.steps)
        self.steps.append(Step(op, recorded, operator, position))
        return Symbol(self, position)

    def text(self, results: Sequence["Symbol"]) -> str:
        """The function that returns `results`."""
        positions = [self._recorded(each)._position for each in results]
        return text_of(range(len(self.inputs)), self.steps, positions)

    def with_arrays(self) -> "ArrayRecording":
        """Itself, if it knows its arrays. Otherwise it ends the recording."""
        self.needs_arrays = True
        raise TypeError("this needs the arrays of a call")

    def capture(self, array: Any) -> "Symbol":
        """A Symbol for an array that is not among the function's arguments."""
        return self.with_arrays().capture(array)

    def _recorded(self, value: Any) -> Any:
        """An argument as a step keeps it."""
        if isinstance(value, Symbol):
            if value._recording is not self:
                raise ValueError("a value of one fuse() was used in another")
            # An assignment moves `value` on, and must not change earlier steps.
            return Symbol(self, value._position)
        value = _numbers.plain(value)
        if value is None or isinstance(value, int | float):
            return value
        if is_array(value):
            return self.capture(value)
        if not word_of(value).isidentifier():
            raise TypeError(f"a step cannot take {value!r}")
        return word_of(value)


def text_of(
    inputs: Sequence[int], steps: Sequence[Step], results: Sequence[int]
) -> str:
    """The function of `steps`, with its inputs and results given by position."""
    order = [*inputs, *(each.position for each in steps)]
    names = {position: f"%{i}" for i, position in enumerate(order)}

    def spell(value: object) -> str:
        if isinstance(value, Symbol):
            return names[value._position]
        if isinstance(value, tuple):
            return " ".join(["[", *map(spell, value), "]"])
        is_word = isinstance(value, str) and value not in _core.table()["dtypes"]
        return f"'{value}" if is_word else str(value)

    lines = [" ".join([each.op, *map(spell, each.arguments)]) for each in steps]
    last = " ".join(["list", *(names[each] for each in results)])
    return "\n".join([str(len(inputs)), *lines, last])


def is_array(value: object) -> bool:
    is_scalar = _numbers.is_numpy_scalar(value)
    return hasattr(value, "__dlpack__") and not (is_scalar or isinstance(value, type))


def word_of(value: object) -> str:
    """A word as it is, or the name of a dtype of NumPy, JAX or PyTorch."""
    return str(getattr(value, "__name__", value)).removeprefix("torch.")


def map_leaves(
    function: Callable[[Any], object], arguments: Sequence[object]
) -> tuple[Any, ...]:
    """Applies `function` to each of a step's arguments, inside its lists too."""
    return tuple(
        map_leaves(function, each) if isinstance(each, list | tuple) else function(each)
        for each in arguments
    )


def symbols_in(arguments: Sequence[object]) -> Iterator["Symbol"]:
    """Each Symbol among a step's arguments, inside its lists too."""
    for each in arguments:
        if isinstance(each, Symbol):
            yield each
        elif isinstance(each, list | tuple):
            yield from symbols_in(each)


def step(
    op: str, *arguments: object, operator: Callable[..., object] | None = None
) -> "Symbol":
    """Records a step, of whose arguments one at least is a Symbol or lists one."""
    return next(symbols_in(arguments))._recording.add(op, arguments, operator)


@functools.cache
def _dispatch() -> Any:
    # That module imports this one.
    return importlib.import_module("gemops.arrays._dispatch")


def _invert(number: int) -> int:
    # Python's ~True is -2, which it has deprecated since nobody means that.
    return not number if isinstance(number, bool) else ~number


def _real_power(base: float, exponent: float) -> object:
    power = base**exponent
    return math.nan if isinstance(power, complex) else power


# For the ufunc behind each operator: the op, and what computes it on numbers.
_OPERATORS: dict[str, tuple[str, Callable[..., object]]] = {
    "absolute": ("abs", operator.abs),
    "add": ("add", operator.add),
    "bitwise_and": ("bitwise_and", operator.and_),
    "bitwise_or": ("bitwise_or", operator.or_),
    "bitwise_xor": ("bitwise_xor", operator.xor),
    "divide": ("div", operator.truediv),
    "equal": ("eq", operator.eq),
    "floor_divide": ("floor_divide", operator.floordiv),
    "greater": ("gt", operator.gt),
    "greater_equal": ("ge", operator.ge),
    "invert": ("bitwise_not", _invert),
    "less": ("lt", operator.lt),
    "less_equal": ("le", operator.le),
    "multiply": ("mul", operator.mul),
    "negative": ("neg", operator.neg),
    "not_equal": ("ne", operator.ne),
    "power": ("pow", _real_power),
    "remainder": ("remainder", operator.mod),
    "subtract": ("sub", operator.sub),
}


def _operate(ufunc: str, *operands: object) -> "Symbol":
    if ufunc in _OPERATORS and not next(symbols_in(operands))._recording.follows_numpy:
        op, python = _OPERATORS[ufunc]
        return step(op, *operands, operator=python)
    result: Symbol = _dispatch().call_ufunc(ufunc, operands, {})
    return result


_Method = Callable[["Symbol", object], "Symbol"]


def _unary(ufunc: str) -> Callable[["Symbol"], "Symbol"]:
    return lambda self: _operate(ufunc, self)


def _binary(ufunc: str) -> _Method:
    return lambda self, other: _operate(ufunc, self, other)


def _arithmetic(ufunc: str) -> tuple[_Method, _Method, _Method]:
    """The method for a binary operator, the reflected one, and the one in place."""

    def in_place(self: "Symbol", other: object) -> "Symbol":
        if not self._recording.follows_numpy or self._is_scalar:
            return _operate(ufunc, self, other)
        _dispatch().call_ufunc(ufunc, (self, other), {"out": self})
        return self

    return _binary(ufunc), lambda self, other: _operate(ufunc, other, self), in_place


class Symbol:
    """What stands for an array or a number while `fuse` records a function.

    It has the operators, the indexing and the methods of NumPy's arrays.
    """

    _view: View | None = None
    # Whether NumPy holds an array of its elements, which a write would not reach.
    _is_lent = False
    # Which of the call's arrays it stands for, if any.
    _argument: int | None = None
    # Whether it is the result of the method copy(), which lays it out in C's order.
    _is_row_major = False

    def __init__(self, recording: Recording, position: int) -> None:
        self._recording = recording
        self._last_position = position

    @property
    def _position(self) -> int:
        view = self._view
        if view is not None and view.base_position != view.base._position:
            self._last_position = view.read(view.base)._position
            view.base_position = view.base._position
        return self._last_position

    @property
    def _root(self) -> "Symbol":
        """The Symbol that this is a view of, through any others; or else itself."""
        return self if self._view is None else self._view.base._root

    @property
    def _dtype(self) -> str:
        return self._recording.with_arrays().spec(self).dtype

    @property
    def _is_scalar(self) -> bool:
        """Whether NumPy would have a scalar here, which no operator writes to."""
        return not (self.shape or self._view) and self._argument is None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._recording.with_arrays().spec(self).shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        return self._recording.with_arrays().library.dtype_named(self._dtype)

    @property
    def T(self) -> "Symbol":  # noqa: N802
        return self.transpose()

    def apply(self, op: str, *arguments: object) -> "Symbol":
        """Any step of docs/fusion.md, with this as its first argument."""
        return step(op, self, *arguments)

    def unpack(self, count: int) -> tuple["Symbol", ...]:
        """The results of a step that has several."""
        return tuple(
            step("pick", self, i, operator=operator.getitem) for i in range(count)
        )

    def astype(self, dtype: object, **options: object) -> "Symbol":
        """This in a dtype, or in that of another Symbol."""
        is_ours = isinstance(dtype, Symbol) or (
            not options and word_of(dtype) in _core.table()["dtypes"]
        )
        if is_ours:
            return self.apply("cast", dtype)
        return self._call("astype", dtype, **options)

    def reshape(self, *sizes: Any, **options: object) -> "Symbol":
        """This with other sizes, which may be given one by one or as a list."""
        is_listed = len(sizes) == 1 and (
            isinstance(sizes[0], list | tuple | Symbol) or is_array(sizes[0])
        )
        if is_listed and not options and not self._recording.follows_numpy:
            return self.apply("reshape", *sizes)
        return self._call("reshape", sizes[0] if is_listed else sizes, **options)

    def transpose(self, *axes: Any, **dims: int) -> "Symbol":
        """Swaps `dim0` and `dim1`, or orders all the axes as NumPy's method does."""
        if dims:
            named = dict(zip(("dim0", "dim1"), axes, strict=False), **dims)
            return self.apply("transpose", named["dim0"], named["dim1"])
        if len(axes) != 2:
            return self._call("transpose", axes[0] if len(axes) == 1 else axes or None)
        if not self._recording.follows_numpy:
            return self.apply("transpose", *axes)
        if self.ndim == 2 and [each % 2 for each in axes] == [0, 1]:
            raise ValueError(
                "transpose(0, 1) swaps two dims in PyTorch and none in NumPy. Use .T"
            )
        return self._call("swapaxes", *axes)

    def copy(self, *args: object, **kwargs: object) -> "Symbol":
        result = self._call("copy", *args, **kwargs)
        if not (args or kwargs):
            result._is_row_major = True
        return result

    def chunk(self, count: int, dim: int) -> tuple["Symbol", ...]:
        """`count` equal slices along `dim`."""
        return self.apply("chunk", count, dim).unpack(count)

    def _call(self, method: str, *args: object, **kwargs: object) -> "Symbol":
        result: Symbol = _dispatch().call_method(method, self, *args, **kwargs)
        return result

    def _value(self) -> Any:
        return self._recording.with_arrays().evaluate(self, "Python reads its value")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _dispatch().attribute(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"a fused function cannot set an array's {name}")
        self.__dict__[name] = value

    def __array_ufunc__(
        self, ufunc: Any, method: str, *inputs: Any, **kwargs: object
    ) -> Any:
        name = ufunc.__name__
        if method == "__call__" and name in _OPERATORS and not kwargs:
            # NumPy's scalars call a ufunc for `scalar * symbol`, and for a comparison
            # they make themselves 0-dim arrays first.
            first = inputs[0]
            if not isinstance(first, Symbol) and getattr(first, "shape", None) == ():
                return _operate(name, first[()], *inputs[1:])
        return _dispatch().array_ufunc(self, ufunc, method, inputs, kwargs)

    def __array_function__(
        self, function: Any, types: object, args: Any, kwargs: Any
    ) -> Any:
        return _dispatch().array_function(self, function, args, kwargs)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        return _dispatch().as_numpy(self, dtype, copy)

    def __getitem__(self, index: object) -> "Symbol":
        return self._call("__getitem__", index)

    def __setitem__(self, index: object, value: object) -> None:
        _dispatch().set_item(self, index, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-dim array has no len()")
        return self.shape[0]

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        return bool(self._value())

    def __int__(self) -> int:
        return int(self._value())

    def __index__(self) -> int:
        return operator.index(self._value())

    def __float__(self) -> float:
        return float(self._value())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._value()[()], digits)

    def __format__(self, spec: str) -> str:
        return format(self._value(), spec) if spec else str(self)

    def __str__(self) -> str:
        return str(self._value()) if self._recording.follows_numpy else repr(self)

    def __divmod__(self, other: object) -> tuple["Symbol", "Symbol"]:
        return self // other, self % other

    def __copy__(self) -> "Symbol":
        return self._call("copy")

    def __deepcopy__(self, memo: object) -> "Symbol":
        return self._call("copy")

    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")
    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("power")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
