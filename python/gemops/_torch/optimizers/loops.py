"""Replaces the loops over parameters that torch.optim runs by default.

An optimizer calls its loop after its hooks, its closure and its own checks, with lists
of the parameters, their gradients and each kind of state. So nothing else changes.
"""

import contextlib
import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemops import _nvrtc
from gemops._torch import loader
from gemops._torch.optimizers.stand_in import Recording, Update, for_stand_ins

Loop = Callable[..., None]


class _Least(NamedTuple):
    """What a parameter group needs for one pass to be the faster."""

    elements: int
    ops: int  # Of its update.
    item_bytes: int


# AdamW has Adam's loops.
_OPTIMIZERS = ("adam", "rmsprop", "sgd")
# One pass saves trips to memory, and nothing else. So a CPU gains only if the
# parameters and their state outgrow its caches, and not on halves, whose conversions
# bound it. A GPU's gain must outweigh the host's work to record the update.
_LEAST = {"cpu": _Least(1 << 23, 4, 4), "cuda": _Least(1 << 21, 2, 2)}
# Parameters that have taken different numbers of steps need a recording each.
_MOST_RECORDINGS = 16


@functools.cache
def replace_loops() -> None:
    """The replacements stay, and call PyTorch's loops while gemops is disabled."""
    for optimizer in _OPTIMIZERS:
        module = importlib.import_module(f"torch.optim.{optimizer}")
        for name in (f"_single_tensor_{optimizer}", f"_multi_tensor_{optimizer}"):
            loop = getattr(module, name, None)
            # Another library's replacement may do more than a recording would see.
            if inspect.isfunction(loop) and loop.__globals__ is vars(module):
                setattr(module, name, _replacement(loop))


def _replacement(loop: Loop) -> Loop:
    fused = _FusedLoop(loop)

    @functools.wraps(loop)
    def replacement(*lists: Any, **options: Any) -> None:
        if torch.compiler.is_compiling() or not fused.suits(lists, options):
            return loop(*lists, **options)
        return fused.run(lists, options)

    # TorchScript needs a loop's own source.
    replacement.__prepare_scriptable__ = lambda: loop  # type: ignore[attr-defined]
    return replacement


def _is_list_of(count: int, argument: object) -> bool:
    """A kind of state that the options do not need has an empty list."""
    return isinstance(argument, list) and len(argument) in (0, count)


def _are_ordinary(tensors: Sequence[object]) -> bool:
    """Whether all are tensors, whose ops no subclass or function mode intercepts."""
    return all(
        isinstance(each, Tensor) for each in tensors
    ) and not torch.overrides.has_torch_function(tensors)


def _count_ordinary(tensors: Sequence[object]) -> int:
    """How many come before the first that is not ordinary."""
    if _are_ordinary(tensors):
        return len(tensors)
    return next(i for i, each in enumerate(tensors) if not _are_ordinary([each]))


def _is_plain_count(count: Tensor) -> bool:
    """Whether a count of steps can be read without waiting, and written."""
    return (
        count.is_cpu
        and count.ndim == 0
        and (not count.is_inference() or torch.is_inference_mode_enabled())
    )


def _are_separate(counts: Sequence[Any]) -> bool:
    """A count that two parameters share goes up twice, so their order matters."""
    return _are_ordinary(counts) and len(set(map(Tensor.data_ptr, counts))) == len(
        counts
    )


def _switches(options: dict[str, Any]) -> tuple[bool, ...]:
    """Which options are neither zero nor off. That decides the ops of an update."""
    return tuple(map(bool, options.values()))


class _Step(NamedTuple):
    """What a parameter goes through, and its count of steps afterwards."""

    update: Update
    count: Tensor | None


