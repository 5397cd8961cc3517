"""The CUDA streams and allocators of the libraries that have a current stream.

A device is a GPU's index. A handle is a cudaStream_t as an int, with 0 for CUDA's
default stream.
"""

import contextlib
import importlib
import types
from collections.abc import Iterator
from typing import Any, Protocol

import _gemops_native as native

# cudaStreamLegacy: the default stream's other handle, and the one that DLPack uses.
LEGACY_STREAM = 1


def handle_of(stream: Any) -> int:
    """The handle of a stream of PyTorch or CuPy, or of an int."""
    for name in ("cuda_stream", "ptr"):
        stream = getattr(stream, name, stream)
    if not isinstance(stream, int):
        raise TypeError(f"stream must be PyTorch's, CuPy's or a handle, not {stream!r}")
    return 0 if stream == LEGACY_STREAM else stream


class Runtime(Protocol):
    # Whether its allocator sets aside the memory that a captured graph uses.
    reserves_graph_memory: bool

    def current_stream(self, device: int) -> int:
        """The handle of the stream that the library's own ops would use."""

    def order(self, device: int, first: int, then: int) -> None:
        """Makes stream `then` wait for the work queued so far on stream `first`."""

    def using(self, device: int, handle: int) -> contextlib.AbstractContextManager[Any]:
        """Makes that stream the current one."""

    def allocate(self, device: int, size: int) -> tuple[int, object]:
        """`size` bytes for the current stream: their address, and their owner."""

    def wrap(self, device: int, result: native.Result) -> object:
        """An array on the block of `result`, which `allocate` gave."""

    def record_stream(self, device: int, array: Any, handle: int) -> None:
        """Tells the allocator, if it can be told, that a second stream uses `array`."""


def _strides(result: native.Result) -> list[int]:
    # Only a dim of size 1 can have a negative one, which means nothing there.
    return [abs(each) for each in result.strides]


class TorchRuntime:
    reserves_graph_memory = True

    def __init__(self) -> None:
        self._torch = importlib.import_module("torch")

    def current_stream(self, device: int) -> int:
        return handle_of(self._torch.cuda.current_stream(device))

    def order(self, device: int, first: int, then: int) -> None:
        self._stream(device, then).wait_stream(self._stream(device, first))

    def using(self, device: int, handle: int) -> Any:
        return self._torch.cuda.stream(self._stream(device, handle))

    def allocate(self, device: int, size: int) -> tuple[int, object]:
        block = self._empty(device, size, "uint8")
        return block.data_ptr(), block

    def wrap(self, device: int, result: native.Result) -> object:
        tensor = self._empty(device, 0, result.dtype)
        block = tensor if result.block is None else result.block
        return tensor.set_(block.untyped_storage(), 0, result.shape, _strides(result))

    def record_stream(self, device: int, array: Any, handle: int) -> None:
        array.record_stream(self._stream(device, handle))

    def _empty(self, device: int, size: int, dtype: str) -> Any:
        torch = self._torch
        gpu = torch.device("cuda", device)
        return torch.empty(size, dtype=getattr(torch, dtype), device=gpu)

    def _stream(self, device: int, handle: int) -> Any:
        cuda = self._torch.cuda
        # Given 0, ExternalStream would make a new stream.
        if handle == 0:
            return cuda.default_stream(device)
        return cuda.ExternalStream(handle, device)


class CuPyRuntime:
    reserves_graph_memory = False

    def __init__(self) -> None:
        self._cupy = importlib.import_module("cupy")

    def current_stream(self, device: int) -> int:
        return handle_of(self._cupy.cuda.get_current_stream(device))

    def order(self, device: int, first: int, then: int) -> None:
        cuda = self._cupy.cuda
        with cuda.Device(device):
            event = cuda.Event(disable_timing=True)
            cuda.runtime.eventRecord(event.ptr, first)
            cuda.runtime.streamWaitEvent(then, event.ptr)

    @contextlib.contextmanager
    def using(self, device: int, handle: int) -> Iterator[None]:
        cuda = self._cupy.cuda
        if hasattr(cuda.Stream, "from_external"):  # From CuPy 14 on.
            external = types.SimpleNamespace(__cuda_stream__=lambda: (0, handle))
            stream = cuda.Stream.from_external(external)
        else:
            stream = cuda.ExternalStream(handle)
        with cuda.Device(device), stream:
            yield

    def allocate(self, device: int, size: int) -> tuple[int, object]:
        with self._cupy.cuda.Device(device):
            block = self._cupy.cuda.alloc(size)
        return block.ptr, block

    def wrap(self, device: int, result: native.Result) -> object:
        if result.dtype.startswith("float8"):
            raise NotImplementedError("CuPy has no dtype for this result")
        dtype = self._cupy.dtype(result.dtype)
        block = self.allocate(device, 0)[1] if result.block is None else result.block
        strides = tuple(each * dtype.itemsize for each in _strides(result))
        return self._cupy.ndarray(tuple(result.shape), dtype, block, strides)

    def record_stream(self, device: int, array: Any, handle: int) -> None:
        """CuPy's pool cannot be told."""
