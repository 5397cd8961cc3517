"""Usage: peak_memory.py empty_out|cat|stack pytorch|gemops

Prints how far one call raises the process's peak memory, in KiB.
"""

import re
import sys
from pathlib import Path

import torch

import gemops


def kibibytes(field):
    return int(
        re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    )


call, side = sys.argv[1:]
if side == "gemops":
    gemops.enable()
x = torch.ones(1 << 25) if call == "empty_out" else [torch.ones(2)] * 1_000_000
Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
before = kibibytes("VmRSS")
if call == "empty_out":
    result = torch.neg(x, out=torch.empty(0))
else:
    result = getattr(torch, call)(x)
print(kibibytes("VmHWM") - before)
assert bool(gemops.stats()) == (side == "gemops")
assert not gemops.fallback_reasons()
assert result.abs().min() == 1
