"""The steps of recording a CUDA graph for which PyTorch has only a Python API.

The graph runner calls them as the custom ops `gemops::memory_limit` and
`gemops::record`; see adapter/capture.h.
"""

import ctypes
import functools
from typing import Any

import torch

from gemops._torch import loader

_Callback = ctypes.CFUNCTYPE(None)


@functools.cache
def register() -> torch.library.Library:
    """Defines the ops, which last as long as the result."""
    library = torch.library.Library("gemops", "FRAGMENT")  # type: ignore[no-untyped-call]
    ops: Any = library
    for name, signature, function in (
        ("memory_limit", "(int device) -> int", _memory_limit),
        ("record", "(int device) -> ()", _record),
    ):
        ops.define(name + signature)
        ops.impl(name, function, "CompositeExplicitAutograd")
    return library


def _memory_limit(device: int) -> int:
    """The bytes that PyTorch's allocator can have there; 0 if it cannot hold arenas."""
    if torch.cuda.get_allocator_backend() != "native":
        return 0
    free, total = torch.cuda.mem_get_info(device)
    allowed = int(total * torch.cuda.get_per_process_memory_fraction(device))
    return min(allowed, free + torch.cuda.memory_reserved(device))


@functools.cache
def _arena_allocator() -> Any:
    """Gives PyTorch's allocator its segments from the arena that is being recorded."""
    adapter = loader.library()
    functions = (adapter.GemopsAllocateSegment, adapter.GemopsFreeSegment)
    allocate, free = (
        ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions
    )
    return torch._C._cuda_customAllocator(allocate, free)


@functools.cache
def _workspace_pool(device: int) -> torch.cuda.MemPool:
    """Holds cuBLAS's workspaces for good.

    Recorded kernels use them, and Inductor has PyTorch free them all now and then.
    """
    with torch.cuda.device(device):
        pool = torch.cuda.MemPool()
    # Destroying it at exit would free memory that queued kernels may still use.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(pool))
    return pool


def _record(device: int) -> None:
    """Runs the capture that this thread has asked for, on the current stream."""
    adapter = loader.library()
    with torch.cuda.use_mem_pool(_workspace_pool(device), device):
        try:
            torch.cuda.current_blas_handle()  # type: ignore[no-untyped-call]
        except RuntimeError:  # There is no memory for it.
            return
        if not ctypes.CFUNCTYPE(ctypes.c_bool)(("GemopsAllocateWorkspace", adapter))():
            return

    pool = torch.cuda.MemPool(_arena_allocator())
    pool_id = pool.id
    # These run no bytecode, so Python switches to no other thread during them.
    route, stop_routing, release = (
        functools.partial(each, device, pool_id)
        for each in (
            torch._C._cuda_beginAllocateCurrentStreamToPool,
            torch._C._cuda_endAllocateToPool,
            torch._C._cuda_releasePool,
        )
    )
    # Routing takes a reference to the pool. The pool's destructor must not hold the
    # last one, since it would abort inside a program's own `use_mem_pool`.
    route()
    stop_routing()
    try:
        # Unlike the adapter's other functions, this one is called with the GIL held.
        with_the_gil = ctypes.PYFUNCTYPE(None, _Callback, _Callback, _Callback)
        capture = with_the_gil(("GemopsCapture", adapter))
        capture(*map(_Callback, (route, stop_routing, release)))
    finally:
        del pool
        release()
        adapter.GemopsEmptyPool(*map(ctypes.c_uint64, pool_id))
