"""Looks up a costly function of pixels in a table of its 256 results.

The same steps compute the table, so each result keeps its bits.
"""

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from gemops._torch.backend import effects, nodes, steps
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace

# Fewer elements would not pay for the table's kernel.
_LEAST_ELEMENTS = 1 << 20
# Each takes more instructions than a lookup.
_COSTLY = ("pow", "log", "log2", "log10", "log1p", "expm1", "tanh", "erf", "sin", "cos")
_CHEAP_EXPONENTS = (-1, -0.5, 0.5, 1, 2, 3)


def look_up_pixels(graph: Graph) -> None:
    """Rewrites a graph that has no gradients."""
    # For each node that depends only on one tensor of bytes: that tensor, and then the
    # steps from there.
    chains: dict[Node, list[Node]] = {}
    for node in graph.nodes:
        operands = node.all_input_nodes
        sources = {chains[a][0] if a in chains else a for a in operands}
        if len(sources) == 1 and _are_pixels(*sources) and _maps_elements(node):
            before = (each for a in operands for each in chains.get(a, [a]))
            chains[node] = [*dict.fromkeys(before), node]
    for node, chain in reversed(chains.items()):
        is_last = any(user not in chains for user in node.users)
        if is_last and any(map(_is_costly, chain[1:])):
            _look_up(chain)


def _are_pixels(node: Node) -> bool:
    return (
        nodes.is_strided(value(node))
        and value(node).dtype == torch.uint8
        and nodes.likely_count(node) >= _LEAST_ELEMENTS
    )


def _maps_elements(node: Node) -> bool:
    lowered = steps.lower(node)
    return (
        not isinstance(lowered, str)
        and nodes.is_tensor(node)
        and all(
            nodes.same_sizes(value(each).shape, value(node).shape)
            for each in node.all_input_nodes
        )
        and not effects.may_raise(node)
        and node.kwargs.get("memory_format") is None
        and (lowered.step.op == "copy" or steps.is_pointwise_op(lowered.step.op))
    )


def _is_costly(node: Node) -> bool:
    name = getattr(node.target, "_opname", None)
    return name in _COSTLY and not (name == "pow" and node.args[1] in _CHEAP_EXPONENTS)


def _look_up(chain: list[Node]) -> None:
    pixels, *between = chain
    node = between[-1]
    add, device = Writer(node), value(node).device
    ramp = add(aten.arange.default, 256, dtype=torch.int32, device=device)
    tables = {pixels: add.cast(ramp, torch.uint8)}
    for step in sorted(between):
        args, kwargs = map_arg((step.args, step.kwargs), tables.__getitem__)
        assert callable(step.target)
        tables[step] = add(step.target, *args, **kwargs)
    # The lookup's result is row-major, so the dims take their order in memory.
    order = nodes.dim_order(value(node))
    index = add.cast(add(aten.permute.default, pixels, order), torch.int32)
    found = add(aten.index.Tensor, tables[node], [index])
    if order != sorted(order):
        back = [order.index(dim) for dim in sorted(order)]
        found = add(aten.clone.default, add(aten.permute.default, found, back))
    if nodes.same_layout(value(found), value(node)):
        replace(node, found)
