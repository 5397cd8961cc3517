"""Spares a backward pass the zeros that stand for an unused result's gradient.

A model returns its logits beside their loss, and `backward()` reaches only the loss.
Autograd would fill a tensor with zeros as the logits' gradient, their *tangent*, for
the backward graph to add to the loss's. One zero with strides of 0 does as well.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._functorch._aot_autograd.schemas import OutputType, PlainTensorMeta
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, value

# The key of a Tangent in its placeholder's meta.
_TANGENT = "gemops_tangent"
# Keys of a forward graph's meta: for the tangents' placeholders, and for a result
# whose tangent may be one zero.
_PLACEHOLDERS = "gemops_tangents"
SPARED_RESULT = "gemops_spared_result"
# An attribute of the autograd.Function that AOTAutograd makes of both graphs.
_IS_PREPARED = "gemops_is_prepared"

_OWN_RESULTS = (OutputType.non_alias, OutputType.unsafe_view_alias)


class Tangent(NamedTuple):
    result: int  # Its result's position.
    dtype: torch.dtype
    device: torch.device
    # Its dims from the outermost in memory, or None if its strides may be 0.
    dim_order: list[int] | None


def link(forward: GraphModule, backward: GraphModule) -> None:
    """Keeps the tangents for `mark`, which needs metadata that partitioning lacks."""
    forward.meta[_PLACEHOLDERS] = [
        node
        for node in backward.graph.find_nodes(op="placeholder")
        if str(node.target).startswith("tangents")
    ]


def mark(forward: GraphModule) -> None:
    """Notes the tangents in both graphs, if one of them may be a single zero."""
    placeholders = forward.meta.pop(_PLACEHOLDERS)
    results = _results_with_tangents()
    if not 1 < len(results) == len(placeholders):
        return
    if not all(nodes.is_strided(value(each)) for each in placeholders):
        return
    spared = [each for each in placeholders if _is_only_added(each, placeholders)]
    if not spared:
        return
    for result, node in zip(results, placeholders, strict=True):
        fake = value(node)
        order = None if node in spared else nodes.dim_order(fake)
        node.meta[_TANGENT] = Tangent(result, fake.dtype, fake.device, order)
        if node in spared:
            forward.meta[SPARED_RESULT] = result


def _results_with_tangents() -> list[int]:
    """Empty unless the tangents are plain tensors, and all belong to results."""
    metadata: Any = TracingContext.get().fw_metadata
    kinds = (*metadata.subclass_inp_meta, *metadata.subclass_fw_graph_out_meta)
    if (
        metadata.num_mutated_inp_runtime_indices
        or metadata.num_intermediate_bases
        or metadata.tokens
        or not all(isinstance(each, PlainTensorMeta) for each in kinds)
        or any(
            each.output_type is OutputType.custom_function_view
            for each in metadata.output_info
        )
    ):
        return []
    return [
        position
        for position, each in enumerate(metadata.output_info)
        if each.requires_grad and each.output_type in _OWN_RESULTS
    ]


def _is_only_added(tangent: Node, tangents: Sequence[Node]) -> bool:
    """Whether each user adds it to a tensor that has the sum's layout already."""

    def is_such_a_sum(user: Node) -> bool:
        others = [each for each in user.all_input_nodes if each is not tangent]
        return (
            user.target is aten.add.Tensor
            and len(others) == 1
            and nodes.is_tensor(others[0])
            and others[0] not in tangents
            and nodes.same_layout(value(others[0]), value(user))
        )

    return all(map(is_such_a_sum, filter(nodes.reads_elements, tangent.users)))


def marked_in(graph: Graph) -> dict[int, Tangent]:
    """By their positions among the graph's inputs."""
    inputs = enumerate(graph.find_nodes(op="placeholder"))
    return {i: node.meta[_TANGENT] for i, node in inputs if _TANGENT in node.meta}


def fill_in(inputs: list[Any], tangents: dict[int, Tangent]) -> None:
    """Puts zeros in place of the tangents that autograd has left out."""
    for position, (result, dtype, device, order) in tangents.items():
        if inputs[position] is not None:
            continue
        sizes = torch._C._current_autograd_node()._input_metadata[result].shape
        if order is None:
            zeros = torch.zeros((), dtype=dtype, device=device).expand(sizes)
        else:
            zeros = torch.empty_permuted(sizes, order, dtype=dtype, device=device)
            zeros.zero_()
        inputs[position] = zeros


def without_zeros(
    compiled: Callable[..., Any], result: int | None
) -> Callable[..., Any]:
    """Wraps a compiled graph, so that autograd leaves its unused tangents out."""
    if result is None:
        return compiled

    @functools.wraps(compiled)
    def run(*inputs: Any) -> Any:
        results = compiled(*inputs)
        node: Any = results[result].grad_fn
        if hasattr(node, "_forward_cls"):
            node.set_materialize_grads(False)
            if not hasattr(node._forward_cls, _IS_PREPARED):
                _prepare_for_compiled_autograd(node._forward_cls)
        return results

    return run


def _prepare_for_compiled_autograd(function: Any) -> None:
    """Compiled autograd traces the backward graph itself, and so needs the zeros.

    It may be turned on after the forward pass. It begins by asking each node for a key.
    """
    key_of = function._compiled_autograd_key

    def restore_zeros(node: Any) -> Any:
        node.set_materialize_grads(True)
        return key_of(node)

    function._compiled_autograd_key = staticmethod(restore_zeros)
    setattr(function, _IS_PREPARED, True)
