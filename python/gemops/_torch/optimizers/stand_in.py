"""Records what an optimizer does to one parameter and its state.

PyTorch's own code runs on stand-ins for those tensors, so the ops, their order and
their numbers are those of whichever PyTorch is installed.
"""

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

# The tensor methods that a stand-in has, each also in place. gemops's op of that name
# takes the same arguments, with `alpha` or `value` as the last.
_METHODS = ("add", "addcdiv", "addcmul", "div", "lerp", "maximum", "mul", "neg", "sqrt")
_FACTORS = {"add": "alpha", "addcdiv": "value", "addcmul": "value"}


class Update(NamedTuple):
    """A fused function whose results replace some of its inputs."""

    # As docs/c-api.md has it. The inputs are the tensors, and then the numbers.
    text: str
    numbers: list[float]
    # For each result, the position of the tensor that it replaces.
    written: list[int]
    op_count: int


class _Value(NamedTuple):
    kind: str  # "tensor", "number" or "op".
    position: int


class Recording:
    """The ops that `stand_ins` have gone through."""

    def __init__(self, tensor_count: int) -> None:
        self.stand_ins = [
            StandIn(self, _Value("tensor", i)) for i in range(tensor_count)
        ]
        self._numbers: list[float] = []
        self._ops: list[tuple[str, tuple[_Value, ...]]] = []

    def add_op(self, op: str, operands: Sequence[object]) -> _Value:
        self._ops.append((op, tuple(map(self._value_of, operands))))
        return _Value("op", len(self._ops) - 1)

    def finish(self) -> Update:
        values = [each.value for each in self.stand_ins]
        written = [i for i, value in enumerate(values) if value.kind == "op"]
        ops = (*self._ops, ("list", tuple(values[i] for i in written)))
        text = _text(len(values), len(self._numbers), ops)
        return Update(text, self._numbers, written, len(self._ops))

    def _value_of(self, operand: object) -> _Value:
        if isinstance(operand, StandIn):
            return operand.value
        if not isinstance(operand, (int, float)) or isinstance(operand, bool):
            raise TypeError(f"a {type(operand).__name__} cannot be recorded")
        if isinstance(operand, int) and operand.bit_length() > 63:
            raise OverflowError(f"{operand} does not fit int64")
        self._numbers.append(operand)
        return _Value("number", len(self._numbers) - 1)


@functools.cache
def _text(
    tensor_count: int,
    number_count: int,
    ops: tuple[tuple[str, tuple[_Value, ...]], ...],
) -> str:
    starts = {"tensor": 0, "number": tensor_count, "op": tensor_count + number_count}
    lines = (
        " ".join([op, *(f"%{starts[kind] + i}" for kind, i in operands)])
        for op, operands in ops
    )
    return "\n".join([str(starts["op"]), *lines])


class StandIn:
    """A dense tensor of floats. Any use that cannot be recorded raises."""

    device = torch.device("cpu")

    def __init__(self, recording: Recording, value: _Value) -> None:
        self._recording = recording
        self.value = value

    def apply(self, op: str, *others: object, **factor: object) -> "StandIn":
        last = [factor.pop(_FACTORS[op], 1)] if op in _FACTORS else []
        if factor:
            raise TypeError(f"{op} cannot be recorded with {', '.join(factor)}")
        value = self._recording.add_op(op, [self, *others, *last])
        return StandIn(self._recording, value)

    def assign(self, source: "StandIn") -> "StandIn":
        self.value = source.value
        return self

    def __getattr__(self, name: str) -> Callable[..., "StandIn"]:
        op = name.removesuffix("_")
        if op not in _METHODS:
            raise AttributeError(name)
        if op == name:
            return functools.partial(self.apply, op)
        return lambda *others, **factor: self.assign(self.apply(op, *others, **factor))

    def __neg__(self) -> "StandIn":
        return self.apply("neg")

    def __truediv__(self, other: object) -> "StandIn":
        return self.apply("div", other)

    def __bool__(self) -> bool:
        raise TypeError("a branch on a tensor cannot be recorded")

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        classes: object,
        args: Sequence[Any],
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        if function is torch.is_complex:
            return False
        if function is torch.maximum and kwargs:
            return kwargs["out"].assign(args[0].maximum(args[1]))
        return NotImplemented


class _Torch:
    """Stands in for `torch`, whose own way to a stand-in costs a step too much time."""

    def __getattr__(self, name: str) -> Any:
        found = getattr(torch, name)
        if name.startswith("_foreach_"):
            found = functools.partial(_call_on_elements, name.removeprefix("_foreach_"))
        setattr(self, name, found)
        return found


def _call_on_elements(method: str, *args: Any, **factor: Any) -> list[Any]:
    """Calls a `_foreach_` op's method, given lists that have one element each."""
    first, *others = [each[0] if isinstance(each, list) else each for each in args]
    if method.startswith("addc") and len(others) == 3:
        factor["value"] = others.pop()
    return [getattr(first, method)(*others, **factor)]


class _OneGroup:
    """Stands in for `Optimizer`, in a loop that groups tensors by device and dtype."""

    @staticmethod
    def _group_tensors_by_device_and_dtype(
        lists: list[list[Any]], with_indices: bool = False
    ) -> dict[None, tuple[list[list[Any]], list[int]]]:
        return {None: (lists, [0])}


def for_stand_ins(loop: Any) -> Callable[..., None]:
    """Returns a copy of one of PyTorch's loops that takes a stand-in in each list."""
    names = loop.__globals__ | {"Optimizer": _OneGroup, "torch": _Torch()}
    copy = types.FunctionType(loop.__code__, names, argdefs=loop.__defaults__)
    copy.__kwdefaults__ = loop.__kwdefaults__
    return copy
