"""Usage: dtensor_rank.py RANK STORE_FILE

One of two gloo processes that share a DTensor. Prints the ops that ran on gemops.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

import gemops

CALLS = {
    "cat": lambda x: torch.cat([x, x], 1),
    "div": lambda x: x / 3,
    "max": lambda x: x.max(),
    "mean": lambda x: x.mean(1),
}

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group(
    "gloo", init_method=f"file://{sys.argv[2]}", rank=int(sys.argv[1]), world_size=2
)
whole = torch.arange(48.0).reshape(8, 6)
sharded = distribute_tensor(whole, init_device_mesh("cpu", (2,)), [Shard(0)])
handled = []
for op, call in CALLS.items():
    gemops.reset_stats()
    with gemops.use(op):
        result = call(sharded)
    torch.testing.assert_close(result.full_tensor(), call(whole))
    if gemops.stats() and not gemops.fallback_reasons():
        handled.append(op)
print("ran on gemops:", *handled)
dist.destroy_process_group()
