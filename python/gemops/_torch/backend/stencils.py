"""Fuses an assignment to most of a tensor with the steps that compute both.

    new = old.clone()
    new[1:-1, 1:-1] = old[2:, 1:-1] + old[:-2, 1:-1]

would store the clone, store the sum, and copy one into the other. Here the sum is
computed at the whole size, from padded operands, and a mask chooses between the two.
"""

from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from gemops._torch.backend import aliases, nodes, steps
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace

# A smaller part is cheaper to write by itself.
_LEAST_SHARE = 0.75
_MOST_DEPTH = 24

# For some dims, how many positions lie before a part, and after it.
_Margins = dict[int, tuple[int, int]]


def fuse_assignments(graph: Graph) -> None:
    """Rewrites a functional graph. The nodes that it replaces are left dead."""
    inner: set[Node] = set()
    scatters = graph.find_nodes(op="call_function", target=aten.slice_scatter.default)
    for node in reversed(scatters):
        if node in inner:
            continue
        part, margins = _assigned_part(node, inner)
        if margins and _gains(node, part, margins):
            _Assignment(node, margins).replace_by_steps(part)


def _margins_of(whole: Node, dim: int, start: Any, end: Any, step: Any) -> _Margins:
    """Those of a slice. Empty if it has gaps, or they may change."""
    dim %= value(whole).ndim
    size = value(whole).shape[dim]
    if step != 1 or not all(isinstance(n, int | None) for n in (size, start, end)):
        return {}
    first, last, _ = slice(start, end).indices(size)
    return {dim: (first, size - last)}


def _sliced(node: Node) -> tuple[Node, _Margins]:
    """The tensor that slices along different dims take the node from."""
    margins: _Margins = {}
    while node.target is aten.slice.Tensor:
        own = _margins_of(*nodes.arguments(node).values())
        if not own or own.keys() & margins.keys():
            break
        node, margins = nodes.first_operand(node), margins | own
    return node, margins


def _assigned_part(scatter: Node, inner: set[Node]) -> tuple[Node, _Margins]:
    """Follows the scatters, one for each dim, that tracing makes of one assignment."""
    whole, part = nodes.first_operand(scatter), scatter
    margins: _Margins = {}
    while part.target is aten.slice_scatter.default:
        base, source, *rest = nodes.arguments(part).values()
        own = _margins_of(base, *rest)
        is_next = not margins or _sliced(base) == (whole, margins)
        if not own or own.keys() & margins.keys() or not is_next:
            break
        inner.add(part)
        part, margins = source, margins | own
    return part, margins


def _is_elementwise(node: Node) -> bool:
    """Whether it is a step that can neither raise nor move an element."""
    lowered = steps.lower(node)
    if isinstance(lowered, str) or not nodes.is_tensor(node):
        return False
    if node.target is aten.copy.default:
        # In its place, a source without dims would change how later steps promote.
        source: Any = node.args[1]
        stays_put = isinstance(source, Node) and value(source).ndim > 0
    else:
        stays_put = steps.is_pointwise_op(lowered.step.op)
    return stays_put and value(node).is_floating_point()


def _gains(scatter: Node, part: Node, margins: _Margins) -> bool:
    whole = nodes.first_operand(scatter)
    count = nodes.likely_count(whole)
    return (
        # A CPU copies each padded operand, which costs it as much as the passes do.
        nodes.is_large_on_gpu(whole)
        and nodes.likely_count(part) >= _LEAST_SHARE * count
        and all(isinstance(size, int) for size in value(whole).shape)
        and nodes.is_row_major(value(whole))
        # A size of 1 will stand for a broadcast.
        and all(value(part).shape[dim] > 1 for dim in margins)
        and value(part).dtype == value(whole).dtype
        and _is_elementwise(part)
        # A tensor that is in memory anyway is better written in place.
        and steps.is_step(whole)
        and not aliases.is_view(whole)
    )


class _Assignment:
    def __init__(self, scatter: Node, margins: _Margins) -> None:
        self._scatter, self._margins = scatter, margins
        self._whole, self._add = nodes.first_operand(scatter), Writer(scatter)
        fake = value(scatter)
        self._sizes = [
            size - sum(margins.get(dim, ())) for dim, size in enumerate(fake.shape)
        ]
        self._grown: dict[Node, Node] = {}

    def replace_by_steps(self, part: Node) -> None:
        add, fake = self._add, value(self._scatter)
        true = add(
            aten.scalar_tensor.default, True, dtype=torch.bool, device=fake.device
        )
        sizes = [n if dim in self._margins else 1 for dim, n in enumerate(self._sizes)]
        is_inside = self._padded(add(aten.expand.default, true, sizes))
        result = add(aten.where.self, is_inside, self._grow(part, 0), self._whole)
        if not nodes.same_layout(value(result), fake):
            layout = torch.contiguous_format
            result = add(aten.clone.default, result, memory_format=layout)
        replace(self._scatter, result)

    def _grow(self, node: Node, depth: int) -> Node:
        """A tensor that broadcasts to the whole, and is `node` inside the margins."""
        if not nodes.is_tensor(node) or node in self._grown:
            return self._grown.get(node, node)
        source, margins = _sliced(node)
        if margins == self._margins and nodes.same_sizes(
            value(source).shape, value(self._whole).shape
        ):
            grown = source
        elif depth < _MOST_DEPTH and len(node.users) == 1 and _is_elementwise(node):
            grown = self._compute(node, depth + 1)
        else:
            grown = self._padded(node)
        self._grown[node] = grown
        return grown

    def _compute(self, node: Node, depth: int) -> Node:
        if node.target is aten.copy.default:
            source: Any = node.args[1]
            return self._add.cast(self._grow(source, depth), value(node).dtype)
        given = map_arg((node.args, node.kwargs), lambda a: self._grow(a, depth))
        assert callable(node.target)
        return self._add(node.target, *given[0], **given[1])

    def _padded(self, node: Node) -> Node:
        """Pads the dims that it does not broadcast along."""
        widths: list[int] = []
        for dim in range(-1, -value(node).ndim - 1, -1):
            margins = self._margins.get(dim % len(self._sizes), (0, 0))
            widths += (0, 0) if nodes.likely(value(node).shape[dim]) == 1 else margins
        return (
            self._add(aten.constant_pad_nd.default, node, widths)
            if any(widths)
            else node
        )
