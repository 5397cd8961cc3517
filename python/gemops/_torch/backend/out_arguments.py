"""Keeps the effects that a tensor given as `out=` has in eager.

Tracing replaces such a tensor by the op's new result, whose strides follow the
operands. Eager leaves the tensor's own. Tracing does keep those in a `copy_`, so
Dynamo's graph is changed to compute into a new tensor and copy from it. The copies
that change no layout are dropped again from the traced graph.
"""

from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from gemops._torch.backend import aliases, eager, nodes
from gemops._torch.backend.nodes import aten, example, value

# These compute in the dtype of `out`, as the ops that take a `dtype` do.
_VARIANCES = (aten.var, aten.std)


def write_by_copying(module: GraphModule) -> None:
    """Rewrites Dynamo's graph, and the bodies of its higher-order ops.

    Raises:
        MustRunEagerlyError: Tracing would compute a call in the wrong dtype.
    """
    for each in eager.graphs_in(module):
        calls = list(filter(_outs, each.graph.nodes))
        if any(map(_takes_dtype_from_out, calls)):
            raise eager.MustRunEagerlyError("`out=` sets the dtype of a reduction")
        for node in calls:
            _write_by_copying(node)
        if calls:
            each.recompile()


def _outs(node: Node) -> dict[str, Any]:
    """The arguments that a call of PyTorch's own writes its results to, by name."""
    owner = getattr(node.target, "__module__", None) or ""
    is_foreign_op = owner.startswith("torch._ops.") and owner != "torch._ops.aten"
    if owner.partition(".")[0] != "torch" or is_foreign_op:
        return {}
    names = ["out"]
    if isinstance(node.target, OpOverload):
        names = [each.name for each in node.target._schema.arguments if each.is_out]
    return {name: node.kwargs[name] for name in names if node.kwargs.get(name)}


def _takes_dtype_from_out(node: Node) -> bool:
    """As `sum` of halves does if `out` is float32, so that it does not overflow."""
    name = getattr(node.target, "__name__", "").partition(".")[0]
    packet: Any = getattr(aten, name, None)
    if node.kwargs.get("dtype") is not None or not hasattr(packet, "overloads"):
        return False
    schemas = (getattr(packet, each)._schema for each in packet.overloads())
    takes_dtype = any(each.name == "dtype" for s in schemas for each in s.arguments)
    operand = example(nodes.first_operand(node))
    return (
        (takes_dtype or packet in _VARIANCES)
        and isinstance(operand, torch.Tensor)
        and example(tree_leaves(_outs(node))[0]).dtype != operand.dtype
    )


def _write_by_copying(node: Node) -> None:
    graph, outs = node.graph, _outs(node)
    results: Any = tuple(outs.values())
    node.replace_all_uses_with(results if len(results) > 1 else results[0])

    def stand_in(out: Node) -> Node:
        if not nodes.is_strided(example(out)):
            return out
        # `torch.empty` leaves these values. For other ops, tracing drops the clone.
        with graph.inserting_before(node):
            new = graph.call_method("clone", (out,))
        with graph.inserting_after(node):
            copy = graph.call_method("copy_", (out, new))
        for each in (new, copy):
            each.meta = {**node.meta, "example_value": example(out)}
        return new

    node.kwargs = {**node.kwargs, **{k: map_arg(v, stand_in) for k, v in outs.items()}}


def drop_needless_copies(graph: Graph) -> None:
    """Replaces a traced copy by its source, if that is new and is laid out alike.

    The overwritten value may then be unneeded, so call `effects.anchor_unneeded` after.
    """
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
    """Even a dim of size 1 counts, since a convolution picks its layout by that."""
    return (
        nodes.is_strided(a)
        and nodes.is_strided(b)
        and a.device == b.device
        and nodes.same_view(a, b)
        and nodes.same_sizes(a.stride(), b.stride())
    )
