"""How much of eager's time enable() takes over, and which ops it leaves."""

import re
from collections import Counter
from typing import Any

import torch

import gemops
from benchmarks.program_parts import Step
from benchmarks.torch_device import time_on_device

# Stands for all the ops that gemops serves.
OURS = "gemops"
# Ops that arithmetic bounds, not memory.
_HEAVY = re.compile(r"mm$|matmul|conv|attention")


def _owner_of(event: Any, served: set[str]) -> str | None:
    """Returns who has an event's own time: OURS, PyTorch's op, or None if heavy."""
    name: str = event.name
    while event is not None:
        if event.name in served:
            return OURS
        if event.name.startswith("aten::") and _HEAVY.search(event.name):
            return None
        event = event.cpu_parent
    return name.removeprefix("aten::")


def time_by_op(step: Step, device: str) -> Counter[str]:
    """Returns eager's milliseconds in each op but the heavy ones.

    An op counts as OURS if none of its calls fell back.
    """
    gemops.reset_stats()
    time_on_device(step, device, on_gemops=True)
    served, declined = (
        {name.partition(".")[0] for name in names}
        for names in (gemops.stats(), gemops.fallback_reasons())
    )
    # The counts omit an optimizer's ops on lists, if it takes its step in one pass.
    overloads = (name for names in gemops.ops().values() for name in names)
    served |= {name.partition(".")[0] for name in overloads if "_foreach_" in name}
    with torch.profiler.profile() as profile:
        time_on_device(step, device, on_gemops=False)
    own = "self_device_time_total" if device == "cuda" else "self_cpu_time_total"
    totals: Counter[str] = Counter()
    for event in profile.events() or []:
        if event.name.startswith("aten::") and (
            owner := _owner_of(event, served - declined)
        ):
            totals[owner] += getattr(event, own) / 1e3
    return totals
