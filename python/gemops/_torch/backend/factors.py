"""Restores the ops with a factor, which Dynamo takes apart.

The parts round more often than the op does, and a float16 product overflows before its
factor applies. This is what Dynamo records:

                              PyTorch 2.11                 PyTorch 2.14
x.addcmul_(a, b, value=v)     x.add_(a * b * v)            x.copy_(fma(mul(a, b), v, x))
x.addcdiv_(a, b, value=v)     x.add_(mul(div(a, b), v))    x.copy_(fma(div(a, b), v, x))
x.add_(a, alpha=v)            x.add_(mul(a, v))            x.copy_(fma(a, v, x)), if v
                                                           is a tensor
addcdiv(x, a, b, value=v)     add(x, mul(div(a, b), v))    The same
"""

import operator
import re
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx import GraphModule, Node

from gemops._torch.backend import eager
from gemops._torch.backend.nodes import example

# Whether Dynamo may record the ops in place as `add_`, and not as `copy_`.
_ADDS_IN_PLACE = torch.__version__ < "2.14"


class _Call(NamedTuple):
    """`start.<method>(*operands)` with a factor, as the program wrote it."""

    method: str
    start: Any
    operands: tuple[Any, ...]
    factor: Any
    # The nodes that only feed the last one, from the latest to the earliest.
    parts: list[Node]


def restore_ops(module: GraphModule) -> None:
    """Rewrites Dynamo's graph, and the bodies of its higher-order ops."""
    for each in eager.graphs_in(module):
        is_changed = False
        for node in list(each.graph.nodes):
            if call := _call_through_fma(node) or _call_through_add(node):
                _restore(node, call)
                is_changed = True
        if is_changed:
            each.recompile()


def _is_part_of(last: Node, part: object, target: object) -> bool:
    """Whether `part` is a call of `target` that Dynamo may have made for `last`."""
    return (
        isinstance(part, Node)
        and part.target is target
        and len(part.users) == 1
        and part.stack_trace == last.stack_trace
        and not part.kwargs
    )


def _call_through_fma(last: Node) -> _Call | None:
    fma: Any = last.prev
    if not (
        last.target == "copy_"
        and str(fma.target) == "prims.fma.default"
        and len(fma.args) == 3
        and len(fma.users) == 1
        and last.args == (fma.args[2], fma)
    ):
        return None
    term, factor, start = fma.args
    for target, method in ((torch.mul, "addcmul_"), (torch.div, "addcdiv_")):
        if _is_part_of(fma, term, target):
            return _Call(method, start, term.args, factor, [fma, term])
    return _Call("add_", start, (term,), factor, [fma])


def _call_through_add(last: Node) -> _Call | None:
    """A program may spell these parts itself, so its line of source must agree."""
    scaled: Any = last.prev
    if last.target not in ("add_", torch.add) or last.kwargs:
        return None
    if last.args[1:] != (scaled,) or len(scaled.args) != 2 or not _is_tensor(scaled):
        return None
    start, (term, factor) = last.args[0], scaled.args
    if isinstance(factor, bool) or (_is_tensor(factor) and example(factor).ndim > 0):
        return None
    is_in_place = last.target == "add_"
    if is_in_place and not _ADDS_IN_PLACE:
        return None
    # This is the innermost frame, without the name of its file and function.
    line = (last.stack_trace or "").rpartition('File "')[2].partition("\n")[2].strip()

    def is_made_by(method: str, outer: object, inner: object) -> bool:
        return (
            re.search(rf"\b{method}\(", line) is not None
            and _is_part_of(last, scaled, outer)
            and _is_part_of(last, term, inner)
            and all(map(_is_tensor, term.args))
            # Only reading a symbolic factor may come between them.
            and term.next in (scaled, factor)
            and scaled.prev in (term, factor)
        )

    if is_in_place and is_made_by("addcmul_", operator.mul, operator.mul):
        return _Call("addcmul_", start, term.args, factor, [scaled, term])
    method = "addcdiv_" if is_in_place else "addcdiv"
    if is_made_by(method, torch.mul, torch.div):
        return _Call(method, start, term.args, factor, [scaled, term])
    # A call that spans several lines may have its `alpha` on another.
    has_alpha = re.search(r"\balpha\s*=", line) or not re.search(r"\bmul\(|^$", line)
    if is_in_place and has_alpha and _is_part_of(last, scaled, torch.mul):
        return _Call("add_", start, (term,), factor, [scaled])
    return None


def _is_tensor(argument: object) -> bool:
    return isinstance(argument, Node) and isinstance(example(argument), Tensor)


def _restore(last: Node, call: _Call) -> None:
    """Makes `last` the call that the program made."""
    if _is_tensor(call.factor):
        last.op, last.target = "call_function", _call_with_tensor_factor
        last.args = (call.method, call.start, call.factor, *call.operands)
    else:
        last.op, last.target = "call_method", call.method
        last.args = (call.start, *call.operands)
        last.kwargs = {"alpha" if call.method == "add_" else "value": call.factor}
    for part in call.parts:
        last.graph.erase_node(part)


def _call_with_tensor_factor(
    method: str, start: Tensor, factor: Tensor, *operands: Any
) -> Tensor:
    """Does what `start.<method>` does, with the same roundings.

    The method itself would read `factor` on the host, which a graph cannot do.
    """
    _, promoted = elementwise_dtypes(
        start, *operands, type_promotion_kind=ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    )
    dtype = promoted
    if dtype.is_floating_point:
        dtype = torch.promote_types(dtype, torch.float32)
    # Multiplying by this puts a number or a 0-dim CPU tensor on `start`'s device.
    one = start.new_ones((), dtype=dtype)
    wide, factor, first, *rest = (
        (each.to(dtype) if isinstance(each, Tensor) else each) * one
        for each in (start, factor, *operands)
    )
    if method == "add_":
        return start.copy_(torch.addcmul(wide, factor, first))
    op = torch.addcmul if method == "addcmul_" else torch.addcdiv
    result = op(wide, factor * first, *rest)
    return result.to(promoted) if method == "addcdiv" else start.copy_(result)
