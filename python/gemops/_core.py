"""libgemops.so: the kernels behind the C API, which know nothing of PyTorch."""

import ctypes
import functools
import json
from importlib import metadata

from gemops._table import Table


@functools.cache
def path() -> str:
    return str(metadata.distribution("gemops").locate_file("gemops.libs/libgemops.so"))


@functools.cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL(path())
    library.gemops_simd_target.restype = ctypes.c_char_p
    library.gemops_vendor.restype = ctypes.c_char_p
    library.gemops_op_table.restype = ctypes.c_char_p
    library.gemops_last_error.restype = ctypes.c_char_p
    return library


def simd_target() -> str:
    """The instruction set that CPU kernels use here, such as "AVX2"."""
    return str(load().gemops_simd_target(), "ascii")


def vendor() -> str:
    """The GPU back end in this build: "cuda" or "none"."""
    return str(load().gemops_vendor(), "ascii")


@functools.cache
def table() -> Table:
    """Every op that the library has."""
    text = load().gemops_op_table()
    if text is None:
        raise MemoryError
    parsed: Table = json.loads(text)
    return parsed
