"""Records a function's steps, as the text that docs/c-api.md describes."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from gemops import _core
from gemops.arrays import _numbers


@dataclasses.dataclass(frozen=True)
class Step:
    op: str
    # Symbols, constants, and tuples of those.
    arguments: tuple[object, ...]
    # Python's operator, if the step was written with one.
    operator: Callable[..., object] | None
    # The position of its value among the inputs and the steps.
    position: int


class Recording:
    def __init__(self, input_count: int) -> None:
        self.inputs = [Symbol(self, i) for i in range(input_count)]
        self.steps: list[Step] = []
        self._lines = [str(input_count)]

    def add(
        self,
        op: str,
        arguments: Sequence[object],
        operator: Callable[..., object] | None = None,
    ) -> "Symbol":
        plain = map_leaves(_numbers.plain, arguments)
        position = len(self.inputs) + len(self.steps)
        self._lines.append(" ".join([op, *map(self._spell, plain)]))
        self.steps.append(Step(op, plain, operator, position))
        return Symbol(self, position)

    def text(self, results: Sequence["Symbol"]) -> str:
        """The function that returns `results`."""
        return "\n".join([*self._lines, " ".join(["list", *map(self._spell, results)])])

    def _spell(self, value: object) -> str:
        if isinstance(value, Symbol):
            if value._recording is not self:
                raise ValueError("a value of one fuse() was used in another")
            return f"%{value._position}"
        if isinstance(value, tuple):
            return " ".join(["[", *map(self._spell, value), "]"])
        if value is None or isinstance(value, int | float):
            return str(value)
        if not isinstance(value, type) and hasattr(value, "__dlpack__"):
            raise TypeError("a fused function must take all its arrays as arguments")
        word = word_of(value)
        if not word.isidentifier():
            raise TypeError(f"a step cannot take {value!r}")
        return word if word in _core.table()["dtypes"] else f"'{word}"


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


_Method = Callable[["Symbol", object], "Symbol"]


def _method(op: str, python: Callable[..., object]) -> _Method:
    """The method for a binary operator."""
    return lambda self, other: step(op, self, other, operator=python)


def _methods(op: str, python: Callable[..., object]) -> tuple[_Method, _Method]:
    """The method for a binary operator, and the reflected one."""
    method = _method(op, python)
    return method, lambda self, other: step(op, other, self, operator=python)


def _invert(number: int) -> int:
    # Python's ~True is -2, which it has deprecated since nobody means that.
    return not number if isinstance(number, bool) else ~number


def _real_power(base: float, exponent: float) -> object:
    power = base**exponent
    return math.nan if isinstance(power, complex) else power


class Symbol:
    """What stands for an array or a number while `fuse` records a function."""

    # So that NumPy leaves `array * symbol` to us.
    __array_ufunc__ = None

    def __init__(self, recording: Recording, position: int) -> None:
        self._recording = recording
        self._position = position

    def apply(self, op: str, *arguments: object) -> "Symbol":
        """Any step of docs/fusion.md, with this as its first argument."""
        return step(op, self, *arguments)

    def unpack(self, count: int) -> tuple["Symbol", ...]:
        """The results of a step that has several."""
        return tuple(
            step("pick", self, i, operator=operator.getitem) for i in range(count)
        )

    def astype(self, dtype: object) -> "Symbol":
        """This in a dtype, or in that of another Symbol."""
        return self.apply("cast", dtype)

    def reshape(self, sizes: Sequence[int]) -> "Symbol":
        return self.apply("reshape", sizes)

    def transpose(self, dim0: int, dim1: int) -> "Symbol":
        return self.apply("transpose", dim0, dim1)

    def chunk(self, count: int, dim: int) -> tuple["Symbol", ...]:
        """`count` equal slices along `dim`."""
        return self.apply("chunk", count, dim).unpack(count)

    def __bool__(self) -> NoReturn:
        raise TypeError("a fused function cannot branch on its values; use where()")

    def __neg__(self) -> "Symbol":
        return step("neg", self, operator=operator.neg)

    def __abs__(self) -> "Symbol":
        return step("abs", self, operator=operator.abs)

    def __invert__(self) -> "Symbol":
        return step("bitwise_not", self, operator=_invert)

    __add__, __radd__ = _methods("add", operator.add)
    __sub__, __rsub__ = _methods("sub", operator.sub)
    __mul__, __rmul__ = _methods("mul", operator.mul)
    __truediv__, __rtruediv__ = _methods("div", operator.truediv)
    __floordiv__, __rfloordiv__ = _methods("floor_divide", operator.floordiv)
    __mod__, __rmod__ = _methods("remainder", operator.mod)
    __pow__, __rpow__ = _methods("pow", _real_power)
    __and__, __rand__ = _methods("bitwise_and", operator.and_)
    __or__, __ror__ = _methods("bitwise_or", operator.or_)
    __xor__, __rxor__ = _methods("bitwise_xor", operator.xor)
    __lt__, __le__ = _method("lt", operator.lt), _method("le", operator.le)
    __gt__, __ge__ = _method("gt", operator.gt), _method("ge", operator.ge)
    __eq__ = _method("eq", operator.eq)  # type: ignore[assignment]
    __ne__ = _method("ne", operator.ne)  # type: ignore[assignment]
