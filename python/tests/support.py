"""What the tests share."""

import contextlib
import subprocess
import sys

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import gemops

HALVES = (torch.float16, torch.bfloat16)
INTS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
DTYPES = (torch.bool, *INTS, *HALVES, torch.float32, torch.float64)


def total(counter):
    """The "handled" or "fallback" count, over all overloads."""
    return sum(counts[counter] for counts in gemops.stats().values())


@contextlib.contextmanager
def on_gemops(*overloads):
    """Runs a block on gemops, which must handle all of it, `overloads` included."""
    gemops.reset_stats()
    with gemops.use():
        yield
    assert gemops.fallback_reasons() == {}
    stats = gemops.stats()
    assert stats, "no call reached gemops"
    assert set(overloads) <= set(stats)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def copy_to_cpu(tree):
    """Copies each tensor, with its strides, gaps and all."""

    def copy(tensor):
        storage = tensor.untyped_storage()
        return torch.empty(0, dtype=tensor.dtype).set_(
            storage.clone() if tensor.is_cpu else storage.cpu(),
            tensor.storage_offset(),
            tensor.shape,
            tensor.stride(),
        )

    return tree_map_only(torch.Tensor, copy, tree)


def start_python(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, status=0):
    """Waits for a process, and returns its stdout and stderr."""
    try:
        stdout, stderr = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == status, stderr
    return stdout, stderr
