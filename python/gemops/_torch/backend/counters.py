"""Advances a graph's counters in one launch, where a cache has one for each layer."""

import torch
from torch.fx import Graph, Node

from gemops._torch.backend import nodes
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer


def advance_together(graph: Graph) -> None:
    """Makes a `_foreach_add_` of the graph's last writes that add one int to inputs."""
    updates: list[Node] = []
    node = graph.output_node().prev
    while nodes.is_input_update(node):
        updates.insert(0, node)
        node = node.prev
    buffers = Aliases(graph.nodes)
    groups: dict[tuple[torch.device, torch.dtype, int], list[Node]] = {}
    for update in updates:
        counter = nodes.first_operand(update)
        # The call goes before all of the updates, so none of them may read a counter.
        is_read_later = any(
            reader >= updates[0] and reader is not update
            for reader in buffers.readers(counter)
        )
        if (step := _increment(update)) is not None and not is_read_later:
            key = (value(counter).device, value(counter).dtype, step)
            groups.setdefault(key, []).append(update)

    merged = {key: group for key, group in groups.items() if len(group) > 1}
    for (*_, step), group in merged.items():
        counters = list(map(nodes.first_operand, group))
        Writer(updates[0]).giving(None, aten._foreach_add_.Scalar, counters, step)
    for update in (each for group in merged.values() for each in group):
        total = update.all_input_nodes[1]
        graph.erase_node(update)
        graph.erase_node(total)


def _increment(update: Node) -> int | None:
    """The int that the update adds to a single int, if nothing else uses the sum."""
    counter, total = update.all_input_nodes[0], update.all_input_nodes[-1]
    if total.target is not aten.add.Tensor or update.users or len(total.users) > 1:
        return None
    old, step, alpha = nodes.arguments(total).values()
    fits = (
        old is counter
        and alpha == 1
        and value(counter).dtype in nodes.INDEX_DTYPES
        and nodes.same_sizes([value(counter).numel()], [1])
    )
    return step if fits and type(step) is int and abs(step) < 1 << 31 else None
