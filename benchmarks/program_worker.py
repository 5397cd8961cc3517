"""What a contender's process does with its program, at the command's request."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch

import gemops
from benchmarks import gpu_usage, op_time
from benchmarks.contenders import Contender
from benchmarks.methods import warm_heap
from benchmarks.program_parts import Step, Wrap
from benchmarks.programs import FOOTPRINTS, PROGRAMS
from benchmarks.torch_device import time_on_device
from benchmarks.warm_up import warm_up, without_spinning

# Contenders whose steps take more than this do not all fit on a GPU.
_LARGE_GB = 2
# Emptying the allocator's cache makes gemops record its CUDA graphs again.
_STEPS_AFTER_EMPTYING = 3

Result = TypeVar("Result")


class _Prepared(NamedTuple):
    step: Step
    device: str
    is_large: bool


_prepared: _Prepared


def is_large(program: str, device: str) -> bool:
    """Whether its contenders must give their steps' memory back after each turn."""
    return device == "cuda" and FOOTPRINTS[program].eager_step > _LARGE_GB


def wrap_of(contender: Contender) -> Wrap:
    if contender.backend is None:
        return lambda model: model
    return functools.partial(
        torch.compile, backend=contender.backend, mode=contender.mode
    )


@without_spinning()
def prepare(program: str, contender: Contender, device: str) -> None:
    global _prepared
    warm_heap()
    if contender.on_gemops:
        gemops.enable()
    step = PROGRAMS[program](device, wrap_of(contender))
    torch.cuda.empty_cache()  # Models are built in float32.
    _prepared = _Prepared(step, device, is_large(program, device))
    warm_up(step, device)
    if _prepared.is_large:
        torch.cuda.empty_cache()


def time_steps(count: int, warms: bool) -> list[float]:
    """An untimed step first spares a short one the cost of taking turns."""
    step, device, _ = _prepared
    return _take_turn(
        lambda: [time_on_device(step, device) for _ in range(count)], warms
    )


def measure_gpu_usage() -> dict[str, Any]:
    def measure() -> dict[str, Any]:
        step = _prepared.step
        return gpu_usage.memory(step) | gpu_usage.kernel_time(step)

    return _take_turn(measure, warms=True)


def time_by_op() -> Counter[str]:
    """Call it last, since it profiles PyTorch's own kernels and so turns gemops off."""
    gemops.disable()
    return op_time.time_by_op(_prepared.step, _prepared.device)


def _take_turn(work: Callable[[], Result], warms: bool) -> Result:
    step, device, empties = _prepared
    warm_up(step, device, _STEPS_AFTER_EMPTYING if empties else int(warms))
    result = work()
    if empties:
        torch.cuda.empty_cache()
    return result
