"""Keeps attention on the kernels that eager gives it.

In eager mode, model code omits a mask that is all true or causal. It cannot inspect a
mask while it is being traced, so it passes it, and PyTorch then picks a slower kernel
or a chain of plain ops. This pass evaluates the masks that depend on no input, and
drops those two kinds.
"""

import functools
import re
import sys
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, GraphModule, Node

from gemops._torch.backend import constants, nodes
from gemops._torch.backend.eager import MustRunEagerlyError
from gemops._torch.backend.nodes import example

PYTORCHS = torch.nn.functional.scaled_dot_product_attention
_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
# The code that makes such a mask only while it is traced.
_OMITS_MASKS_IN_EAGER = re.compile(r"transformers/\w*mask\w*\.py")


def calls_in(graph: Graph) -> list[tuple[Node, dict[str, Any]]]:
    """Each call of attention in one of Dynamo's graphs, and its arguments by name."""
    return [
        (node, {**dict(zip(_PARAMETERS, node.args, strict=False)), **node.kwargs})
        for node in graph.find_nodes(op="call_function", target=PYTORCHS)
    ]


def simplify_masks(module: GraphModule, explains: bool) -> None:
    """Rewrites the calls in one of Dynamo's graphs.

    Raises:
        MustRunEagerlyError: A mask does not fit, which only eager reports.
    """
    graph = module.graph
    constant = functools.cache(constants.value_of)
    unused: set[Node] = set()
    for node, given in calls_in(graph):
        mask = given.get("attn_mask")
        if not isinstance(mask, Node) or given.get("is_causal"):
            continue
        query, key = (example(given[name]) for name in _PARAMETERS[:2])
        if query.is_nested:
            continue
        if not _fits(example(mask), query, key):
            raise MustRunEagerlyError("an attention mask does not fit its scores")
        # On a GPU, each kernel of attention draws its dropout in its own way.
        if query.is_cuda and given.get("dropout_p") and not _is_absent_in_eager(mask):
            continue
        kind = _kind_of(constant(mask), query, key)
        if kind is not None:
            given |= {"attn_mask": None, "is_causal": kind == "causal"}
            unused |= nodes.ancestors(mask)
            if not _is_absent_in_eager(mask):
                _keep_layout(node)
            if explains:
                print(f"gemops: attention needs no {kind} mask", file=sys.stderr)
        elif query.is_cuda and _is_expanded(example(mask)):
            with graph.inserting_before(node):
                given["attn_mask"] = graph.call_method("contiguous", (mask,))
        else:
            continue
        node.args, node.kwargs = (), given
    for node in sorted(unused, reverse=True):
        if not node.users:
            graph.erase_node(node)
    module.recompile()


def _keep_layout(call: Node) -> None:
    """Without its mask the call may run another kernel, whose strides differ."""
    result = example(call)
    if not nodes.is_strided(result):
        return
    order = nodes.dim_order(result)
    with call.graph.inserting_after(call):
        kept = call.graph.call_function(dense_in_order, (call, order))
    kept.meta.update(call.meta)
    call.replace_all_uses_with(kept, lambda user: user is not kept)


def dense_in_order(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    """`order` lists the dims from the outermost in memory to the innermost."""
    if tensor.permute(order).is_contiguous():
        return tensor
    back = [order.index(dim) for dim in range(tensor.ndim)]
    return tensor.permute(order).contiguous().permute(back)


def _fits(mask: torch.Tensor, query: torch.Tensor, key: torch.Tensor) -> bool:
    """Whether the mask broadcasts to the scores, without making them larger."""
    sizes, of_query, of_key = (
        [nodes.likely(size) for size in reversed(each.shape)]
        for each in (mask, query, key)
    )
    rank = max(len(of_query), len(of_key))
    of_query, of_key = (each + [1] * (rank - len(each)) for each in (of_query, of_key))
    scores = [of_key[1], of_query[1], *map(max, of_query[2:], of_key[2:])]
    return len(sizes) <= rank and all(
        size in (1, whole) for size, whole in zip(sizes, scores, strict=False)
    )


def _is_absent_in_eager(mask: Node) -> bool:
    return any(
        _OMITS_MASKS_IN_EAGER.search(each.stack_trace or "")
        for each in nodes.ancestors(mask)
    )


def _is_expanded(mask: torch.Tensor) -> bool:
    return mask.ndim > 0 and isinstance(mask.stride(-1), int) and mask.stride(-1) == 0


def _kind_of(
    mask: torch.Tensor | None, query: torch.Tensor, key: torch.Tensor
) -> str | None:
    if mask is None or mask.dtype != torch.bool or mask.device != query.device:
        return None
    if mask.ndim < 2 or mask.numel() == 0:
        return None
    queries, keys = query.shape[-2], key.shape[-2]
    with unset_fake_temporarily():
        if mask.all():
            return "empty"
        if not (isinstance(queries, int) and isinstance(keys, int)):
            return None
        causal = mask.new_ones(queries, keys).tril()
        return "causal" if (mask == causal).all() else None
