"""Computes once the small values that each of a model's layers computes alike."""

from typing import Any

from torch._ops import OpOverload
from torch.fx import Graph, Node

from gemops._torch.backend import aliases, effects, nodes, reinplace
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.writer import replace

# A merged value lives longer, which for a larger one could raise the peak of memory.
_MOST_ELEMENTS = 1 << 16


def merge_equal(graph: Graph) -> None:
    """Rewrites a functional graph."""
    firsts: dict[tuple[Any, str], Node] = {}
    for node in private_values(graph):
        # Unlike the numbers themselves, their texts tell 1 from 1.0, and 0 from -0.
        first = firsts.setdefault((node.target, repr((node.args, node.kwargs))), node)
        if first is not node:
            replace(node, first)
            graph.erase_node(node)


def private_values(graph: Graph) -> list[Node]:
    """The small results of pure ops, for which any equal tensor can stand in."""
    # A kernel that writes to one of two equal tensors must not be given the other.
    if any(
        reinplace.wraps_writing_kernel(node)
        or (nodes.mutates(node) and not nodes.is_input_update(node))
        for node in graph.nodes
    ):
        return []
    buffers = Aliases(graph.nodes)
    # The program, or another library's op, may write to these or keep them.
    exposed = {
        buffers.buffer(operand)
        for node in graph.nodes
        if not (nodes.is_built_in(node) or nodes.is_pick(node))
        for operand in node.all_input_nodes
    }
    return [
        node
        for node in graph.nodes
        if _can_be_shared(node) and buffers.buffer(node) not in exposed
    ]


def _can_be_shared(node: Node) -> bool:
    return (
        isinstance(node.target, OpOverload)
        and nodes.is_built_in(node)
        and nodes.is_strided(nodes.value(node))
        and (aliases.is_view(node) or nodes.likely_count(node) <= _MOST_ELEMENTS)
        and not (nodes.mutates(node) or nodes.was_in_place(node) or effects.draws(node))
        and "empty" not in node.target._schema.name
        and "unbacked_bindings" not in node.meta
    )
