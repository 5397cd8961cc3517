"""A recording of one call, which knows its arrays and so each value's sizes."""

import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

import _gemops_native as native
from gemops.arrays import _dry_run, _ops
from gemops.arrays._dry_run import Spec
from gemops.arrays._libraries import Library, library_of
from gemops.arrays._symbol import Path, Recording, Step, Symbol, symbols_in, text_of


@functools.lru_cache(256)
def compiled(text: str, input_count: int, output_count: int) -> native.Function:
    """The function `text`, which takes only arrays and returns a tuple."""
    inputs = [native.Parameter("an argument", native.Type.ARRAY, False)] * input_count
    return native.Function("fused", text, inputs, output_count, True, Symbol, [])


class ArrayRecording(Recording):
    """Its inputs are steps without arguments, so that one can join at any time."""

    follows_numpy = True

    def __init__(self, library: Library, stream: object, explains: bool) -> None:
        super().__init__(0)
        self.library = library
        self.stream = stream
        # The values that are in memory, by position.
        self.arrays: dict[int, Any] = {}
        # The positions of those arrays that nothing outside the recording holds.
        self.owned: set[int] = set()
        # The Symbols of the arguments, each at its first position.
        self.arguments: list[Symbol] = []
        # The parts of each argument that the function has written to, by its position.
        self.written: dict[int, set[Path]] = {}
        # The read-only arrays that NumPy has been given.
        self.lent: list[Any] = []
        # Whether the function has been given the elements of any value.
        self.has_read = False
        # What has run so far, if it explains.
        self.explanation: list[str] | None = [] if explains else None
        self._specs: dict[int, Spec] = {}
        self._has_ended = False

    def with_arrays(self) -> "ArrayRecording":
        if self._has_ended:
            raise ValueError("a value of a fused function was used after its call")
        return self

    def end(self) -> None:
        """Lets go of the arrays, which would otherwise wait for the collector."""
        self._has_ended = True
        self.arrays, self.lent = {}, []

    def add_input(self, array: Any) -> Symbol:
        spec = _dry_run.spec_of(array)
        symbol = self.add("input", ())
        self.arrays[symbol._position] = array
        self._specs[symbol._position] = spec
        return symbol

    def add_argument(self, array: Any) -> Symbol:
        symbol = self.add_input(array)
        symbol._argument = len(self.arguments)
        self.arguments.append(symbol)
        return symbol

    def adopt(self, array: Any) -> Symbol:
        """A Symbol for a new array that nothing else holds."""
        symbol = self.add_input(array)
        self.owned.add(symbol._position)
        return symbol

    def capture(self, array: Any) -> Symbol:
        _dry_run.spec_of(array)  # It raises for an array that we cannot take.
        # The function may write to the array before the steps that read it run.
        return self.adopt(self._run_op(_ops.copy, array))

    def spec(self, symbol: Symbol) -> Spec:
        position = symbol._position
        if position not in self._specs:
            text, inputs = self.extract([position], self._specs)
            specs = tuple(self._specs[each] for each in inputs)
            self._specs[position] = _dry_run.result_spec(text, specs)
        return self._specs[position]

    def extract(
        self, results: Sequence[int], known: Container[int]
    ) -> tuple[str, list[int]]:
        """The function that computes `results`, and those of `known` that it reads."""
        inputs, pending = set(), list(results)
        steps: dict[int, Step] = {}
        while pending:
            position = pending.pop()
            if position in known:
                inputs.add(position)
            elif position not in steps:
                steps[position] = step = self.steps[position]
                pending += [each._position for each in symbols_in(step.arguments)]
        ordered = sorted(inputs)
        return text_of(ordered, [steps[i] for i in sorted(steps)], results), ordered

    def evaluate(self, symbol: Symbol, reason: str) -> Any:
        """Runs the steps that `symbol` needs, and returns its array."""
        self.has_read = True
        position = symbol._position
        if position not in self.arrays:
            text, inputs = self.extract([position], self.arrays)
            arrays = [self.arrays[each] for each in inputs]
            if self.explanation is not None:
                self.explanation.append(_dry_run.explain(text, arrays))
                self.note(f"stores that result, since {reason}")
            function = compiled(text, len(arrays), 1)
            (self.arrays[position],) = self._run_op(function, *arrays)
        return self.arrays[position]

    def run_unfused(self, op: Callable[..., Any], *arguments: object) -> Any:
        """Runs one of our ops that is no step, and returns Symbols for its results."""
        reason = f"{op.__name__} is no step"
        values = [
            self.evaluate(each, reason) if isinstance(each, Symbol) else each
            for each in arguments
        ]
        self.note(f"unfused: {op.__name__}")
        result = self._run_op(op, *values)
        if isinstance(result, tuple):
            return tuple(map(self.adopt, result))
        return self.adopt(result)

    def note(self, line: str) -> None:
        if self.explanation is not None:
            self.explanation.append(line)

    def _run_op(self, op: Callable[..., Any], *arguments: Any) -> Any:
        # NumPy's arrays are on the CPU, where an op takes no stream.
        is_on_cpu = library_of(arguments[0].__class__).is_numpy
        return op(*arguments, stream=None if is_on_cpu else self.stream)
