"""Recipes for embeddings, gathers and scatters."""

import math
from typing import Any

import torch
from torch import Tensor

from benchmarks.op_sweep.call import Call, call, find_op
from benchmarks.op_sweep.draw import Draw
from benchmarks.op_sweep.recipes.registry import FLOATS, NUMBERS, recipe

# Eager adds the rows of one index in turn, which takes seconds for millions.
_MOST_REPEATS = 64


def _with(sizes: list[int], dim: int, size: int) -> list[int]:
    return [*sizes[:dim], size, *sizes[dim + 1 :]]


def _count(d: Draw, size: int) -> int:
    """Returns a number of indices for a dim of this size."""
    return max(1, int(size * d.pick(0.1, 0.5, 1, 1, 1.5)))


def _subscript(
    d: Draw, sizes: list[int], distinct: bool
) -> tuple[list[Any], list[int]]:
    """Returns the indices of one dim or of the first two, and the selection's sizes."""
    if len(sizes) > 1 and d.chance(0.25):
        size, before, after = sizes[0] * sizes[1], [], sizes[2:]
        is_pair = True
    else:
        dim = d.pick(0, d.dim(sizes))
        size, before, after = sizes[dim], sizes[:dim], sizes[dim + 1 :]
        is_pair = False
    count = _count(d, size)
    flat = d.permutation(size)[:count] if distinct else d.indices([count], size)
    indices = [flat // sizes[1], flat % sizes[1]] if is_pair else [flat]
    return [*[None] * len(before), *indices], [*before, len(flat), *after]


def _leading_mask(d: Draw, sizes: list[int]) -> tuple[Tensor, list[int]]:
    """Returns a mask of the first dims, and the selection's sizes."""
    rank = d.pick(len(sizes), d.random.randint(1, len(sizes)))
    mask = d.mask(sizes[:rank])
    return mask, [int(mask.sum()), *sizes[rank:]]


@recipe("index")
def _index(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    x, op = d.tensor(sizes), torch.ops.aten.index.Tensor
    if d.chance(0.35):
        mask, selected = _leading_mask(d, sizes)
        return call(op, x, [mask]).reading(0, math.prod(selected)).waiting()
    indices, selected = _subscript(d, sizes, distinct=False)
    return call(op, x, indices).reading(0, math.prod(selected))


@recipe("index_put _index_put_impl")
def _index_put(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    x, by_mask = d.tensor(sizes, writable=True), d.chance(0.35)
    accumulate = not by_mask and d.chance(0.4)
    if by_mask:
        mask, selected = _leading_mask(d, sizes)
        indices = [mask]
    else:
        indices, selected = _subscript(d, sizes, distinct=not accumulate)
    count = math.prod(selected)
    values = d.tensor(selected if count and d.chance(0.7) else [])
    op = getattr(torch.ops.aten, f"{name}_").default
    made = call(op, x, indices, values, accumulate)
    made = made.reading(0, count if accumulate else 0).writing(min(count, x.numel()))
    return made.waiting() if by_mask else made


@recipe("index_select index_add index_copy index_fill")
def _along_dim(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    x, dim = d.tensor(sizes), d.pick(0, d.dim(sizes))
    count = _count(d, sizes[dim])
    if name in ("index_copy", "index_fill"):
        index = d.permutation(sizes[dim])[:count]
    else:
        index = d.indices([count], sizes[dim])
    selected = _with(sizes, dim, len(index))
    if name == "index_select":
        return call(name, x, dim, index).reading(0, math.prod(selected))
    return call(name, x, dim, index, 1 if name == "index_fill" else d.tensor(selected))


@recipe("gather scatter scatter_add")
@recipe("scatter_reduce", NUMBERS)
def _by_element(d: Draw, name: str) -> Call:
    sizes = d.sizes(share=0.5)
    x, dim = d.tensor(sizes), d.dim(sizes)
    count = d.pick(1, *[min(_count(d, sizes[dim]), sizes[dim])] * 3)
    selected, line = _with(sizes, dim, count), _with([1] * len(sizes), dim, count)
    # An index for each element, or one for each slice, as graph networks have.
    is_expanded = d.chance(0.3)
    if name == "scatter":  # Which of several writes stays is undefined.
        index = d.permutation(sizes[dim])[:count].view(line)
        if not is_expanded:
            index = (index + d.indices(_with(sizes, dim, 1), sizes[dim])) % sizes[dim]
    else:
        index = d.indices(line if is_expanded else selected, sizes[dim])
    index = index.expand(selected)
    if name == "gather":
        return call(name, x, dim, index).reading(0, index.numel())
    if name == "scatter_reduce":
        how = d.pick("sum", "mean", "amax", "amin")
        return call(
            name, x, dim, index, d.tensor(selected), how, include_self=d.chance()
        )
    is_number = name == "scatter" and d.chance(0.3)
    return call(name, x, dim, index, 1 if is_number else d.tensor(selected))


def _table(d: Draw) -> tuple[int, int, int]:
    """Returns the rows and the width of a table, and a number of look-ups."""
    count, width = d.sizes(2)
    if width > 16384:
        count, width = max(count, width), min(count, width)
    return max(2, int(count * d.pick(1 / _MOST_REPEATS, 0.25, 1, 2))), width, count


@recipe("embedding embedding_dense_backward")
def _embedding(d: Draw, name: str) -> Call:
    rows, width, count = _table(d)
    indices = d.indices([count], rows)
    if name == "embedding":
        return call(name, d.tensor([rows, width]), indices).reading(0, count * width)
    return call(name, d.tensor([count, width]), indices, rows, d.pick(-1, 0), False)


@recipe(
    "_embedding_bag _embedding_bag_forward_only _embedding_bag_dense_backward", FLOATS
)
def _embedding_bag(d: Draw, name: str) -> Call:
    rows, width, count = _table(d)
    weight, indices = d.tensor([rows, width]), d.indices([count], rows)
    bags = max(1, count // d.between(1, 100))
    offsets = d.indices([bags], count).sort().values
    offsets[0] = 0
    mode = d.pick(0, 0, 1, 2)  # Sum, mean and max.
    scales = d.dense([count]) if mode == 0 and d.chance(0.3) else None
    arguments = (weight, indices, offsets, False, mode, False, scales)
    if not name.endswith("backward"):
        return call(name, *arguments).reading(0, count * width).defining(1)
    _, bag_of, bag_sizes, maxima = find_op("_embedding_bag")(*arguments)
    if not bag_of.numel():  # PyTorch's fast path on the CPU leaves it out.
        positions = torch.arange(count, device=d.device)
        bag_of = torch.searchsorted(offsets, positions, right=True) - 1
    saved = (indices, bag_of, bag_sizes, maxima)
    return call(
        name, d.dense([bags, width]), *saved, rows, False, mode, scales
    ).waiting()
