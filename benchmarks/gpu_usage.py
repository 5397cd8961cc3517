"""What one step takes of a GPU: its kernels' time, and its memory."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch.profiler import ProfilerActivity

# A replayed CUDA graph has no ops on the host, so a kernel's name must tell whether
# it is heavy: part of a matmul, a convolution or attention.
_HEAVY = re.compile(
    r"gemm|gemv|matvec|matmul|nvjet|cublas|cutlass|xmma|splitkreduce|^triton_tem"
    r"|cudnn|conv(?!er)|fprop|dgrad|wgrad|winograd"
    r"|flash|fmha|sdpa|attention",
    re.IGNORECASE,
)
# These only look heavy. Inductor names its kernels after neighbouring ops too, and
# cuDNN also changes layouts, normalizes and pools.
_LIGHT = re.compile(
    r"^triton_(?!tem)|nchwtonhwc|nhwctonchw|addpadding|tensortransform|converttensor"
    r"|batch_?norm|\bbn_|pooling",
    re.IGNORECASE,
)
_KERNELS_LISTED = 15
_NAME_CHARACTERS = 160


class Kernel(NamedTuple):
    """A kernel, a memset or a memcpy, with times in milliseconds."""

    name: str
    start: float
    end: float

    @property
    def is_heavy(self) -> bool:
        return bool(_HEAVY.search(self.name)) and not _LIGHT.search(self.name)


def start_profiler() -> None:
    """Does the slow set-up of a process's first profile. It slows later launches."""
    _profile(lambda: torch.zeros(1, device="cuda"))


def kernel_time(step: Callable[[], object]) -> dict[str, Any]:
    """Where a light kernel overlaps a heavy one, the time counts as heavy."""
    kernels = _profile(step)
    heavy = [each for each in kernels if each.is_heavy]
    return {
        "heavy_ms": _busy_time(heavy),
        "light_ms": _busy_time(kernels) - _busy_time(heavy),
        "kernels": len(kernels),
        "longest_heavy_ms": _longest(heavy),
        "longest_light_ms": _longest(each for each in kernels if not each.is_heavy),
    }


def memory(step: Callable[[], object]) -> dict[str, float]:
    """Returns the step's peak beyond what it keeps, and the size of graphs' pools.

    A replayed graph works in its pool without allocating, so the peak misses that.
    """
    torch.cuda.reset_peak_memory_stats()
    step()
    peak = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    pools = sum(
        segment["total_size"]
        for segment in torch.cuda.memory_snapshot()  # type: ignore[no-untyped-call]
        if any(segment["segment_pool_id"])
    )
    return {"peak_mb": peak / 1e6, "graph_pools_mb": pools / 1e6}


def _profile(step: Callable[[], object]) -> list[Kernel]:
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    return [
        Kernel(event.name, event.time_range.start / 1e3, event.time_range.end / 1e3)
        for event in profile.events() or []
        if event.device_type.name == "CUDA" and not event.is_user_annotation
    ]


def _busy_time(kernels: Iterable[Kernel]) -> float:
    """The union of their intervals, since dependent launches overlap."""
    total, reached = 0.0, float("-inf")
    for _, start, end in sorted(kernels, key=lambda each: each.start):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _longest(kernels: Iterable[Kernel]) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for name, start, end in kernels:
        totals[name[:_NAME_CHARACTERS]] += end - start  # type: ignore[assignment]
    return dict(totals.most_common(_KERNELS_LISTED))
