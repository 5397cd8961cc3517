"""Replaces the loops over parameters that torch.optim runs by default on the CPU.

An optimizer calls its loop after its hooks, its closure and its own checks, with lists
of the parameters, their gradients and each kind of state. So nothing else changes.
"""

import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gemops._torch import loader
from gemops._torch.optimizers.stand_in import Recording, Update

Loop = Callable[..., None]

# AdamW has Adam's loop.
_OPTIMIZERS = ("adam", "rmsprop", "sgd")
# One pass saves trips to memory, and nothing else. So it gains only if the parameters
# and their state outgrow the caches, and the update has this many ops. Halves gain
# nothing, since their conversions bound them.
_LEAST_ELEMENTS = 1 << 23
_LEAST_OPS = 4
_LEAST_ITEM_BYTES = 4


@functools.cache
def replace_loops() -> None:
    """The replacements stay, and call PyTorch's loops while gemops is disabled."""
    for optimizer in _OPTIMIZERS:
        module = importlib.import_module(f"torch.optim.{optimizer}")
        name = f"_single_tensor_{optimizer}"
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


def _is_ordinary_count(count: Any) -> bool:
    """Whether `count` is a 0-dim tensor that can be written."""
    return (
        _are_ordinary([count])
        and count.ndim == 0
        and (not count.is_inference() or torch.is_inference_mode_enabled())
    )


def _switches(options: dict[str, Any]) -> tuple[bool, ...]:
    """Which options are neither zero nor off. That decides the ops of an update."""
    return tuple(map(bool, options.values()))


class _FusedLoop:
    """Does the work of one of PyTorch's loops, with a fused call for each parameter."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        # The position of the list that counts each parameter's steps.
        names = list(inspect.signature(loop).parameters)
        self._counts_at = names.index("state_steps") if "state_steps" in names else None
        self._switches_with_few_ops: set[tuple[bool, ...]] = set()

    def suits(self, lists: Sequence[Any], options: dict[str, Any]) -> bool:
        parameters = lists[0] if lists else []
        return (
            isinstance(parameters, list)
            and loader.library().GemopsIsEnabled()
            and _are_ordinary(parameters)
            and sum(map(Tensor.numel, parameters)) >= _LEAST_ELEMENTS
            and parameters[0].is_cpu
            and parameters[0].itemsize >= _LEAST_ITEM_BYTES
            and not torch.is_grad_enabled()
            and all(
                each is None or _is_list_of(len(parameters), each) for each in lists
            )
            and all(isinstance(each, int | float | None) for each in options.values())
            and _switches(options) not in self._switches_with_few_ops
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
        """Updates the parameters in order, and stops at one that it must leave.

        Returns how many it has updated.
        """
        counts_at = self._counts_at
        used = [i for i, each in enumerate(lists) if each and i != counts_at]
        update_in_place = torch.ops.gemops.update_in_place.default

        def record(count: Tensor | None) -> tuple[Update, Tensor | None]:
            """Returns the update of a parameter that has taken `count` steps.

            With it comes the count after this step.
            """
            recording = Recording(len(used))
            after = None if count is None else count.clone()
            # None and empty lists stay. Stand-ins then fill all but the list of counts.
            arguments = [each and [after] for each in lists]
            for i, stand_in in zip(used, recording.stand_ins, strict=True):
                arguments[i] = [stand_in]
            self._loop(*arguments, **options)
            return recording.finish(), after

        by_count: dict[object, tuple[Update, Tensor | None]] = {}
        for done, tensors in enumerate(zip(*(lists[i] for i in used), strict=True)):
            try:
                count = None if counts_at is None else lists[counts_at][done]
                if counts_at is not None and not _is_ordinary_count(count):
                    return done
                key = None if count is None else (count.item(), count.dtype)
                if key not in by_count:
                    by_count[key] = record(count)
            except Exception:
                # Nothing was written. If the program is at fault, the loop will raise.
                return done
            update, after = by_count[key]
            if update.op_count < _LEAST_OPS:
                self._switches_with_few_ops.add(_switches(options))
                return done
            if not _are_ordinary(tensors) or not update_in_place(
                update.text, tensors, update.numbers, update.written
            ):
                return done
            if count is not None:
                count.copy_(after)
        return len(lists[0])
