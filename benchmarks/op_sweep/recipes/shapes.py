"""Recipes for joins, copies, fills and the other ops that only move elements."""

import math

import torch
from torch import Tensor

from benchmarks.op_sweep.call import Call, call
from benchmarks.op_sweep.draw import Draw
from benchmarks.op_sweep.recipes.registry import recipe


@recipe("arange")
def _arange(d: Draw, name: str) -> Call:
    (count,) = d.sizes(1)
    options = {"dtype": d.dtype, "device": d.device}
    if d.dtype.is_floating_point:
        return call(name, 0, count / 4096, 1 / 4096, **options)
    return call(name, min(count, torch.iinfo(d.dtype).max), **options)


@recipe("cat stack")
def _join(d: Draw, name: str) -> Call:
    count = d.pick(2, 2, 3, d.between(4, 40))
    sizes = d.sizes(share=1 / count)
    dim, is_ragged = d.dim(sizes), name == "cat" and d.chance()
    lengths = [
        d.random.randint(1, 2 * sizes[dim]) if is_ragged else sizes[dim]
        for _ in range(count)
    ]
    tensors = [d.tensor([*sizes[:dim], n, *sizes[dim + 1 :]]) for n in lengths]
    return call(name, tensors, dim + (name == "stack" and d.chance(0.3)))


@recipe("constant_pad_nd")
def _pad(d: Draw, name: str) -> Call:
    x = d.tensor(d.sizes())
    pad = [d.pick(0, 1, 1, 3) for _ in range(2 * d.pick(1, min(2, x.ndim)))]
    pad[1] = pad[1] or 1
    return call(name, x, pad, d.pick(0, 1))


@recipe("copy_")
def _copy(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    dtype = d.pick(d.dtype, d.dtype, torch.float32, torch.bfloat16, torch.float16)
    layout = d.pick("dense", "dense", None)
    target = d.tensor(sizes, dtype=dtype, layout=layout, writable=True)
    return call(Tensor.copy_, target, d.tensor(sizes)).reading(0, 0)


@recipe("fill_ zero_")
def _fill(d: Draw, name: str) -> Call:
    value = [1] if name == "fill_" else []
    return call(name, d.tensor(d.sizes(), writable=True), *value).reading(0, 0)


@recipe("flip roll")
def _reorder(d: Draw, name: str) -> Call:
    x = d.tensor(d.sizes())
    dims = d.dims(x.shape)
    if name == "flip":
        return call(name, x, dims)
    shifts = [d.pick(-1, 1) * d.between(1, x.shape[dim] - 1) for dim in dims]
    return call(name, x, shifts, dims)


@recipe("tril triu")
def _triangle(d: Draw, name: str) -> Call:
    sizes = d.sizes(2, 3, 4)
    if d.chance(0.6):
        sizes[-2:] = [math.isqrt(sizes[-2] * sizes[-1])] * 2
    (rows, columns), diagonal = sizes[-2:], d.pick(0, 0, 1, -1)
    in_lower = torch.arange(rows) + diagonal + (name == "tril")
    below = int(in_lower.clamp(0, columns).sum())
    kept = below if name == "tril" else rows * columns - below
    made = call(name, d.tensor(sizes), diagonal)
    return made.reading(0, kept * math.prod(sizes[:-2]))
