"""Gives attention with 1 to 16 queries to gemops.

This rewrites Dynamo's graph, since tracing chooses one of PyTorch's kernels and makes a
bool mask additive.
"""

from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true
from torch.fx.node import map_arg

from gemops._torch.backend import attention, nodes, own_ops
from gemops._torch.backend.nodes import example

_MOST_QUERIES = 16
_MOST_WIDTH = 256
_MOST_UNMASKED_KEYS = 1 << 23  # In elements.
_TENSORS = ("query", "key", "value", "attn_mask")


def take_attention(module: GraphModule) -> None:
    """Rewrites the calls that have no gradient, and that gemops can serve."""
    if nodes.makes_tangents(module.graph):  # Our op would drop it.
        return
    for node, given in attention.calls_in(module.graph):
        tensors = [node, *filter(None, map(given.get, _TENSORS))]
        if (
            all(type(example(each)) is FakeTensor for each in tensors)
            and all(nodes.is_strided(example(each)) for each in tensors)
            and not example(node).requires_grad
            and not any(
                isinstance(given.get(n), Node) for n in ("dropout_p", "is_causal")
            )
            and _has_our_sizes(*map_arg([given[n] for n in _TENSORS[:3]], example))
        ):
            node.target = _attend
            node.args, node.kwargs = (nodes.dim_order(example(node)),), given
    module.recompile()


def _attend(order: list[int], **given: Any) -> torch.Tensor:
    """Stands in for PyTorch's function while AOTAutograd traces the graph.

    Only then are autocast and the choice of kernels as the program has set them.
    `order` has the dims of eager's result, from the outermost in memory.
    """
    query, key, value, mask = (_autocast(given.get(name)) for name in _TENSORS)
    is_causal = bool(given.get("is_causal"))
    if (
        given.get("dropout_p")
        or _has_chosen_a_kernel()
        or not _has_our_sizes(query, key, value)
        or not _are_alike(query, key, value)
        or (mask is None and _is_faster_in_pytorch(key))
        or (mask is not None and (is_causal or not _suits(mask, query)))
    ):
        return attention.PYTORCHS(**given)
    result = own_ops.attention(query, key, value, mask, is_causal, given.get("scale"))
    return attention.dense_in_order(result, order)


def _autocast(tensor: Any) -> Any:
    if tensor is None or tensor.dtype not in nodes.HELD_IN_FLOAT32:
        return tensor
    kind = tensor.device.type
    is_on = kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind)
    return tensor.to(torch.get_autocast_dtype(kind)) if is_on else tensor


def _has_chosen_a_kernel() -> bool:
    """Whether the program has turned some of PyTorch's off, as with `sdpa_kernel`."""
    kernels: Any = torch.backends.cuda
    return not (
        kernels.flash_sdp_enabled()
        and kernels.mem_efficient_sdp_enabled()
        and kernels.math_sdp_enabled()
    )


def _is_faster_in_pytorch(key: torch.Tensor) -> bool:
    """Whether PyTorch's kernels are the faster for that cache, if nothing masks it."""
    is_half = key.dtype != torch.float32
    is_large = statically_known_true(key.numel() > _MOST_UNMASKED_KEYS)
    return key.is_cuda and is_half and is_large


def _has_our_sizes(query: Any, key: Any, value: Any) -> bool:
    """Whether our attention takes these sizes. It may add guards on them."""
    if not query.ndim == key.ndim == value.ndim == 4:
        return False
    batch, heads, queries, width = query.shape
    return (
        all(statically_known_true(size > 0) for size in (*query.shape, *value.shape))
        and statically_known_true(queries <= _MOST_QUERIES)
        and nodes.same_sizes(key.shape, [batch, *value.shape[1:3], width])
        and nodes.same_sizes(value.shape[:1], [batch])
        # `dynamic=True` makes these sizes symbolic, though a model's do not change.
        and nodes.assume_at_most(width, _MOST_WIDTH)
        and nodes.assume_at_most(value.shape[3], _MOST_WIDTH)
        and guard_or_false(heads % key.shape[1] == 0)
    )


def _are_alike(query: torch.Tensor, *others: torch.Tensor) -> bool:
    return (
        query.dtype in nodes.HELD_IN_FLOAT32
        and query.device.type in ("cpu", "cuda")
        and all((t.dtype, t.device) == (query.dtype, query.device) for t in others)
    )


def _suits(mask: torch.Tensor, query: torch.Tensor) -> bool:
    """`attention.simplify_masks` has checked the mask's sizes."""
    return (
        mask.dtype in (torch.bool, torch.float32, query.dtype)
        and mask.device == query.device
        and mask.ndim >= 2
    )
