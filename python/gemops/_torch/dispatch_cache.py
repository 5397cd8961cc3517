"""Keeps PyTorch's Python dispatcher from remembering a kernel that we may remove.

While torch.compile traces, each op remembers under which key it found its kernel. If
that was ours for the CPU, and PyTorch's own is one composite for all devices, then
after `disable()` the op would look for a CPU kernel that is not there, and crash.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch._C import DispatchKey

_BACK_ENDS = (DispatchKey.CPU, DispatchKey.CUDA)
_OUR_KEYS = (*_BACK_ENDS, DispatchKey.AutogradCPU, DispatchKey.AutogradCUDA)


class _CacheWithoutOurKeys(dict[DispatchKey, Any]):
    def __setitem__(self, key: DispatchKey, found: Any) -> None:
        if key not in _OUR_KEYS:
            super().__setitem__(key, found)


def protect(overloads: Iterable[str]) -> None:
    """Call it before taking over any of `overloads`, such as "aten::div.Scalar"."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    keys = _BACK_ENDS if torch.version.cuda else _BACK_ENDS[:1]
    for name in overloads:
        if not all(has_kernel(name, key) for key in keys):
            packet, _, overload = name.removeprefix("aten::").partition(".")
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            op._dispatch_cache = _CacheWithoutOurKeys()
