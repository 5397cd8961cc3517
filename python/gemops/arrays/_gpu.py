"""Runs a call on a GPU, in order with the work of its arrays' libraries."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import _gemops_native as native
from gemops.arrays._libraries import Library
from gemops.arrays._runtimes import LEGACY_STREAM, Runtime, handle_of
from gemops.arrays._streams import CallersStreams, PrivateStream

# Each of a call's arrays that is on a GPU, after its library.
_Arrays = Sequence[tuple[Library, Any]]

_streams = CallersStreams()
_private_stream = functools.cache(PrivateStream)
# Scratch that a captured graph writes to, which its allocator would hand out again.
_graph_scratch: list[object] = []


def run(
    call: native.PendingCall,
    library: Library,
    device: int,
    stream: object,
    arrays: _Arrays,
) -> list[object]:
    """Returns the call's new results, as arrays of `library`.

    `stream` is the caller's `stream=`.
    """
    handle = None if stream is None else handle_of(stream)
    if library.runtime is None:
        return _run_and_wait(call, library, device, handle or 0, arrays)
    return _queue(call, library.runtime, device, handle, arrays)


def _run_and_wait(
    call: native.PendingCall,
    library: Library,
    device: int,
    handle: int,
    arrays: _Arrays,
) -> list[object]:
    """For a library whose streams are hidden, so only a wait can keep it in order."""
    runtimes = {each.runtime for each, _ in arrays if each.runtime is not None}
    handles = {handle, *(each.current_stream(device) for each in runtimes)}
    earlier = [_streams.to_watch(device, each) for each in handles]
    if any(each.is_capturing() for each in earlier):
        raise RuntimeError(
            "a CUDA graph can only capture calls whose first array on a GPU is "
            "PyTorch's or CuPy's"
        )
    for each in earlier:
        each.synchronize()
    _streams.trim()
    private = _private_stream(device)
    _follow_producers(private.handle, _without_runtime(arrays))
    return private.run(call, library)


def _queue(
    call: native.PendingCall,
    runtime: Runtime,
    device: int,
    given: int | None,
    arrays: _Arrays,
) -> list[object]:
    """Queues the call between the earlier and the later work of current streams."""
    current = runtime.current_stream(device)
    handle = current if given is None else given
    others = _other_streams(runtime, device, current, handle, arrays)
    for other in others:
        runtime.order(device, other, handle)
    # A stream that waits for a captured one joins its capture, so this comes after.
    stream, is_captured = _streams.to_launch_on(device, handle)
    # Nothing runs during a capture, so there is nothing to wait for.
    hidden = [] if is_captured else _without_runtime(arrays)
    _follow_producers(handle, hidden)

    is_current = handle == current
    try:
        with contextlib.nullcontext() if is_current else runtime.using(device, handle):
            results = _launch(call, runtime, device, stream, is_captured)
    finally:  # A call that fails may have queued some of its kernels.
        for other in others:
            runtime.order(device, handle, other)
        if hidden:
            _streams.to_watch(device, handle).synchronize()
    if current in others:
        for each in results:
            if each is not None:
                runtime.record_stream(device, each, current)
    return results


def _other_streams(
    runtime: Runtime, device: int, current: int, handle: int, arrays: _Arrays
) -> set[int]:
    """The libraries' current streams with which `handle` must keep in order."""
    runtimes = {each.runtime for each, _ in arrays} - {runtime}
    others = {current, *(each.current_stream(device) for each in runtimes if each)}
    others.discard(handle)
    if others and _streams.to_watch(device, handle).is_capturing():
        # A graph cannot depend on work outside it, as the default stream's always is.
        return {h for h in others if h and _streams.to_watch(device, h).is_capturing()}
    return others


def _without_runtime(arrays: _Arrays) -> list[Any]:
    return [array for library, array in arrays if library.runtime is None]


def _follow_producers(handle: int, arrays: Sequence[Any]) -> None:
    """DLPack's handshake: each array's producer makes the stream wait for it."""
    for array in arrays:
        try:
            array.__dlpack__(stream=handle or LEGACY_STREAM)
        except BufferError:  # A read-only array needs DLPack 1.0.
            array.__dlpack__(stream=handle or LEGACY_STREAM, max_version=(1, 0))


def _launch(
    call: native.PendingCall,
    runtime: Runtime,
    device: int,
    stream: native.Stream,
    is_captured: bool,
) -> list[object]:
    """Queues the call with memory from `runtime`, and returns its results."""
    keeps_scratch = is_captured and not runtime.reserves_graph_memory
    blocks: dict[int, object] = {}

    def allocate(size: int) -> tuple[int, object]:
        address, block = runtime.allocate(device, size)
        if keeps_scratch:
            blocks[id(block)] = block
        return address, block

    results = call.launch(stream, allocate)
    if keeps_scratch:
        own = {id(each.block) for each in results if each is not None}
        _graph_scratch.extend(blocks[each] for each in blocks.keys() - own)
    return [each and runtime.wrap(device, each) for each in results]
