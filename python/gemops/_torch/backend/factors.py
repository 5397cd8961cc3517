"""Restores the in-place ops with a factor, which Dynamo takes apart.

Dynamo records `x.addcmul_(a, b, value=v)` as `x.copy_(fma(mul(a, b), v, x))`, and
`addcdiv_` likewise. It does the same to `add_` if `alpha` is a tensor. That rounds more
often than eager does, and a float16 product overflows before its factor applies.
"""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from gemops._torch.backend import eager
from gemops._torch.backend.nodes import example

_METHODS: dict[Any, str] = {torch.mul: "addcmul_", torch.div: "addcdiv_"}


def restore_ops(module: GraphModule) -> None:
    """Rewrites Dynamo's graph, and the bodies of its higher-order ops."""
    for each in eager.graphs_in(module):
        found = [node for node in each.graph.nodes if _is_dynamos_fma(node)]
        for fma in found:
            _restore(fma)
        if found:
            each.recompile()


def _is_dynamos_fma(node: Node) -> bool:
    return (
        str(node.target) == "prims.fma.default"
        and len(node.args) == 3
        and list(node.users) == [node.next]
        and node.next.target == "copy_"
        and node.next.args == (node.args[2], node)
    )


def _dynamos_product(fma: Node) -> Node | None:
    """The `mul` or `div` that feeds `fma`, if it comes from the same call."""
    term = fma.args[0]
    if (
        isinstance(term, Node)
        and term.target in _METHODS
        and list(term.users) == [fma]
        and term.stack_trace == fma.stack_trace
        and not term.kwargs
    ):
        return term
    return None


def _restore(fma: Node) -> None:
    """Makes the `copy_` that follows `fma` the call that the program made."""
    call = fma.next
    term, factor, updated = fma.args
    product = _dynamos_product(fma)
    method = _METHODS[product.target] if product else "add_"
    operands = product.args if product else (term,)
    if isinstance(factor, Node) and isinstance(example(factor), Tensor):
        call.op, call.target = "call_function", _update_with_tensor_factor
        call.args = (method, updated, factor, *operands)
    else:
        call.target, call.args = method, (updated, *operands)
        call.kwargs = {"value" if product else "alpha": factor}
    fma.graph.erase_node(fma)
    if product:
        fma.graph.erase_node(product)


def _update_with_tensor_factor(
    method: str, updated: Tensor, factor: Tensor, *operands: Any
) -> Tensor:
    """Does what `updated.<method>` does, with the same roundings.

    The method itself would read `factor` on the host, which a graph cannot do.
    """
    dtypes = (torch.result_type(updated, each) for each in operands)
    dtype = functools.reduce(torch.promote_types, dtypes)
    if dtype.is_floating_point:
        dtype = torch.promote_types(dtype, torch.float32)
    # Multiplying by this puts a number or a 0-dim CPU tensor on `updated`'s device.
    one = updated.new_ones((), dtype=dtype)
    start, factor, first, *rest = (
        (each.to(dtype) if isinstance(each, Tensor) else each) * one
        for each in (updated, factor, *operands)
    )
    if method == "add_":
        return updated.copy_(torch.addcmul(start, factor, first))
    op = torch.addcmul if method == "addcmul_" else torch.addcdiv
    return updated.copy_(op(start, factor * first, *rest))
