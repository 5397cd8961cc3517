"""Usage: forks.py SCENARIO

Forks in a way that is safe without gemops, and fails if the child hangs.
"""

import os
import signal
import sys
import threading
from pathlib import Path

import torch

import gemops

# Below the size at which PyTorch starts threads, and above ours.
SMALL = torch.ones(3, 100, 100)


def in_child(work):
    child = os.fork()
    if child == 0:
        signal.alarm(30)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, "the child hung or failed"


def small_op():
    gemops.reset_stats()
    assert (SMALL + SMALL)[-1, -1, -1].item() == 2
    assert gemops.stats()["aten::add.Tensor"]["handled"] == 1


def parallel_op_of_pytorchs():
    torch.empty(1 << 22).fill_(1).sin()


def small_op_in_both():
    gemops.enable()
    small_op()
    in_child(small_op)
    small_op()


def pytorch_goes_parallel_only_in_the_child():
    gemops.enable()
    small_op()
    in_child(parallel_op_of_pytorchs)


def pytorch_went_parallel_in_the_parent():
    gemops.enable()
    parallel_op_of_pytorchs()
    in_child(small_op)


def enabled_only_in_the_child():
    parallel_op_of_pytorchs()
    in_child(lambda: (gemops.enable(), small_op()))


def enabled_in_a_child_that_forks_again():
    parallel_op_of_pytorchs()
    in_child(lambda: (gemops.enable(), small_op(), in_child(small_op)))


def a_child_shares_pytorchs_threads(wrap=None):
    """A second pool would compete with them for the cores."""

    def work():
        x = torch.ones(1 << 22).sin()
        before = set(Path("/proc/self/task").iterdir())
        if wrap is None:
            gemops.enable()
        function = (wrap or (lambda f: f))(lambda x: x * 2 + 1)
        function(x)
        python = {Path(f"/proc/self/task/{t.native_id}") for t in threading.enumerate()}
        assert set(Path("/proc/self/task").iterdir()) <= before | python

    in_child(work)


def a_childs_graph_shares_pytorchs_threads():
    a_child_shares_pytorchs_threads(torch.compile(backend="gemops"))


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        small_op()
        return SMALL * index


def data_loader():
    gemops.enable()
    small_op()
    for prepare in (None, lambda _: torch.set_num_threads(2)):
        loader = torch.utils.data.DataLoader(
            Images(),
            4,
            num_workers=2,
            worker_init_fn=prepare,
            multiprocessing_context="fork",
            timeout=30,
        )
        assert [batch.mean().item() for batch in loader] == [1.5, 5.5]


def while_another_thread_reads_stats():
    def read_for_ever():
        while True:
            gemops.stats()

    gemops.enable()
    threading.Thread(target=read_for_ever, daemon=True).start()
    for _ in range(20):
        in_child(lambda: (gemops.stats(), gemops.disable()))


torch.set_num_threads(2)
globals()[sys.argv[1]]()
