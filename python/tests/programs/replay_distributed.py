"""Trains on several ranks of one GPU, in eager and with replay, and compares."""

import sys

import torch
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import gemops


class Chain(nn.Sequential):
    """Under DistributedDataParallel, Dynamo skips PyTorch's own forward methods."""

    def forward(self, x):
        for block in self:
            x = block(x)
        return x


def train(kind, rank, wrap):
    torch.manual_seed(0)
    blocks = [
        nn.Sequential(
            *(each for _ in range(4) for each in (nn.Linear(512, 512), nn.Tanh()))
        )
        for _ in range(3)
    ]
    model = Chain(*blocks).cuda()
    if kind == "ddp":
        run = wrap(nn.parallel.DistributedDataParallel(model, bucket_cap_mb=4))
    else:
        mesh = init_device_mesh("cuda", (distributed.get_world_size(),))
        for i, block in enumerate(blocks):
            model[i] = fully_shard(wrap(block), mesh=mesh)
        run = fully_shard(model, mesh=mesh)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    torch.manual_seed(rank)
    losses = []
    for _ in range(16):
        x = torch.randn(16, 512, device="cuda")
        loss = (run(x) - x.sign().mean(0)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
        gemops.wait_for_kernels()
    weights = [
        each.to_local() if kind == "fsdp" else each for each in model.parameters()
    ]
    return losses, weights


def on_rank(rank, kind, ranks, meeting):
    torch.cuda.set_device(0)
    library = "nccl" if ranks == 1 else "gloo"
    distributed.init_process_group(
        library, f"file://{meeting}", rank=rank, world_size=ranks
    )
    eager = train(kind, rank, lambda model: model)
    ours = train(kind, rank, lambda model: torch.compile(model, backend="gemops"))
    torch.testing.assert_close(ours, eager)
    assert gemops.replay_stats().replayed >= 16, gemops.replay_stats()
    distributed.destroy_process_group()


if __name__ == "__main__":
    kind, ranks, meeting = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    torch.multiprocessing.spawn(on_rank, (kind, ranks, meeting), nprocs=ranks)
