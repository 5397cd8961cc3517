"""Runs a function that is written for NumPy, by recording it on each call's arrays."""

import dataclasses
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from gemops.arrays import _dry_run, _guards, _ops
from gemops.arrays._array_recording import ArrayRecording, compiled
from gemops.arrays._fallback import map_nested
from gemops.arrays._libraries import library_of
from gemops.arrays._symbol import Symbol, is_array, symbols_in

# How many recordings a function keeps.
_KEPT_PLANS = 64


@dataclasses.dataclass(frozen=True)
class _Output:
    """Stands for one of the results of a plan's steps."""

    index: int
    # Its dtype, if NumPy would return a scalar.
    scalar_dtype: str | None


@dataclasses.dataclass(frozen=True)
class _Stored:
    """Stands for an array that is in memory, such as an argument."""

    position: int


@dataclasses.dataclass(frozen=True)
class _Plan:
    """What is left of a call once its function has returned."""

    text: str
    # The positions of the arrays that the steps read. The arguments come first.
    inputs: list[int]
    output_count: int
    # The function's return value, with an _Output or a _Stored for each Symbol.
    returned: Any
    # For each argument that the function wrote to, the output with its new elements.
    writes: dict[int, int]

    def run(self, arrays: Any, out: Any, stream: object) -> Any:
        """`arrays` has each stored array at its position."""
        outputs: Sequence[Any] = ()
        if self.output_count:
            function = compiled(self.text, len(self.inputs), self.output_count)
            inputs = [arrays[each] for each in self.inputs]
            outputs = function(*inputs, out=out, stream=stream)
        if out is not None:
            return out
        for position, index in self.writes.items():
            _ops.copy(outputs[index], out=arrays[position], stream=stream)

        def fill_in(value: object) -> object:
            if isinstance(value, _Output):
                output = outputs[value.index]
                dtype = value.scalar_dtype
                # The view makes a numpy.int64 of what would be a numpy.longlong.
                return output if dtype is None else output.view(dtype)[()]
            return arrays[value.position] if isinstance(value, _Stored) else value

        return map_nested(fill_in, self.returned)


class NumPyFunction:
    """Keeps a recording for later calls only if the function must repeat it."""

    def __init__(
        self, body: Callable[..., Any], outer_key: Callable[[], Hashable]
    ) -> None:
        self._body = body
        self._outer_key = outer_key
        self._plans: dict[Hashable, _Plan] = {}

    def call(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], out: Any, stream: object
    ) -> Any:
        values = (*args, *kwargs.values())
        for symbol in symbols_in(values):
            return self._inline(symbol, args, kwargs, out, stream)
        arrays = [each for each in values if is_array(each)]
        try:
            keys = map(_key_of_argument, values)
            key = (self._outer_key(), out is None, *kwargs, *keys)
        except _guards.MayChangeError:
            key = None
        if (plan := self._plans.get(key)) is not None:
            _check_writes(plan, arrays)
            return plan.run(arrays, out, stream)

        recording = _recording_for(arrays, stream, explains=False)
        try:
            plan = self._record(recording, args, kwargs, out is not None)
            # A function that has read a value or made an array may do otherwise next.
            is_repeatable = (
                len(recording.arrays) == len(arrays) and not recording.has_read
            )
            if key is not None and is_repeatable and _has_only_constants(plan):
                if len(self._plans) >= _KEPT_PLANS:
                    self._plans = {}
                self._plans[key] = plan
            _check_writes(plan, arrays)
            return plan.run(recording.arrays, out, stream)
        finally:
            recording.end()

    def explain(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        arrays = [each for each in (*args, *kwargs.values()) if is_array(each)]
        recording = _recording_for(arrays, None, explains=True)
        try:
            plan = self._record(recording, args, kwargs, False)
            if plan.output_count:
                inputs = [recording.arrays[each] for each in plan.inputs]
                recording.note(_dry_run.explain(plan.text, inputs))
            for position in plan.writes:
                recording.note(f"copies a result into array argument {position}")
            return "\n".join(recording.explanation or ())
        finally:
            recording.end()

    def _inline(
        self,
        symbol: Symbol,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        out: object,
        stream: object,
    ) -> Any:
        """A call from inside another fused function, whose steps these join."""
        if out is not None or stream is not None:
            raise TypeError("inside fuse(), a function takes no out or stream")
        symbol._recording.with_arrays()
        return self._body(*args, **kwargs)

    def _record(
        self,
        recording: ArrayRecording,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        has_out: bool,
    ) -> _Plan:
        arguments: list[Symbol] = []

        def stand_in(value: Any) -> Any:
            if not is_array(value):
                return value
            arguments.append(recording.add_input(value))
            arguments[-1]._is_argument = True
            return arguments[-1]

        args = list(map(stand_in, args))
        kwargs = {name: stand_in(each) for name, each in kwargs.items()}
        returned = self._body(*args, **kwargs)
        outputs: list[Symbol] = []

        def output(symbol: Symbol) -> int:
            outputs.append(symbol)
            return len(outputs) - 1

        def placeholder(value: Any) -> Any:
            if not isinstance(value, Symbol):
                if has_out:
                    raise TypeError(
                        f"out cannot take a result of {type(value).__name__}"
                    )
                return value
            if value._recording is not recording:
                raise ValueError("a value of one fuse() was used in another")
            if value._is_argument and not has_out:
                return _Stored(next(i for i, x in enumerate(arguments) if x is value))
            if value._position in recording.owned and not has_out:
                recording.owned.remove(value._position)
                return _Stored(value._position)
            is_scalar = recording.library.is_numpy and value._is_scalar
            return _Output(output(value), value._dtype if is_scalar else None)

        returned = map_nested(placeholder, returned)
        writes = {i: output(x) for i, x in enumerate(arguments) if x._position != i}
        if writes and has_out:
            raise TypeError("a function that writes to an argument takes no out")
        positions = [each._position for each in outputs]
        text, inputs = recording.extract(positions, recording.arrays)
        return _Plan(text, inputs, len(outputs), returned, writes)


def _recording_for(
    arrays: Sequence[Any], stream: object, explains: bool
) -> ArrayRecording:
    libraries = [library_of(each.__class__) for each in arrays]
    first = min(libraries, key=lambda each: each.gives_way, default=library_of(object))
    return ArrayRecording(first, stream, explains)


def _key_of_argument(value: Any) -> Hashable:
    if library_of(value.__class__).is_plain_numpy:
        return value.shape, value.dtype
    if is_array(value):
        return value.__class__, _dry_run.spec_of(value)
    return _guards.key_of(value)


def _has_only_constants(plan: _Plan) -> bool:
    """Whether the plan returns no object that two calls must not share."""
    try:
        map_nested(
            lambda each: isinstance(each, _Output | _Stored) or _guards.key_of(each),
            plan.returned,
        )
    except _guards.MayChangeError:
        return False
    return True


def _check_writes(plan: _Plan, arguments: Sequence[Any]) -> None:
    """The steps read every argument before any is written, so none may overlap."""
    for position in plan.writes:
        if not all(library_of(each.__class__).is_numpy for each in arguments):
            raise TypeError(
                "a fused function can write to an argument only if its arrays are "
                "NumPy's. Write to a copy() and return that"
            )
        written, shares = arguments[position], sys.modules["numpy"].shares_memory
        if not written.flags.writeable:
            raise ValueError("the function writes to an argument that is read-only")
        if any(shares(written, x) for i, x in enumerate(arguments) if i != position):
            raise ValueError("the function writes to an argument that overlaps another")
