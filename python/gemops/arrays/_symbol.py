"""Records a function's steps, as the text that docs/c-api.md describes."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gemops import _core


class Recording:
    def __init__(self, input_count: int) -> None:
        self.inputs = [Symbol(self, i) for i in range(input_count)]
        self._lines = [str(input_count)]

    def add(self, op: str, arguments: Sequence[object]) -> "Symbol":
        self._lines.append(" ".join([op, *map(self._spell, arguments)]))
        return Symbol(self, len(self.inputs) + len(self._lines) - 2)

    def text(self) -> str:
        return "\n".join(self._lines)

    def _spell(self, value: Any) -> str:
        if isinstance(value, Symbol):
            if value._recording is not self:
                raise ValueError("a value of one fuse() was used in another")
            return f"%{value._number}"
        if isinstance(value, list | tuple):
            return " ".join(["[", *map(self._spell, value), "]"])
        # NumPy's scalars speak DLPack too, and its bool is no kind of number.
        if value is None or type(value).__name__ in ("bool", "bool_"):
            return str(value)
        if isinstance(value, numbers.Real):
            return str(
                int(value) if isinstance(value, numbers.Integral) else float(value)
            )
        if not isinstance(value, type) and hasattr(value, "__dlpack__"):
            raise TypeError("a fused function must take all its arrays as arguments")
        word = str(getattr(value, "__name__", value)).removeprefix("torch.")
        if not word.isidentifier():
            raise TypeError(f"a step cannot take {value!r}")
        return word if word in _core.table()["dtypes"] else f"'{word}"


def step(op: str, *arguments: object) -> "Symbol":
    """Records a step, of whose arguments one at least is a Symbol or lists one."""
    flat = (
        each
        for argument in arguments
        for each in (argument if isinstance(argument, list | tuple) else [argument])
    )
    first = next(each for each in flat if isinstance(each, Symbol))
    return first._recording.add(op, arguments)


def _operator(op: str) -> Callable[["Symbol", object], "Symbol"]:
    return lambda self, other: step(op, self, other)


def _reflected(op: str) -> Callable[["Symbol", object], "Symbol"]:
    return lambda self, other: step(op, other, self)


class Symbol:
    """What stands for an array or a number while `fuse` records a function."""

    # So that NumPy leaves `array * symbol` to us.
    __array_ufunc__ = None

    def __init__(self, recording: Recording, number: int) -> None:
        self._recording = recording
        self._number = number

    def apply(self, op: str, *arguments: object) -> "Symbol":
        """Any step of docs/fusion.md, with this as its first argument."""
        return step(op, self, *arguments)

    def unpack(self, count: int) -> tuple["Symbol", ...]:
        """The results of a step that has several."""
        return tuple(self.apply("pick", i) for i in range(count))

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
        return self.apply("neg")

    def __abs__(self) -> "Symbol":
        return self.apply("abs")

    def __invert__(self) -> "Symbol":
        return self.apply("bitwise_not")

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("sub"), _reflected("sub")
    __mul__, __rmul__ = _operator("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _operator("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _operator("pow"), _reflected("pow")
    __and__, __rand__ = _operator("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor"), _reflected("bitwise_xor")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]
