"""Runs a function that is written for NumPy, by recording it on each call's arrays."""

import dataclasses
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from gemops.arrays import _dry_run, _guards, _ops
from gemops.arrays._array_recording import ArrayRecording, compiled
from gemops.arrays._fallback import for_the_caller, in_c_order, map_nested
from gemops.arrays._libraries import library_of
from gemops.arrays._symbol import Path, Symbol, is_array, symbols_in

# How many recordings a function keeps.
_KEPT_PLANS = 64
# A longer list, such as a history, would take too long to search in each call.
_MOST_SEARCHED = 32
# NumPy copies fewer elements than this sooner than our threads do.
_FEW_ELEMENTS = 1 << 15


@dataclasses.dataclass(frozen=True)
class _Output:
    """Stands for one of the results of a plan's steps."""

    index: int
    # Its dtype, if NumPy would return a scalar.
    scalar_dtype: str | None
    # Whether it is a NumPy array that must be in C's order.
    is_row_major: bool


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
    # For each argument that the function wrote to, the output with its new elements,
    # and the parts to copy from that. Other threads may be writing to the rest.
    writes: dict[int, tuple[int, set[Path]]]

    def run(self, arrays: Any, out: Any, stream: object) -> Any:
        """`arrays` has each stored array at its position."""
        outputs: Sequence[Any] = ()
        if self.output_count:
            function = compiled(self.text, len(self.inputs), self.output_count)
            inputs = [arrays[each] for each in self.inputs]
            outputs = function(*inputs, out=out, stream=stream)
        if out is not None:
            return out
        for position, (index, parts) in self.writes.items():
            for path in parts:
                _copy_part(outputs[index], arrays[position], path)

        def fill_in(value: object) -> object:
            if isinstance(value, _Output):
                output = outputs[value.index]
                if value.is_row_major:
                    output = in_c_order(output)
                dtype = value.scalar_dtype
                # The view makes a numpy.int64 of what would be a numpy.longlong.
                return output if dtype is None else output.view(dtype)[()]
            return arrays[value.position] if isinstance(value, _Stored) else value

        return map_nested(fill_in, self.returned)


class NumPyFunction:
    """Keeps a recording for later calls only if the function must repeat it."""

    def __init__(self, body: Callable[..., Any], outside: _guards.Outside) -> None:
        self._body = body
        self._outside = outside
        self._plans: dict[Hashable, _Plan] = {}

    def call(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], out: Any, stream: object
    ) -> Any:
        values = (*args, *kwargs.values())
        for symbol in symbols_in(values):
            return self._inline(symbol, args, kwargs, out, stream)
        arrays = [each for each in values if is_array(each)]
        self._outside = outside = self._outside.now()
        try:
            keys = map(_key_of_argument, values)
            key = (outside.key, out is None, *kwargs, *keys)
        except _guards.MayChangeError:
            key = None
        if (plan := self._plans.get(key)) is not None:
            _check_writes(plan, arrays)
            return plan.run(arrays, out, stream)

        recording = _recording_for(arrays, stream, explains=False)
        others = [*outside.mutables, *(each for each in values if not is_array(each))]
        shared = _shared_with(others, arrays)
        try:
            plan = self._record(recording, args, kwargs, out is not None)
            _check_shared(plan, arrays, shared)
            # A function that has read a value or made an array may do otherwise next.
            is_repeatable = (
                outside.key is not None
                and len(recording.arrays) == len(arrays)
                and not recording.has_read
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
        def stand_in(value: Any) -> Any:
            return recording.add_argument(value) if is_array(value) else value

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
                return for_the_caller(recording, value)
            if value._recording is not recording:
                raise ValueError("a value of one fuse() was used in another")
            if value._argument is not None and not has_out:
                return _Stored(value._argument)
            is_numpy = recording.library.is_numpy
            is_row_major = is_numpy and value._is_row_major
            if value._position in recording.owned and not (has_out or is_row_major):
                recording.owned.remove(value._position)
                return _Stored(value._position)
            dtype = value._dtype if is_numpy and value._is_scalar else None
            return _Output(output(value), dtype, is_row_major)

        returned = map_nested(placeholder, returned)
        writes = {
            i: (output(each), _outermost(recording.written[i]))
            for i, each in enumerate(recording.arguments)
            if each._position != i
        }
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


def _outermost(parts: set[Path]) -> set[Path]:
    """`parts` without those that are reached through another."""
    return {x for x in parts if parts.isdisjoint(x[:i] for i in range(len(x)))}


def _copy_part(source: Any, target: Any, path: Path) -> None:
    for view_of in path:
        source, target = view_of(source), view_of(target)
    if target.size < _FEW_ELEMENTS:
        target[...] = source
    else:
        _ops.copy(source, out=target)


def _held_by(value: Any) -> Iterable[Any]:
    """The items of a short list or dict, or else `value` itself."""
    if type(value) not in (list, tuple, dict) or len(value) > _MOST_SEARCHED:
        return [value]
    return list(value.values() if type(value) is dict else value)


def _shared_with(others: Iterable[Any], arguments: Sequence[Any]) -> dict[int, bytes]:
    """The elements of each NumPy argument that overlaps an array among `others`."""
    arrays = [
        each
        for other in others
        for each in _held_by(other)
        if library_of(each.__class__).is_plain_numpy
    ]
    return {
        i: each.tobytes()
        for i, each in enumerate(arguments)
        if library_of(each.__class__).is_numpy
        and any(sys.modules["numpy"].shares_memory(each, other) for other in arrays)
    }


def _check_shared(
    plan: _Plan, arguments: Sequence[Any], shared: dict[int, bytes]
) -> None:
    """Steps read and write arguments only at the end, so other names would lag."""
    for position, before in shared.items():
        if position in plan.writes or arguments[position].tobytes() != before:
            raise ValueError(
                "the function writes to an array that it has both as an argument and "
                "in another way, such as a global. Use only the argument"
            )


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
