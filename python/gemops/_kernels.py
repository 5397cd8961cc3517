"""The GPU kernels that fused graphs compile in the background."""

import ctypes
from typing import NamedTuple

from gemops import _core


class KernelCounts(NamedTuple):
    """What has become of the kernels that this process asked for.

    A process keeps at most 8,192, and any further ones count as failed. A graph
    whose kernel has failed runs op by op, with the same results.
    """

    compiled: int
    cached: int
    failed: int
    latest_failure: str


class _CKernelCounts(ctypes.Structure):
    _fields_ = (
        ("compiled", ctypes.c_int64),
        ("cached", ctypes.c_int64),
        ("failed", ctypes.c_int64),
        ("latest_failure", ctypes.c_char * 1024),
    )


def wait_for_kernels() -> KernelCounts:
    """Waits until the graphs that have run have their own GPU kernels.

    Until then they run interpreted, with the same results. Call it after a warm-up
    step, and run one more before timing or capturing a CUDA graph.
    """
    counts = _CKernelCounts()
    if _core.load().gemops_count_kernels(ctypes.byref(counts)) != 0:
        raise MemoryError
    failure = counts.latest_failure.decode(errors="replace")
    return KernelCounts(counts.compiled, counts.cached, counts.failed, failure)
