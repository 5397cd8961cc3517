"""Keeps attention on the kernels that eager gives it.

Model code leaves out a mask that hides nothing, or only the future, but it cannot
look at one while it is being traced. With the mask, PyTorch picks a slower kernel or
a chain of plain ops. This looks at the masks that no input decides.
"""

import functools
import sys
from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._python_dispatch import TorchDispatchMode

_ATTENTION = torch.nn.functional.scaled_dot_product_attention
_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")


def simplify_masks(module: GraphModule, explains: bool) -> None:
    """Rewrites the calls in one of Dynamo's graphs."""
    graph = module.graph
    constant = functools.cache(_constant)
    for node in graph.find_nodes(op="call_function", target=_ATTENTION):
        given: dict[str, Any] = dict(zip(_PARAMETERS, node.args, strict=False))
        given |= node.kwargs
        mask = given.get("attn_mask")
        if not isinstance(mask, Node) or given.get("is_causal"):
            continue
        query, key = (_example(given[name]) for name in _PARAMETERS[:2])
        kind = _kind_of(constant(mask), query.shape[-2], key.shape[-2])
        if kind is not None:
            given |= {"attn_mask": None, "is_causal": kind == "causal"}
            if explains:
                print(f"gemops: attention needs no {kind} mask", file=sys.stderr)
        elif query.is_cuda and _is_expanded(_example(mask)):
            with graph.inserting_before(node):
                given["attn_mask"] = graph.call_method("contiguous", (mask,))
        else:
            continue
        node.args, node.kwargs = (), given
    module.recompile()


def _example(node: Node) -> Any:
    return node.meta.get("example_value")


def _is_expanded(mask: torch.Tensor) -> bool:
    return mask.ndim > 0 and isinstance(mask.stride(-1), int) and mask.stride(-1) == 0


def _kind_of(mask: torch.Tensor | None, queries: Any, keys: Any) -> str | None:
    if mask is None or mask.dtype != torch.bool or mask.numel() == 0:
        return None
    with unset_fake_temporarily():
        if mask.all():
            return "empty"
        if not (isinstance(queries, int) and isinstance(keys, int)):
            return None
        causal = mask.new_ones(queries, keys).tril()
        return "causal" if (mask == causal).all() else None


class _NotConstantError(Exception):
    pass


class _OnlyPureOps(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if op.namespace != "aten" or torch.Tag.nondeterministic_seeded in op.tags:
            raise _NotConstantError
        return op(*args, **(kwargs or {}))


def _constant(node: Node) -> torch.Tensor | None:
    """The node's value, if it is the same in every call."""
    needed: set[Node] = set()
    waiting = [node]
    while waiting:
        each = waiting.pop()
        if not _is_plain_call(each):
            return None
        needed.add(each)
        waiting += set(each.all_input_nodes) - needed

    values: dict[Node, Any] = {}
    try:
        with unset_fake_temporarily(), _OnlyPureOps():  # type: ignore[no-untyped-call]
            for each in sorted(needed):
                args: Any = map_arg(each.args, values.__getitem__)
                kwargs: Any = map_arg(each.kwargs, values.__getitem__)
                if isinstance(each.target, str):
                    values[each] = getattr(args[0], each.target)(*args[1:], **kwargs)
                else:
                    values[each] = each.target(*args, **kwargs)
    except _NotConstantError:
        return None
    result: torch.Tensor = values[node]
    return result


def _is_plain_call(node: Node) -> bool:
    """Whether it can run alone, and nothing in the graph writes to its result."""
    example = _example(node)
    return (
        node.op in ("call_function", "call_method")
        # Such a user may be `.data`, whose writes leave the version as it is.
        and not any(
            getattr(each.target, "__name__", "").startswith("_")
            for each in (node, *node.users)
        )
        and isinstance(example, torch.Tensor)
        and not example.is_inference()
        and example._version == 0
    )
