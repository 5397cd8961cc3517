"""The compiled adapter, which registers kernels with PyTorch and counts calls."""

import ctypes
from typing import NamedTuple

from gemops import _core

# No lock guards this, since a forked child could inherit a lock that is held.
_loaded: list[ctypes.CDLL] = []


class Overload(NamedTuple):
    op: str
    name: str
    handled: int
    fallback: int
    reason: str
    # The rest are measured only under `python -m gemops`.
    seconds: float
    cpu_bytes: int
    gpu_bytes: int
    verified: int
    differing: int
    difference: str


class Tally(NamedTuple):
    """What `python -m gemops` has measured of some calls."""

    name: str
    calls: int
    seconds: float
    cpu_bytes: int
    gpu_bytes: int


_Visitor = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_double, *[ctypes.c_int64] * 2
)


class _OverloadInfo(ctypes.Structure):
    _fields_ = (
        ("op", ctypes.c_char_p),
        ("name", ctypes.c_char_p),
        ("handled", ctypes.c_int64),
        ("fallback", ctypes.c_int64),
        ("reason", ctypes.c_char * 1024),
        ("seconds", ctypes.c_double),
        ("cpu_bytes", ctypes.c_int64),
        ("gpu_bytes", ctypes.c_int64),
        ("verified", ctypes.c_int64),
        ("differing", ctypes.c_int64),
        ("difference", ctypes.c_char * 1024),
    )


def library() -> ctypes.CDLL:
    """Returns the functions of adapter/takeover.cc, which any thread may call."""
    if not _loaded:
        _loaded.append(_load())
    return _loaded[0]


def is_loaded() -> bool:
    return bool(_loaded)


def _load() -> ctypes.CDLL:
    # PyTorch comes first, since importing it may itself turn gemops on.
    import torch

    if torch.__version__ < (2, 11):  # type: ignore[operator]
        raise RuntimeError(f"gemops needs PyTorch 2.11 or later: {torch.__version__}")
    from gemops._torch import cache, dispatch_cache

    # The adapter holds no paths: it finds the libraries that are already loaded.
    _core.load()
    adapter = cache.load_adapter()
    adapter.GemopsPushSelection.argtypes = (ctypes.c_char_p,)
    adapter.GemopsPushSelection.restype = None
    # This one is called as __exit__, and ignores the exception's three parts.
    adapter.GemopsRemoveSelection.argtypes = (ctypes.c_char_p, *[ctypes.py_object] * 3)
    adapter.GemopsRemoveSelection.restype = None
    adapter.GemopsPopSelection.restype = None
    adapter.GemopsDescribeOverload.restype = ctypes.c_bool
    adapter.GemopsResetStats.restype = None
    adapter.GemopsIsEnabled.restype = ctypes.c_bool
    adapter.GemopsWatch.argtypes = (ctypes.c_bool,)
    adapter.GemopsWatch.restype = None
    adapter.GemopsVisitTallies.argtypes = (ctypes.c_bool, _Visitor)
    adapter.GemopsVisitTallies.restype = ctypes.c_bool
    adapter.GemopsIsSkinnyProduct.argtypes = (ctypes.c_int64,) * 7
    adapter.GemopsIsSkinnyProduct.restype = ctypes.c_bool
    dispatch_cache.protect(each.name for each in _describe_all(adapter))
    return adapter


def overloads() -> list[Overload]:
    return _describe_all(library())


def fused_groups() -> Overload:
    """The calls and differences of all fused groups, as if they were one overload."""
    return _describe(library(), -1)


def tallies(*, of_fused: bool) -> list[Tally]:
    """Those of the fused functions, each named by its text, or of PyTorch's ops."""
    found: list[Tally] = []
    visit = _Visitor(lambda name, *rest: found.append(Tally(name.decode(), *rest)))
    if not library().GemopsVisitTallies(of_fused, visit):
        raise MemoryError
    return found


def _describe_all(adapter: ctypes.CDLL) -> list[Overload]:
    return [_describe(adapter, i) for i in range(adapter.GemopsOverloadCount())]


def _describe(adapter: ctypes.CDLL, index: int) -> Overload:
    info = _OverloadInfo()
    if not adapter.GemopsDescribeOverload(index, ctypes.byref(info)):
        raise MemoryError
    return Overload(
        info.op.decode(),
        info.name.decode(),
        info.handled,
        info.fallback,
        info.reason.decode(errors="replace"),
        info.seconds,
        info.cpu_bytes,
        info.gpu_bytes,
        info.verified,
        info.differing,
        info.difference.decode(errors="replace"),
    )
