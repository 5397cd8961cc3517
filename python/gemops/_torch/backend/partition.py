"""Partitions a joint graph into a forward and a backward graph.

PyTorch's min-cut partitioner saves few tensors, and has the backward pass recompute
the rest. Left alone it would also recompute from an input or a result that the
program has overwritten since, and under a small memory budget it would draw random
numbers again. This module forbids both.
"""

from collections.abc import Sequence
from typing import Any

from torch._functorch import config
from torch._functorch.compile_utils import fx_graph_cse
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._ops import HigherOrderOperator, OpOverload
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from gemops._torch.backend import (
    aliases,
    capturable,
    effects,
    nodes,
    out_arguments,
    reinplace,
    rewrite,
    tangents,
)
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import infer

# Keys of node.meta.
_SAVED_IN_EAGER = "gemops_saved_in_eager"
_IS_SNAPSHOT = "gemops_is_snapshot"
_REGION_BUDGET = "_region_activation_memory_budget"

# At exactly 0 the partitioner saves the inputs alone, whatever is marked as saved.
_LEAST_BUDGET = 1e-9


def partition(
    joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any
) -> tuple[GraphModule, GraphModule]:
    """A `partition_fn` for AOTAutograd. Call it inside `effects.kept_by_tracing`."""
    _tag_custom_backwards(joint.graph)
    # A kernel that writes to one of two equal tensors must not be given the other.
    if config.cse and not any(map(reinplace.wraps_writing_kernel, joint.graph.nodes)):
        # Here every draw counts as a side effect, so no two are merged.
        joint.graph = fx_graph_cse(joint.graph)
    graph = joint.graph

    def results() -> Sequence[Any]:
        return nodes.returned(graph)[:num_fwd_outputs]

    with effects.kept_by_tracing(False):
        out_arguments.drop_needless_copies(graph)
        effects.anchor_unneeded(graph, results())
        rewrite.expose_steps(joint)
        _snapshot_what_may_change(graph, results())
        _forbid_drawing_again(graph)
        _inline_known_sizes(graph)
        with config.patch(
            activation_memory_budget=_raise_zero_budgets(graph),
            cse=False,
            # A checkpoint would otherwise draw other random numbers than eager's.
            graphsafe_rng_functionalization=False,
        ):
            forward, backward = min_cut_rematerialization_partition(
                joint, inputs, num_fwd_outputs=num_fwd_outputs, **options
            )
        _read_past_snapshots(forward)
    for saved in nodes.returned(forward.graph)[num_fwd_outputs:]:
        if _SAVED_IN_EAGER not in saved.meta:
            saved.meta[nodes.PRIVATE_TAG] = True
    forward.meta[nodes.VISIBLE_COUNT] = num_fwd_outputs
    _mark_stationary(forward, backward, options.get("static_lifetime_input_indices"))
    tangents.link(forward, backward)
    return forward, backward


def _mark_stationary(forward: GraphModule, backward: GraphModule, given: Any) -> None:
    """A saved tensor has the same name in both graphs."""
    capturable.mark_stationary(forward.graph, given or ())
    names = {n.name for n in forward.graph.nodes if capturable.STATIONARY_TAG in n.meta}
    inputs = backward.graph.find_nodes(op="placeholder")
    positions = [i for i, node in enumerate(inputs) if node.name in names]
    capturable.mark_stationary(backward.graph, positions)


def _tag_custom_backwards(graph: Graph) -> None:
    """Tracing tags all nodes but those of an autograd.Function's own backward."""
    for node in graph.nodes:
        if node.op == "call_function":
            node.meta.setdefault("partitioner_tag", "is_backward")


def _is_checkpointed(node: Node) -> bool:
    return node.meta.get("recompute") in (
        CheckpointPolicy.MUST_RECOMPUTE,
        CheckpointPolicy.PREFER_RECOMPUTE,
    )


def _forbid_recomputing(node: Node) -> None:
    """Makes the backward pass get the node, or a later value, as a saved tensor."""
    node.meta["recompute"] = CheckpointPolicy.MUST_SAVE


