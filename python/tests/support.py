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
def on_gemops(*overloads, include=None, may_fall_back=frozenset()):
    """Runs a block on gemops, which must handle `overloads`.

    It must handle every other call too, except those of `may_fall_back`.
    """
    gemops.reset_stats()
    with gemops.use(include):
        yield
    assert set(gemops.fallback_reasons()) <= may_fall_back, gemops.fallback_reasons()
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


def any_layout(rng, sizes, dtype, device):
    """Permuted, perhaps with gaps, repeats, and odd strides on dims of size 1."""
    order = rng.sample(range(len(sizes)), len(sizes))
    if len(sizes) >= 4 and rng.random() < 0.3:
        order = [1, *range(len(sizes) - 1, 1, -1), 0]
    plain = rng.random() < 0.5
    strides, step = [0] * len(sizes), 1
    for dim in order:
        if not plain and rng.random() < 0.25:
            continue
        step *= 1 if plain else rng.choice([1, 1, 2])
        odd = sizes[dim] == 1 and rng.random() < 0.3
        strides[dim] = rng.choice([1, 7, 100]) if odd else step
        step *= max(sizes[dim], 1)
    return torch.ones(step, dtype=dtype, device=device).as_strided(sizes, strides)
