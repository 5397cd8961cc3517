"""Runs PyTorch's eager ops on gemops's kernels, and fuses them.

import gemops
gemops.enable()
model = torch.compile(model, backend="gemops")
"""

from importlib import metadata

from gemops._kernels import KernelCounts, wait_for_kernels
from gemops._stats import Counts, fallback_reasons, reset_stats, stats
from gemops._takeover import disable, enable, ops, use

__version__ = metadata.version("gemops")

__all__ = [
    "Counts",
    "KernelCounts",
    "disable",
    "enable",
    "fallback_reasons",
    "ops",
    "reset_stats",
    "stats",
    "use",
    "wait_for_kernels",
]