def _snapshot_what_may_change(graph: Graph, results: Sequence[Any]) -> None:
    """Makes the forward pass read copies of the inputs and results that may change.

    If eager does not save a tensor, a program may write to it before the backward
    pass. The partitioner can save the copy instead, or any value computed from it.
    `_read_past_snapshots` removes the copies that it does not save.
    """
    buffers = Aliases(graph.nodes)
    for node in filter(_reads_saved_tensors, graph.nodes):
        for operand in node.all_input_nodes:
            if _SAVED_IN_EAGER not in operand.meta:
                for alias in buffers.of(operand):
                    alias.meta[_SAVED_IN_EAGER] = True

    shared = [*graph.find_nodes(op="placeholder"), *results]
    for buffer in dict.fromkeys(
        buffers.buffer(each) for each in shared if isinstance(each, Node)
    ):
        if _SAVED_IN_EAGER not in buffer.meta:
            for alias in buffers.of(buffer):
                _snapshot(alias)


def _reads_saved_tensors(node: Node) -> bool:
    """Whether eager saves the node's operands too, and so refuses a write to them."""
    return (nodes.is_backward(node) or _is_checkpointed(node)) and _computes(node)


def _computes(node: Node) -> bool:
    """Whether the node makes new values from the elements of its operands."""
    return (
        node.op == "call_function"
        and nodes.reads_elements(node)
        and not (
            aliases.is_view(node) or nodes.mutates(node) or effects.is_anchor(node)
        )
    )


def _snapshot(alias: Node) -> None:
    users = list(filter(_computes, alias.users))
    if not users or not nodes.is_strided(value(alias)):
        return
    fake = infer(alias, aten.clone.default, (value(alias),), {})
    with alias.graph.inserting_before(min(users)):
        copy = alias.graph.call_function(aten.clone.default, (alias,))
    copy.meta.update({"val": fake, "partitioner_tag": "is_forward", _IS_SNAPSHOT: True})
    for user in users:
        user.replace_input_with(alias, copy)
    # The partitioner then also prefers a copy of half logits to their float32
    # probabilities.
    effects.save_for_backward(copy)


def _read_past_snapshots(forward: GraphModule) -> None:
    """Makes the forward pass read the originals, so that only saved copies remain."""
    for copy in list(forward.graph.nodes):
        if _IS_SNAPSHOT not in copy.meta:
            continue
        for user in list(copy.users):
            if effects.is_anchor(user):
                forward.graph.erase_node(user)
            elif user.op != "output":
                user.replace_input_with(copy, nodes.first_operand(copy))
    forward.graph.eliminate_dead_code()
    forward.recompile()


def _forbid_drawing_again(graph: Graph) -> None:
    """Keeps the backward pass from recomputing a random op.

    An activation checkpoint is exempt, since it restores the generator first.
    """
    for node in graph.nodes:
        # Another library's op may draw without saying so.
        is_foreign = isinstance(node.target, HigherOrderOperator) or (
            isinstance(node.target, OpOverload)
            and node.target.namespace not in ("aten", "prims", "_c10d_functional")
        )
        if nodes.is_backward(node):
            if effects.draws(node):
                node.meta["partitioner_tag"] = "must_be_in_backward"
        elif (is_foreign or effects.draws(node)) and not _is_checkpointed(node):
            _forbid_recomputing(node)


def _raise_zero_budgets(graph: Graph) -> float:
    """Raises nodes' memory budgets above 0, and returns a global one that is too."""
    for node in graph.nodes:
        for notes, key in (
            (node.meta, "memory_budget"),
            (node.meta.get("custom") or {}, _REGION_BUDGET),
        ):
            if notes.get(key) == 0:
                notes[key] = _LEAST_BUDGET
    return float(config.activation_memory_budget or _LEAST_BUDGET)


def _inline_known_sizes(graph: Graph) -> None:
    """Replaces each read of a size that is no longer symbolic by its value.

    PyTorch's partitioner raises on a node whose value is a plain int.
    """
    for node in graph.find_nodes(op="call_function", target=aten.sym_size.int):
        size: Any = node.meta.get("val")
        is_known = type(size) is int
        if is_known and all(each.op != "output" for each in node.users):
            node.replace_all_uses_with(size)
            graph.erase_node(node)