class _FusedLoop:
    """Does the work of one of PyTorch's loops, with one pass over each parameter."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._recordable_loop = for_stand_ins(loop)
        # The position of the list that counts each parameter's steps.
        names = list(inspect.signature(loop).parameters)
        self._counts_at = names.index("state_steps") if "state_steps" in names else None
        self._op_counts: dict[tuple[bool, ...], int] = {}
        self._can_compile = True  # For a GPU.

    def suits(self, lists: Sequence[Any], options: dict[str, Any]) -> bool:
        parameters = lists[0] if lists else []
        if not (
            isinstance(parameters, list)
            and parameters
            and loader.library().GemopsIsEnabled()
            and _are_ordinary(parameters)
        ):
            return False
        least = _LEAST.get(parameters[0].device.type)
        return (
            least is not None
            and sum(map(Tensor.numel, parameters)) >= least.elements
            and parameters[0].itemsize >= least.item_bytes
            and not torch.is_grad_enabled()
            and all(
                each is None or _is_list_of(len(parameters), each) for each in lists
            )
            and all(isinstance(each, int | float | None) for each in options.values())
            and self._op_counts.get(_switches(options), least.ops) >= least.ops
            and (parameters[0].is_cpu or self._can_compile)
        )

    def run(self, lists: Sequence[Any], options: dict[str, Any]) -> None:
        done = self._update_leading(lists, options)
        if done == len(lists[0]):
            return
        # A list that is None or empty is passed as it is.
        rests = [each and each[done:] for each in lists]
        self._loop(*rests, **options)
        # SGD's first step puts its new state into a list.
        for whole, rest in zip(lists, rests, strict=True):
            if whole:
                whole[done:] = rest

    def _update_leading(self, lists: Sequence[Any], options: dict[str, Any]) -> int:
        """Updates the parameters that come before the first one that it must leave.

        Returns how many it has updated.
        """
        end = min(_count_ordinary(each) for each in lists if each)
        counts = [None] * end if self._counts_at is None else lists[self._counts_at]
        if self._counts_at is not None and not _are_separate(counts):
            return 0
        steps, step_of = self._record_steps(lists, options, counts[:end])
        if not steps:
            return 0
        text, _, written, op_count = steps[0].update
        self._op_counts[_switches(options)] = op_count
        if op_count < _LEAST[lists[0][0].device.type].ops:
            return 0
        if lists[0][0].is_cuda:
            _nvrtc.load()
        done: int = torch.ops.gemops.update_in_place.default(
            text,
            [lists[i][: len(step_of)] for i in self._tensor_lists(lists)],
            [step.update.numbers for step in steps],
            step_of,
            written,
        )
        if done < 0:
            self._can_compile = False
            return 0
        if done and self._counts_at is not None:
            after: list[Any] = [steps[i].count for i in step_of[:done]]
            torch._foreach_copy_(counts[:done], after)
        return done

    def _tensor_lists(self, lists: Sequence[Any]) -> list[int]:
        """The positions of the parameters, their gradients and their state."""
        return [i for i, each in enumerate(lists) if each and i != self._counts_at]

    def _record_steps(
        self, lists: Sequence[Any], options: dict[str, Any], counts: Sequence[Any]
    ) -> tuple[list[_Step], list[int]]:
        """Returns steps that differ only in their numbers, and each parameter's.

        It stops at the first parameter whose step cannot be one of them.
        """
        steps: list[_Step] = []
        step_of: list[int] = []
        by_count: dict[object, int] = {}
        # Nothing is written here. If the program is at fault, the loop will raise.
        with contextlib.suppress(Exception):
            for count in counts:
                key = None
                if count is not None:
                    if not _is_plain_count(count):
                        break
                    key = count.item(), count.dtype
                if key not in by_count:
                    if len(steps) == _MOST_RECORDINGS:
                        break
                    step = self._record(lists, options, count)
                    if steps and step.update.text != steps[0].update.text:
                        break
                    by_count[key] = len(steps)
                    steps.append(step)
                step_of.append(by_count[key])
        return steps, step_of

    def _record(
        self, lists: Sequence[Any], options: dict[str, Any], count: Tensor | None
    ) -> _Step:
        """Returns the step of a parameter that has taken `count` of them."""
        positions = self._tensor_lists(lists)
        recording = Recording(len(positions))
        after = None if count is None else count.clone()
        # None and empty lists stay. Stand-ins then fill all but the list of counts.
        arguments = [each and [after] for each in lists]
        for i, stand_in in zip(positions, recording.stand_ins, strict=True):
            arguments[i] = [stand_in]
        self._recordable_loop(*arguments, **options)
        return _Step(recording.finish(), after)
