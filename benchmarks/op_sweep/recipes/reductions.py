"""Recipes for reductions, scans and sorts."""

import math
from typing import Any

import torch
from torch import Tensor

from benchmarks.op_sweep.call import Call, call
from benchmarks.op_sweep.draw import Draw
from benchmarks.op_sweep.recipes.registry import NUMBERS, recipe

# On a GPU, eager scans a dim of millions for seconds.
_LONGEST_SCAN = 1 << 16


def _operand(d: Draw, name: str, sizes: list[int]) -> Tensor:
    x = d.tensor(sizes)
    if name in ("prod", "cumprod") and d.dtype.is_floating_point:
        # Long products of any other values overflow or vanish.
        stored = x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0)
        stored.copy_(torch.where(stored < 0, -1, 1))
    return x


@recipe("""all amax amin any count_nonzero linalg_vector_norm logsumexp mean nansum
    std std_mean sum var var_mean""")
def _over_dims(d: Draw, name: str) -> Call:
    x = d.tensor(d.sizes())
    options: dict[str, Any] = {"dim": d.dims(x.shape)}
    if name != "count_nonzero":
        options["keepdim"] = d.chance()
    if name.startswith(("std", "var")):
        options["correction"] = d.pick(0, 1)
    if name == "linalg_vector_norm":
        return call(torch.linalg.vector_norm, x, d.pick(2, 2, 1, math.inf), **options)
    return call(name, x, **options)


@recipe("aminmax argmax argmin prod")
def _over_one_dim_or_all(d: Draw, name: str) -> Call:
    x = _operand(d, name, d.sizes())
    return call(name, x) if d.chance(0.25) else call(name, x, dim=d.dim(x.shape))


@recipe("max min")
def _extreme(d: Draw, name: str) -> Call:
    x = d.tensor(d.sizes())
    has_dim = any(each["name"] == "dim" for each in d.row["parameters"])
    return call(name, x, dim=d.dim(x.shape)) if has_dim else call(name, x)


@recipe("_foreach_max _foreach_norm")
def _over_lists(d: Draw, name: str) -> Call:
    tensors = [d.dense(sizes) for sizes in d.list_sizes()]
    if name == "_foreach_max":
        return call(name, tensors)
    return call(name, tensors, d.pick(2, 2, 1, math.inf))


@recipe("cummax cummin cumprod cumsum logcumsumexp")
def _scan(d: Draw, name: str) -> Call:
    has_indices = name in ("cummax", "cummin")
    ranks = (2, 3, 4) if has_indices else ()
    sizes = d.sizes(*ranks, share=0.5 if has_indices else 1, longest=_LONGEST_SCAN)
    return call(name, _operand(d, name, sizes), d.dim(sizes))


@recipe("sort", NUMBERS)
def _sort(d: Draw, name: str) -> Call:
    x, stable = d.tensor(d.sizes(share=0.35)), d.chance()
    made = call(name, x, dim=d.dim(x.shape), descending=d.chance(), stable=stable)
    return made if stable else made.defining(1)


@recipe("topk", NUMBERS)
def _topk(d: Draw, name: str) -> Call:
    x = d.tensor(d.sizes())
    dim = d.dim(x.shape)
    k = d.between(1, min(x.shape[dim], 1024))
    return call(name, x, k, dim=dim, largest=d.chance(0.8)).defining(1)
