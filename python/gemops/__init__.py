"""Runs PyTorch's eager ops on gemops's kernels.

import gemops
gemops.enable()
"""

from importlib import metadata

from gemops._stats import Counts, fallback_reasons, reset_stats, stats
from gemops._takeover import disable, enable, ops, use

__version__ = metadata.version("gemops")

__all__ = [
    "Counts",
    "disable",
    "enable",
    "fallback_reasons",
    "ops",
    "reset_stats",
    "stats",
    "use",
]
