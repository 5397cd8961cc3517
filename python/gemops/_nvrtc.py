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
    """Loads each that is installed, for the library to choose from.

    The library checks their releases, loads the built-ins of the one that it takes,
    and warns if none will do; see fuse/cuda/nvrtc_library.h.
    """
    if _core.vendor() != "cuda":
        return
    for folder in sys.path:
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(Path(folder) / _IN_WHEEL))
