"""Keeps the layout of a tensor that a call is given as `out=`.

Tracing replaces such a tensor by the op's new result, whose strides follow the
operands. Eager leaves the tensor's own. Tracing does keep those in a `copy_`, so
Dynamo's graph is changed to compute into a new tensor and copy from it. The copies
that change no layout are dropped again from the traced graph.
"""

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from gemops._torch.backend import aliases, eager, nodes
from gemops._torch.backend.nodes import aten, example, value


def write_by_copying(module: GraphModule) -> None:
    """Rewrites Dynamo's graph, and the bodies of its higher-order ops."""
    for each in eager.graphs_in(module):
        calls = list(filter(_overwrites_out, each.graph.nodes))
        for node in calls:
            _write_by_copying(node)
        if calls:
            each.recompile()


def _overwrites_out(node: Node) -> bool:
    """False for another library's function, which may read its `out` too."""
    if node.op != "call_function" or node.kwargs.get("out") is None:
        return False
    owner = getattr(node.target, "__module__", None) or ""
    if owner.startswith("torch._ops."):
        return owner == "torch._ops.aten"
    return owner.partition(".")[0] == "torch"


def _write_by_copying(node: Node) -> None:
    graph, given = node.graph, node.kwargs["out"]
    node.replace_all_uses_with(given)  # type: ignore[arg-type]

    def stand_in(out: Node) -> Node:
        if not nodes.is_strided(example(out)):
            return out
        with graph.inserting_before(node):
            new = graph.call_function(torch.empty_like, (out,))
        with graph.inserting_after(node):
            copy = graph.call_method("copy_", (out, new))
        for each in (new, copy):
            each.meta = {**node.meta, "example_value": example(out)}
        return new

    node.update_kwarg("out", map_arg(given, stand_in))


def drop_needless_copies(graph: Graph) -> None:
    """Replaces a traced copy by its source, if that is new and is laid out alike."""
    for node in graph.find_nodes(op="call_function", target=aten.copy.default):
        old, source = node.args[:2]
        if (
            isinstance(old, Node)
            and isinstance(source, Node)
            and aliases.is_fresh(source)
            and len(source.users) == 1
            and not (aliases.is_view(old) or aliases.is_view(source))
            and _are_alike(value(node), value(source))
        ):
            node.replace_all_uses_with(source)
            graph.erase_node(node)


def _are_alike(a: torch.Tensor, b: torch.Tensor) -> bool:
    return (
        nodes.is_strided(a)
        and nodes.is_strided(b)
        and (a.dtype, a.device) == (b.dtype, b.device)
        and nodes.same_view(a, b)
    )
