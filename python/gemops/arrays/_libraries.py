"""What DLPack leaves to each library: its class of array, and its current stream."""

import dataclasses
import importlib
from collections.abc import Callable
from typing import Any

import _gemops_native as native

# For each device and cudaStream_t: ours, and the object that keeps theirs alive.
_streams: dict[tuple[int, int], tuple[int, object]] = {}


@dataclasses.dataclass(frozen=True)
class Library:
    # Makes one of its arrays from a result, without a copy.
    adopt: Callable[[Any], object]
    current_stream: Callable[[int], object] | None = None
    is_immutable: bool = False
    # Whether it has bfloat16 and the 8-bit floats.
    has_ml_floats: bool = True

    def stream(self, device: int, given: Any) -> tuple[int, bool]:
        """Returns the stream for a call, and whether the call must wait for it."""
        if given is None and self.current_stream is not None:
            given = self.current_stream(device)
        key = (device, _handle_of(given))
        if key not in _streams:
            _streams[key] = (native.open_stream(*key), given)
        return _streams[key][0], given is None


def _handle_of(stream: Any) -> int:
    if stream is None or isinstance(stream, int):
        return stream or 0
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    raise TypeError(f"stream must be PyTorch's, CuPy's or a handle, not {stream!r}")


def library_of(array_type: type) -> Library:
    packages = {each.__module__.partition(".")[0] for each in array_type.__mro__}
    if "numpy" in packages:
        return Library(importlib.import_module("numpy").asarray, has_ml_floats=False)
    if "torch" in packages:
        torch = importlib.import_module("torch")
        return Library(torch.from_dlpack, torch.cuda.current_stream)
    if "cupy" in packages:
        cupy = importlib.import_module("cupy")
        return Library(cupy.from_dlpack, cupy.cuda.get_current_stream)
    if packages & {"jax", "jaxlib"}:
        adopt = importlib.import_module("jax.dlpack").from_dlpack
        return Library(adopt, is_immutable=True)
    return Library(lambda result: result)
