"""Replaces the loops over parameters that torch.optim runs by default.

An optimizer calls its loop after its hooks, its closure and its own checks, with lists
of the parameters, their gradients and each kind of state. So nothing else changes.
"""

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
_LEAST = {"cpu": _Least(1 << 23, 4, 4), "cuda": _Least(1 << 24, 2, 2)}
# Each run of parameters that have taken the same number of steps needs a recording.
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
        issubclass(kind, Tensor) for kind in set(map(type, tensors))
    ) and not torch.overrides.has_torch_function(tensors)


def _switches(options: dict[str, Any]) -> tuple[bool, ...]:
    """Which options are neither zero nor off. That decides the ops of an update."""
    return tuple(map(bool, options.values()))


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
        done, rests = 0, lists
        for _ in range(_MOST_RECORDINGS):
            if not (more := self._update_leading(rests, options)):
                break
            if (done := done + more) == len(lists[0]):
                return
            # A list that is None or empty is passed as it is.
            rests = [each and each[done:] for each in lists]
        self._loop(*rests, **options)
        # SGD's first step puts its new state into a list.
        for whole, rest in zip(lists, rests, strict=True):
            if whole:
                whole[done:] = rest

    def _update_leading(self, lists: Sequence[Any], options: dict[str, Any]) -> int:
        """Updates the first parameters, as far as they take the same step.

        Returns how many it has updated.
        """
        counts = [] if self._counts_at is None else lists[self._counts_at]
        used = [i for i, each in enumerate(lists) if each and i != self._counts_at]
        if not all(_are_ordinary(each) for each in lists if each):
            return 0
        first = lists[0][0]
        if first.device.type not in _LEAST:
            return 0
        try:
            update, next_count = self._record(lists, options, used, counts[:1])
            self._op_counts[_switches(options)] = update.op_count
        except Exception:
            # Nothing was written. If the program is at fault, the loop will raise.
            return 0
        if update.op_count < _LEAST[first.device.type].ops:
            return 0
        if first.is_cuda:
            _nvrtc.load()
        done: int = torch.ops.gemops.update_in_place.op(
            update.text,
            [lists[i] for i in used],
            update.numbers,
            update.written,
            counts,
            next_count,
        )
        self._can_compile &= done >= 0
        return max(done, 0)

    def _record(
        self,
        lists: Sequence[Any],
        options: dict[str, Any],
        used: Sequence[int],
        counts: Sequence[Tensor],
    ) -> tuple[Update, Tensor | None]:
        """Returns a parameter's update, and its count of steps afterwards.

        `used` has the positions of the lists of tensors. `counts` has the count
        before, if the optimizer keeps one.
        """
        if not all(count.is_cpu for count in counts):
            raise ValueError("reading the count would wait for the GPU")
        recording = Recording(len(used))
        after = [count.clone() for count in counts]
        arguments = list(lists)
        if self._counts_at is not None:
            arguments[self._counts_at] = after
        for i, stand_in in zip(used, recording.stand_ins, strict=True):
            arguments[i] = [stand_in]
        self._recordable_loop(*arguments, **options)
        return recording.finish(), next(iter(after), None)
