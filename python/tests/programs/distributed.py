"""Fine-tunes a model on two ranks, in eager and compiled. Prints rank 0's losses."""

import json
import sys
from pathlib import Path

import torch
from torch import distributed

sys.path.insert(0, str(Path(__file__).parents[1]))

from pretrained import fine_tune


def on_rank(rank, name, meeting):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)

    def shared(model):
        return torch.nn.parallel.DistributedDataParallel(
            model, bucket_cap_mb=100, find_unused_parameters=True
        )

    wraps = (shared, lambda model: torch.compile(shared(model), backend="gemops"))
    curves = [fine_tune(name, "cpu", wrap, steps=4, seed=rank) for wrap in wraps]
    if rank == 0:
        print(json.dumps(curves))
    distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(on_rank, tuple(sys.argv[1:]), nprocs=2)
