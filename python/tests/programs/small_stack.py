"""Runs each engine's deepest calls on a thread with 64 KiB of stack."""

import threading

import torch

import gemops

x = torch.rand(300, 2100, dtype=torch.float64)
narrow = x.half()


def work():
    x.max(0), x.t().argmax(), x[:1].expand(9, -1).sum(0), narrow[:, ::2].mean(0)
    x.t().contiguous().t() / narrow, torch.cat([x[:, ::2], narrow], 1)


gemops.enable()
threading.stack_size(64 << 10)
thread = threading.Thread(target=work)
thread.start()
thread.join()
assert "aten::cat" in gemops.stats()
assert not gemops.fallback_reasons()
