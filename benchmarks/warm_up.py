"""Compiles and warms a step, in a process that shares its cores with others."""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

import gemops
from benchmarks.torch_device import time_on_device

# A back end compiles, waits for its kernels, sees sizes recur, and records CUDA
# graphs, each in a step of its own.
_STEPS = 6


def warm_up(step: Callable[[], object], device: str, steps: int = _STEPS) -> None:
    for _ in range(steps):
        time_on_device(step, device)
        gemops.wait_for_kernels()


@contextlib.contextmanager
def without_spinning() -> Iterator[None]:
    """Keeps OpenMP's waiting threads from spinning on cores that others need.

    OMP_WAIT_POLICY would do so for the whole process, and slow the timed steps.
    But while there are more OpenMP threads than CPUs, GNU's runtime sleeps at once
    and LLVM's yields. So a second thread starts a team of that size, which stays
    idle until that thread ends.
    """
    libraries = ctypes.CDLL(torch._C.__file__)
    do_nothing, team_size = libraries.getpid, len(os.sched_getaffinity(0)) + 1
    with ThreadPoolExecutor(1) as owner:
        owner.submit(libraries.GOMP_parallel, do_nothing, None, team_size, 0).result()
        yield
