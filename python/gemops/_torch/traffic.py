"""How many bytes ops move, and how fast memory could move them."""

import functools
import time

import torch

from gemops import _core

# Outside the family "index", these too read only what an index or a mask chooses.
_SELECTIVE = (
    "attention",
    "append_and_attend",
    "nll_loss_forward",
    "nll_loss2d_forward",
)
# More than most CPUs' caches hold, with its copy.
_COPIED_BYTES = 128 << 20


def depends_on_data(op: str) -> bool:
    """Whether the op may use only a small part of an operand."""
    return op.strip("_") in _selective_ops()


@functools.cache
def _selective_ops() -> frozenset[str]:
    rows = (row for row in _core.table()["ops"] if row["family"] == "index")
    return frozenset((*_SELECTIVE, *(row["name"].strip("_") for row in rows)))


def cpu_speed() -> float:
    """The bytes that a large copy reads and writes in a second, measured now."""
    source = torch.ones(_COPIED_BYTES, dtype=torch.uint8, device="cpu")
    copy = source.clone()
    times = []
    for _ in range(3):
        start = time.perf_counter()
        copy.copy_(source)
        times.append(time.perf_counter() - start)
    return 2 * _COPIED_BYTES / min(times)


def gpu_speed() -> float:
    """The rated bytes per second of the current GPU's memory."""
    gpu = torch.cuda.get_device_properties()
    # The clock is in kHz and the bus in bits. Each cycle has two transfers.
    return float(2 * gpu.memory_clock_rate * 1000 * gpu.memory_bus_width / 8)
