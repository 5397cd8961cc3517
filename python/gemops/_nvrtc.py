"""NVIDIA's wheels keep NVRTC in a folder that the loader does not search."""

import contextlib
import ctypes
import functools
import sys
from pathlib import Path

from gemops import _core

_IN_WHEEL = "nvidia/cu13/lib/libnvrtc.so.13"


@functools.cache
def load() -> None:
    """Loads it if it is there, so that fused functions find it by name."""
    if _core.vendor() != "cuda":
        return
    for folder in sys.path:
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(Path(folder) / _IN_WHEEL))
            return
