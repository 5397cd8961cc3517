"""The streams that gemops keeps, and the bounds on them."""

import collections
import threading
import weakref

import _gemops_native as native
from gemops.arrays._libraries import Library

# How many of the callers' streams have state kept, besides those with a graph.
KEPT_STREAMS = 128
# How much unused memory the pool of a PrivateStream keeps.
KEPT_BYTES = 64 << 20


class CallersStreams:
    """gemops's state for each recent cudaStream_t: a page of flags, and no memory.

    None of it refers to the cudaStream_t between calls, so that may be destroyed.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        # By device, handle, and whether kernels run on it; the latest comes last.
        self._recent: dict[tuple[int, int, bool], native.Stream] = {}
        # A CUDA graph's kernels point to their stream's flags, and nothing says
        # when a graph is destroyed. So these stay.
        self._captured: dict[tuple[int, int, bool], native.Stream] = {}

    def to_launch_on(self, device: int, handle: int) -> tuple[native.Stream, bool]:
        """The stream for a call, and whether a CUDA graph is being captured on it."""
        key = (device, handle, True)
        with self._lock:
            stream = self._open(key)
            if stream.is_capturing():
                self._captured[key] = self._recent.pop(key, stream)
                return stream, True
        self.trim()
        return stream, False

    def to_watch(self, device: int, handle: int) -> native.Stream:
        """One to ask and to wait for, which reports no fault of an earlier call."""
        with self._lock:
            return self._open((device, handle, False))

    def trim(self) -> None:
        """Closes the least recently used. That waits, so a capture must not call it."""
        with self._lock:
            while len(self._recent) > KEPT_STREAMS:
                del self._recent[next(iter(self._recent))]

    def _open(self, key: tuple[int, int, bool]) -> native.Stream:
        if key in self._captured:
            return self._captured[key]
        stream = self._recent.pop(key, None) or native.Stream.around(*key[:2])
        self._recent[key] = stream
        return stream


class _Owner:
    """What a library holds for as long as it uses a result."""


class PrivateStream:
    """gemops's own stream and pool on one GPU, for calls that are waited for."""

    def __init__(self, device: int) -> None:
        self._device = device
        self._stream = native.Stream.private(device, KEPT_BYTES)
        self.handle = self._stream.handle
        # Calls take turns, so that each hears of its own bad indices.
        self._lock = threading.RLock()
        # A dropped result is only freed by the next call. Its library's queued work
        # may still read it, and freeing would end a graph capture under way.
        self._dropped = collections.deque[tuple[Library, native.Result]]()

    def run(self, call: native.PendingCall, library: Library) -> list[object]:
        """Runs `call` to its end, and returns its results as arrays of `library`."""
        with self._lock:
            self._free_dropped()
            try:
                results = call.launch(self._stream, None)
            finally:
                self._stream.synchronize()
        return [each and self._hand_over(each, library) for each in results]

    def _hand_over(self, result: native.Result, library: Library) -> object:
        owner = _Owner()
        on_drop = weakref.finalize(owner, self._dropped.append, (library, result))
        on_drop.atexit = False  # type: ignore[misc]
        return library.adopt(result, owner)

    def _free_dropped(self) -> None:
        dropped = [self._dropped.popleft() for _ in range(len(self._dropped))]
        for library in {library for library, _ in dropped}:
            library.finish_reading(self._device)
