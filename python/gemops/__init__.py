"""Runs PyTorch's eager ops on gemops's kernels, and fuses them.

import gemops
gemops.enable()
model = torch.compile(model, backend="gemops")
model.generate(ids, custom_generate=gemops.generate)

`gemops.arrays` has the same ops for any DLPack array, without PyTorch.
"""

from importlib import metadata

from gemops._kernels import KernelCounts, wait_for_kernels
from gemops._torch.generation import generate
from gemops._torch.quantization import quantize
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
    "generate",
    "is_enabled",
    "ops",
    "quantize",
    "replay_stats",
    "reset_stats",
    "stats",
    "use",
    "wait_for_kernels",
]
