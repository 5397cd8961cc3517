"""Pooling and upsampling as steps, where each result reads a small, fixed window.

The steps take the window's pixels in the order of the ops' own kernels, and so give the
same bits.
"""

import functools
import itertools
import math
from typing import Any

import torch
from torch.fx import Graph, Node

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.steps import Kind, Step, rule_for
from gemops._torch.backend.writer import Writer, replace

# A larger window is faster in its op's own kernel, which loops over it.
_MOST_PIXELS = 4
_NOT_SMALL = "its windows are not small and whole, or its sizes change"


def drop_unused_indices(graph: Graph) -> None:
    """Max pooling is traced with its indices, which are most of what it writes."""
    target = aten.max_pool2d_with_indices.default
    for node in graph.find_nodes(op="call_function", target=target):
        picks = [pick for pick in node.users if pick.users]
        if len(picks) == 1 and picks[0].args[1:] == (0,):
            op, fake = aten.max_pool2d.default, value(picks[0])
            replace(picks[0], Writer(node).giving(fake, op, *node.args, **node.kwargs))


def _pair(values: list[Any]) -> list[Any]:
    return [values[0], values[-1]]


def _like(result: torch.Tensor, image: Step) -> Step:
    layout = "row_major" if nodes.is_row_major(result) else "channels_last"
    return Step("copy", image, result.dtype, layout)


def _factors(small: torch.Tensor, large: torch.Tensor) -> list[int] | None:
    """How many times as high and wide `large` is, if that is 1, 2 or 4 times."""
    sizes = (*small.shape[1:], *large.shape[2:])
    if small.ndim != 4 or not all(isinstance(n, int) and n > 0 for n in sizes):
        return None
    factors = [large.shape[dim] / small.shape[dim] for dim in (2, 3)]
    return list(map(int, factors)) if set(factors) <= {1, 2, 4} else None


def _in_windows(small: torch.Tensor, factors: list[int]) -> list[int]:
    """The large image's sizes, as [n, c, h, factor, w, factor]."""
    channels, height, width = small.shape[1:]
    return [-1, channels, height, factors[0], width, factors[1]]


def _pixels(large: Step | Node, small: torch.Tensor, factors: list[int]) -> list[Step]:
    """An image like `small` for each pixel of a window, in row-major order."""
    windows = Step("reshape", large, _in_windows(small, factors))
    return [
        Step("select", Step("select", windows, 5, column), 3, row)
        for row, column in itertools.product(*map(range, factors))
    ]


def _sum(large: Node, small: torch.Tensor, factors: list[int]) -> Step:
    first, *others = _pixels(Step("widen", large), small, factors)
    return functools.reduce(
        functools.partial(Step, "add"), others, Step("add", first, 0)
    )


def _repeated(
    image: Step | Node, small: torch.Tensor, factors: list[int], result: torch.Tensor
) -> Step:
    spaced = Step("unsqueeze", Step("unsqueeze", image, 3), 5)
    wide = Step("expand", spaced, _in_windows(small, factors))
    if nodes.is_row_major(result):
        dense = Step("copy", wide, result.dtype, "row_major")
    else:
        turned = Step("permute", wide, [0, 2, 3, 4, 5, 1])
        copy = Step("copy", turned, result.dtype, "row_major")
        dense = Step("permute", copy, [0, 5, 1, 2, 3, 4])
    return Step("reshape", dense, [-1, *result.shape[1:]])


def _scales_are(factors: list[int], scales: tuple[float | None, ...]) -> bool:
    return all(s in (None, f) for s, f in zip(scales, factors, strict=True))


@rule_for(Kind.STANDALONE, aten.upsample_nearest2d.default)
def _upsample(result: torch.Tensor, a: Node, _: Any, *scales: Any) -> Step | str:
    factors = _factors(value(a), result)
    if factors is None or not _scales_are(factors, scales):
        return "its factors are not small powers of two"
    return _repeated(a, value(a), factors, result)


@rule_for(Kind.STANDALONE, aten.upsample_nearest2d_backward.default)
def _downsample(result: torch.Tensor, grad: Node, *options: Any) -> Step | str:
    factors = _factors(result, value(grad))
    if (
        not factors
        or math.prod(factors) > _MOST_PIXELS
        or not _scales_are(factors, options[2:])
    ):
        return _NOT_SMALL
    return _like(result, _sum(grad, result, factors))


def _tiles(
    small: torch.Tensor, large: torch.Tensor, kernel: Any, stride: Any, padding: Any
) -> list[int] | None:
    """The sizes of pooling's windows, if they are small and cover `large` once."""
    factors = _factors(small, large)
    is_tiling = factors == _pair(kernel) == _pair(stride or kernel) and not any(padding)
    is_small = factors is not None and math.prod(factors) <= _MOST_PIXELS
    return factors if is_tiling and is_small and small.is_floating_point() else None


@rule_for(Kind.STANDALONE, aten.max_pool2d.default)
def _max_pool(result: torch.Tensor, a: Node, *window: Any) -> Step | str:
    factors = _tiles(result, value(a), *window[:3])
    if factors is None or _pair(window[3]) != [1, 1]:
        return _NOT_SMALL
    pixels = _pixels(a, result, factors)
    return _like(result, functools.reduce(functools.partial(Step, "maximum"), pixels))


@rule_for(Kind.STANDALONE, aten.avg_pool2d.default)
def _average(result: torch.Tensor, a: Node, *window: Any) -> Step | str:
    factors = _tiles(result, value(a), *window[:3])
    if factors is None:
        return _NOT_SMALL
    divisor = window[-1] or math.prod(factors)
    return _like(result, Step("div", _sum(a, result, factors), divisor))


@rule_for(Kind.STANDALONE, aten.avg_pool2d_backward.default)
def _share(result: torch.Tensor, grad: Node, _: Node, *window: Any) -> Step | str:
    factors = _tiles(value(grad), result, *window[:3])
    if factors is None:
        return _NOT_SMALL
    share = Step("div", Step("widen", grad), window[-1] or math.prod(factors))
    # The kernel's sum starts from 0, which turns -0 into 0.
    return _repeated(Step("add", share, 0), value(grad), factors, result)
