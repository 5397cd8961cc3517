"""Puts nearest upsampling together again, which tracing turns into indexing.

Its gradient would be a scatter that sorts its indices, and ten times slower than eager.
"""

from typing import Any

import torch
from torch.fx import Graph, Node

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace

# An index times the reciprocal of one of these is exact.
_FACTORS = (1, 2, 4, 8, 16)


def restore(graph: Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten._unsafe_index.Tensor):
        a, indices = nodes.arguments(node).values()
        if _repeats_pixels(indices, value(a)):
            sizes = list(value(node).shape[2:])
            replace(node, Writer(node)(aten.upsample_nearest2d.default, a, sizes))
    target = aten._unsafe_index_put.default
    for node in graph.find_nodes(op="call_function", target=target):
        zeros, indices, grad, accumulates = nodes.arguments(node).values()
        if not (accumulates and zeros.target is aten.new_zeros.default):
            continue
        if _repeats_pixels(indices, value(zeros)) and nodes.is_backward(node):
            sizes = list(value(grad).shape[2:])
            op = aten.upsample_nearest2d_backward.default
            # As in eager, and unlike the scatter's, its layout follows the gradient's.
            replace(node, Writer(node)(op, grad, sizes, zeros.args[1]))


def _repeats_pixels(indices: list[Any], image: torch.Tensor) -> bool:
    if image.ndim != 4 or len(indices) != 4 or indices[:2] != [None, None]:
        return False
    rows, columns = indices[2:]
    return (
        image.is_floating_point()
        and _is_call(rows, aten.unsqueeze.default, -1)
        and _repeats_each(rows.args[0], image.shape[2])
        and _repeats_each(columns, image.shape[3])
    )


def _is_call(node: object, op: object, *last_arguments: object) -> bool:
    return (
        isinstance(node, Node)
        and node.target is op
        and (not last_arguments or node.args[1:] == last_arguments)
    )


def _repeats_each(index: Any, size: Any) -> bool:
    """Whether it is `((arange(size * f) + 0.0) * (1 / f)).long()`, for some factor."""
    if not (isinstance(size, int) and _is_call(index, aten._to_copy.default)):
        return False
    scaled = index.args[0]
    return any(
        _is_call(scaled, aten.mul.Tensor, 1 / factor)
        and _is_call(shifted := scaled.args[0], aten.add.Tensor, 0.0)
        and _is_call(ramp := shifted.args[0], aten.arange.default)
        and ramp.args == (size * factor,)
        and value(ramp).dtype == torch.float32
        for factor in _FACTORS
    )
