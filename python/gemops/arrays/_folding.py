"""Runs a fused function's steps on numbers alone in Python, and the rest fused.

Which arguments are numbers is only known at each call. So a recording is split
anew for each pattern of numbers and arrays that it meets.
"""

import dataclasses
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import _gemops_native as native
from gemops import _core
from gemops.arrays import _dry_run, _numbers, _ops
from gemops.arrays._symbol import Recording, Step, Symbol, map_leaves, symbols_in

# How many of its splits a fused function keeps.
_KEPT_SPLITS = 64

_OPS_ON_NUMBERS: dict[str, Callable[..., object]] = {
    op["name"]: getattr(_ops, op["name"])
    for op in _core.table()["ops"]
    if _numbers.takes_only_numbers(op)
}


@dataclasses.dataclass(frozen=True)
class _Split:
    """Its positions count the whole recording's inputs and then its steps."""

    number_steps: list[Step]
    number_positions: set[int]
    # The other steps. None if every result is a number.
    function: native.Function | None
    text: str
    # The position of each of its inputs, and whether to pass a 0-dim array for it.
    inputs: list[tuple[int, bool]]

    def arguments(self, values: dict[int, Any]) -> list[Any]:
        """Those for `function`."""
        return [
            _numbers.as_array(values[position]) if as_array else values[position]
            for position, as_array in self.inputs
        ]


class Folding:
    def __init__(
        self,
        name: str,
        recording: Recording,
        results: Sequence[Symbol],
        returns_tuple: bool,
    ) -> None:
        self._name = name
        self._recording = recording
        self._results = tuple(results)
        self._returns_tuple = returns_tuple
        self._split = functools.lru_cache(_KEPT_SPLITS)(self._make_split)

    def whole_function(self, names: Sequence[str]) -> native.Function:
        """All the steps. It calls `_on_numbers` if any would get only numbers."""
        # Any run of such steps starts with one that reads nothing but inputs.
        readers = [[each] for each in self._results]
        for step in self._recording.steps:
            if _evaluator(step) is not None:
                readers.append(list(symbols_in(step.arguments)))
            elif first := _array_argument(step):
                readers.append(first)
        positions = {tuple(each._position for each in read) for read in readers}
        starts = [each for each in positions if max(each) < len(names)]
        return self._function(
            self._recording, self._results, names, self._returns_tuple, starts
        )

    def run(self, out: Any, stream: object, *arguments: object) -> object:
        """A call in which some step or result has only numbers."""
        split, values = self._fold(arguments)
        positions = [each._position for each in self._results]
        outs = _outputs(out, len(positions))
        is_fused = [each not in split.number_positions for each in positions]
        results: list[Any] = [values.get(each) for each in positions]
        if split.function is not None:
            inputs = split.arguments(values)
            slots = [i for i, each in enumerate(is_fused) if each]
            fused_outs = outs and [outs[i] for i in slots]
            arrays = split.function(*inputs, out=fused_outs, stream=stream)
            for i, array in zip(slots, arrays, strict=True):
                results[i] = array
        if outs is None:
            if _are_for_numpy(arguments):
                results = list(map(sys.modules["numpy"].asarray, results))
            return tuple(results) if self._returns_tuple else results[0]
        for result, target, is_written in zip(results, outs, is_fused, strict=True):
            if not is_written:
                # A product with True is the number itself, of whichever kind.
                _ops.mul(result, True, out=target, stream=stream)
        return out

    def explain(self, arguments: Sequence[object]) -> str:
        """A line for each pass over memory that a call would make."""
        split, values = self._fold(arguments)
        return split.text and _dry_run.explain(split.text, split.arguments(values))

    def _fold(self, arguments: Sequence[object]) -> tuple[_Split, dict[int, Any]]:
        """Runs the steps on numbers. Returns each value so far, by its position."""
        values: dict[int, Any] = dict(enumerate(_normalized(arguments)))
        split = self._split(tuple(map(_is_number, values.values())))
        for step in split.number_steps:
            values[step.position] = _evaluate(step, values)
        return split, values

    def _make_split(self, is_number: tuple[bool, ...]) -> _Split:
        numbers = {i for i, each in enumerate(is_number) if each}
        number_steps, array_steps = [], []
        for step in self._recording.steps:
            read = {each._position for each in symbols_in(step.arguments)}
            if _evaluator(step) is not None and read <= numbers:
                numbers.add(step.position)
                number_steps.append(step)
            else:
                array_steps.append(step)
        results = [each for each in self._results if each._position not in numbers]
        if not results:
            return _Split(number_steps, numbers, None, "", [])

        arrays = [(i, False) for i, each in enumerate(is_number) if not each]
        inputs = list(dict.fromkeys(arrays + _numbers_read(array_steps, numbers)))
        rest = Recording(len(inputs))
        renamed = dict(zip(inputs, rest.inputs, strict=True))

        def rename(value: object, as_array: bool = False) -> Any:
            if isinstance(value, Symbol):
                return renamed[value._position, as_array]
            return value

        for step in array_steps:
            if _wants_array(step, numbers):
                first, *others = step.arguments
                arguments = (rename(first, True), *map_leaves(rename, others))
            else:
                arguments = map_leaves(rename, step.arguments)
            renamed[step.position, False] = rest.add(step.op, arguments)
        names = [f"argument {position}" for position, _ in inputs]
        outputs = map_leaves(rename, results)
        function = self._function(rest, outputs, names, True, [])
        return _Split(number_steps, numbers, function, rest.text(outputs), inputs)

    def _function(
        self,
        recording: Recording,
        results: Sequence[Symbol],
        names: Sequence[str],
        returns_tuple: bool,
        starts: Sequence[Sequence[int]],
    ) -> native.Function:
        parameters = [native.Parameter(n, native.Type.OPERAND, False) for n in names]
        text = recording.text(results)
        return native.Function(
            self._name, text, parameters, len(results), returns_tuple, Symbol, starts
        )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _are_for_numpy(arguments: Sequence[object]) -> bool:
    """Whether all are numbers, with a NumPy scalar among them."""
    return all(_is_number(_numbers.plain(each)) for each in arguments) and any(
        map(_numbers.is_numpy_scalar, arguments)
    )


