"""Recipes for the ops that select by a mask, search and count."""

import torch

from benchmarks.op_sweep.call import Call, call
from benchmarks.op_sweep.draw import Domain, Draw
from benchmarks.op_sweep.recipes.registry import FLOATS, recipe

_SEARCHED = ("int32", "int64", *FLOATS)


@recipe("nonzero")
def _nonzero(d: Draw, name: str) -> Call:
    sizes = d.sizes(share=0.5)
    return call(name, d.mask(sizes).to(d.pick(torch.bool, d.dtype))).waiting()


@recipe("masked_select masked_scatter")
def _by_mask(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    x, mask = d.tensor(sizes), d.mask(d.broadcast(sizes))
    count = int(mask.expand(sizes).sum())
    if name == "masked_select":
        return call(name, x, mask).reading(0, count).waiting()
    return call(name, x, mask, d.dense([max(count, 1)])).waiting()


@recipe("repeat_interleave", ("int32", "int64"))
def _repeat_interleave(d: Draw, name: str) -> Call:
    most = d.pick(2, 4, 16, 300)
    repeats = d.tensor(d.sizes(1, share=2 / most), (0, most))
    options = {"output_size": int(repeats.sum())} if d.chance() else {}
    return call(name, repeats, **options).waiting()


def _keys(d: Draw) -> Domain | None:
    return None if d.dtype.is_floating_point else (0, 100_000)


@recipe("isin", _SEARCHED)
def _isin(d: Draw, name: str) -> Call:
    x = d.tensor(d.sizes(share=0.5), _keys(d))
    members = d.dense([d.between(1, min(x.numel(), 10_000))], _keys(d))
    return call(name, x, members, invert=d.chance(0.2)).waiting()


@recipe("searchsorted bucketize", _SEARCHED)
def _search(d: Draw, name: str) -> Call:
    sizes = d.sizes(share=0.5)
    x = d.tensor(sizes, _keys(d))
    if name == "searchsorted" and len(sizes) > 1 and d.chance(0.4):
        edge_sizes = [*sizes[:-1], d.between(2, sizes[-1])]
    else:
        edge_sizes = [d.between(2, min(x.numel(), 1 << 20))]
    edges = d.dense(edge_sizes, _keys(d)).sort().values
    operands = (edges, x) if name == "searchsorted" else (x, edges)
    return call(name, *operands, right=d.chance(), out_int32=d.chance(0.25))


@recipe("bincount", ("uint8", "int32", "int64"))
def _bincount(d: Draw, name: str) -> Call:
    sizes = d.sizes(1)
    bins = d.between(2, min(sizes[0], 256 if d.dtype == torch.uint8 else 1 << 20))
    weights = d.dense(sizes, (0, 1), torch.float32) if d.chance(0.3) else None
    return call(
        name, d.tensor(sizes, (0, bins - 1)), weights, d.pick(0, bins)
    ).waiting()
