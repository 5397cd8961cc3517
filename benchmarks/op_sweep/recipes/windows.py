"""Recipes for pooling, upsampling and padding from an image's own edges."""

import math
from typing import Any

import torch
from torch import Tensor

from benchmarks.op_sweep.call import Call, call
from benchmarks.op_sweep.draw import Draw
from benchmarks.op_sweep.recipes.registry import FLOATS, recipe

# On a GPU, eager interpolates all planes of a position in one thread.
_INTERPOLATED_PLANES = 1 << 14


def _rank(name: str) -> int:
    return 1 if "1d" in name else 2


def _like_result(d: Draw, forward: Call) -> Tensor:
    return d.tensor(forward().shape, image=True)


def _window(d: Draw, rank: int) -> list[list[int]]:
    """Returns the sizes, the strides and the padding of a pooling window."""
    common = ((2, 2, 0), (2, 2, 0), (3, 2, 1), (3, 2, 1), (3, 1, 1), (3, 2, 0))
    size = d.random.randint(2, 7)
    window = d.pick(*common, *[(size, d.between(1, size), d.pick(0, size // 2))] * 3)
    return [[each] * rank for each in window]


@recipe(
    """max_pool1d max_pool2d max_pool2d_with_indices
    max_pool2d_with_indices_backward""",
    FLOATS,
)
def _max_pool(d: Draw, name: str) -> Call:
    rank = _rank(name)
    x, window = d.tensor(d.image(rank), image=True), _window(d, rank)
    dilation = 2 if window[0][0] <= 3 and d.chance(0.1) else 1
    options = (*window, [dilation] * rank, d.chance(0.2))
    forward = call(name.removesuffix("_backward"), x, *options)
    if name == forward.name:
        return forward
    y, indices = forward()
    return call(name, d.tensor(y.shape, image=True), x, *options, indices).reading(1, 0)


@recipe(
    """avg_pool2d avg_pool2d_backward _adaptive_avg_pool2d
    _adaptive_avg_pool2d_backward adaptive_avg_pool2d""",
    FLOATS,
)
def _average_pool(d: Draw, name: str) -> Call:
    x = d.tensor(d.image(2), image=True)
    options: tuple[Any, ...]
    if "adaptive" in name:
        options = ()
        output = [d.pick(2, 3, 6, 7, x.shape[-1] // 2)] * 2
        output[0] = min(output[0], x.shape[-2])
        forward = call("_adaptive_avg_pool2d", x, output)
        if name == "adaptive_avg_pool2d":  # Only its `out=` form has a kernel.
            return call(
                torch.ops.aten.adaptive_avg_pool2d.out, x, output, out=forward()
            ).reading(2, 0)
    else:
        options = (*_window(d, 2), d.chance(0.2), d.chance(0.7), None)
        forward = call("avg_pool2d", x, *options)
    if name == forward.name:
        return forward
    return (
        call(name, _like_result(d, forward), x, *options).reading(1, 0).judged_on_cpu()
    )


@recipe(
    """upsample_nearest1d upsample_nearest1d_backward upsample_nearest2d
    upsample_nearest2d_backward _upsample_nearest_exact1d
    _upsample_nearest_exact1d_backward _upsample_nearest_exact2d
    _upsample_nearest_exact2d_backward upsample_linear1d upsample_linear1d_backward
    upsample_bilinear2d upsample_bilinear2d_backward""",
    FLOATS,
)
def _upsample(d: Draw, name: str) -> Call:
    rank, scale = _rank(name), d.pick(2, 2, 2, 4, 3, 1.5, 1.37, 0.5, 0.71)
    share = min(1, 1 / scale**rank)
    if "linear" in name:
        sizes, options = d.image(rank, share, _INTERPOLATED_PLANES), [d.chance(0.3)]
    else:
        sizes, options = d.image(rank, share), []
    output = [int(extent * scale) for extent in sizes[2:]]
    if name.endswith("backward"):
        grad = d.tensor([*sizes[:2], *output], image=True)
        return call(name, grad, output, sizes, *options).judged_on_cpu()
    made = call(name, d.tensor(sizes, image=True), output, *options)
    taps = 2**rank if "linear" in name else 1
    return made.reading(0, taps * math.prod([*sizes[:2], *output]))


@recipe(
    """reflection_pad1d reflection_pad1d_backward reflection_pad2d
    reflection_pad2d_backward replication_pad1d replication_pad1d_backward
    replication_pad2d replication_pad2d_backward""",
    FLOATS,
)
def _pad(d: Draw, name: str) -> Call:
    rank = _rank(name)
    x = d.tensor(d.image(rank), image=True)
    pad = [d.pick(1, 1, 2, 3, 4)] * (2 * rank)
    if d.chance(0.3):
        pad = [d.random.randint(0, 6) for _ in pad]
    forward = call(name.removesuffix("_backward"), x, pad)
    if name == forward.name:
        return forward
    return call(name, _like_result(d, forward), x, pad).reading(1, 0)