def _normalized(arguments: Sequence[object]) -> list[object]:
    """NumPy's scalars are numbers, unless a float of theirs decides the dtype."""
    plain = [_numbers.plain(each) for each in arguments]
    scalars = filter(_numbers.is_numpy_scalar, arguments)
    if not all(map(_is_number, plain)) or not any(
        isinstance(_numbers.plain(each), float) for each in scalars
    ):
        return plain
    return [
        _numbers.as_array(each) if _numbers.is_numpy_scalar(each) else each
        for each in arguments
    ]


def _outputs(out: Any, count: int) -> list[Any] | None:
    if out is None:
        return None
    outs = list(out) if isinstance(out, list | tuple) else [out]
    if len(outs) != count:
        raise ValueError(f"the function has {count} output(s), not {len(outs)}")
    return outs


def _evaluator(step: Step) -> Callable[..., object] | None:
    """What computes `step` from numbers alone, if anything does."""
    return step.operator or _OPS_ON_NUMBERS.get(step.op)


def _evaluate(step: Step, values: dict[int, object]) -> object:
    evaluator = _evaluator(step)
    assert evaluator is not None
    return evaluator(
        *map_leaves(
            lambda each: values[each._position] if isinstance(each, Symbol) else each,
            step.arguments,
        )
    )


def _array_argument(step: Step) -> list[Symbol]:
    """The first argument of a step such as `cast` or `sum`, which takes no number."""
    if _evaluator(step) is not None or step.op == "fill":
        return []
    return [each for each in step.arguments[:1] if isinstance(each, Symbol)]


def _wants_array(step: Step, numbers: set[int]) -> bool:
    """Whether `step` would get one of `numbers` where it needs an array."""
    return any(each._position in numbers for each in _array_argument(step))


def _numbers_read(steps: Sequence[Step], numbers: set[int]) -> list[tuple[int, bool]]:
    """Those of `numbers` that `steps` read, each with whether it must be an array."""
    return [
        (symbol._position, i == 0 and _wants_array(step, numbers))
        for step in steps
        for i, symbol in enumerate(symbols_in(step.arguments))
        if symbol._position in numbers
    ]
