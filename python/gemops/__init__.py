"""Runs PyTorch's eager ops on gemops's kernels, and fuses them.

import gemops
gemops.enable()
model = torch.compile(model, backend="gemops")

`gemops.arrays` has the same ops for any DLPack array, without PyTorch.
"""

from importlib import metadata

from gemops._kernels import KernelCounts, wait_for_kernels
from gemops._torch.stats import (
    Counts,
    ReplayCounts,
    fallback_reasons,
    replay_stats,
    reset_stats,
    stats,
)
from gemops._torch.takeover import disable, enable, is_enabled, ops, use

__version__ = metadata.version("gemops")

__all__ = [
    "Counts",
    "KernelCounts",
    "ReplayCounts",
    "disable",
    "enable",
    "fallback_reasons",
    "is_enabled",
    "ops",
    "replay_stats",
    "reset_stats",
    "stats",
    "use",
    "wait_for_kernels",
]
