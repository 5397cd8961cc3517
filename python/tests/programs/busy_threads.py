"""Usage: busy_threads.py THREADS

Prints how many threads shared gemops's work under torch.set_num_threads(THREADS),
and how many of all threads were started for it.
"""

import os
import sys
from pathlib import Path

# An idle OpenMP thread would otherwise spin, and look busy.
os.environ["OMP_WAIT_POLICY"] = "passive"

import torch

import gemops


def ticks_by_thread():
    """The user time of each thread of this process."""
    return {
        task.name: int((task / "stat").read_text().rpartition(")")[2].split()[11])
        for task in Path("/proc/self/task").iterdir()
    }


torch.set_num_threads(int(sys.argv[1]))
x = torch.rand(1 << 22).add_(1)
gemops.enable()
before = ticks_by_thread()
spent = {}
while sum(spent.values()) < 60:
    torch.remainder(x, 1e9, out=x)
    spent = {name: t - before.get(name, 0) for name, t in ticks_by_thread().items()}
assert gemops.stats()
assert not gemops.fallback_reasons()
print(sum(ticks >= 5 for ticks in spent.values()), len(spent.keys() - before.keys()))
