"""The compiled adapter, which registers kernels with PyTorch and counts calls."""

import ctypes
import functools
import threading
from typing import NamedTuple

import torch

from gemops import _compile, _core

# The adapter's functions take one caller at a time.
lock = threading.RLock()


class Overload(NamedTuple):
    op: str
    name: str
    handled: int
    fallback: int
    reason: str


class _OverloadInfo(ctypes.Structure):
    _fields_ = (
        ("op", ctypes.c_char_p),
        ("name", ctypes.c_char_p),
        ("handled", ctypes.c_int64),
        ("fallback", ctypes.c_int64),
        ("reason", ctypes.c_char_p),
    )


@functools.cache
def _load() -> ctypes.CDLL:
    # The adapter holds no paths: it finds the libraries that are already loaded.
    _core.load()
    library = ctypes.CDLL(str(_compile.cached_adapter()))
    library.GemopsTakeOver.argtypes = (ctypes.c_char_p, ctypes.c_bool)
    library.GemopsTakeOver.restype = ctypes.c_char_p
    library.GemopsGiveBack.restype = None
    library.GemopsDescribeOverload.restype = _OverloadInfo
    library.GemopsResetStats.restype = None
    return library


def take_over(op: str) -> None:
    with lock:
        error = _load().GemopsTakeOver(op.encode(), torch.version.cuda is not None)
    if error is not None:
        raise RuntimeError(f"gemops cannot take over {op}: {error.decode()}")


def give_back(op: str) -> None:
    with lock:
        _load().GemopsGiveBack(op.encode())


def overloads() -> list[Overload]:
    with lock:
        return [_describe(index) for index in range(_load().GemopsOverloadCount())]


def _describe(index: int) -> Overload:
    info = _load().GemopsDescribeOverload(index)
    return Overload(
        info.op.decode(),
        info.name.decode(),
        info.handled,
        info.fallback,
        info.reason.decode(errors="replace"),
    )


def reset_stats() -> None:
    with lock:
        _load().GemopsResetStats()
