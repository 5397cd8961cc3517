"""Losses over classes, as steps that store no log-probabilities."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from gemops._torch.backend import aliases, nodes, steps
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace

# No class has this number, and no program ignores it.
_IGNORED = -(1 << 62)
_MEAN = 1
_CASTS = (aten._to_copy.default, aten.clone.default, aten.alias.default)


def spell_out(graph: Graph) -> None:
    spelled: set[Node] = set()
    for node in graph.find_nodes(op="call_function", target=aten._log_softmax.default):
        a, dim, _ = nodes.arguments(node).values()
        if nodes.has_plain_rows(value(a), dim) and _gains_by_steps(node):
            spelled.add(replace(node, _log_softmax(Writer(node), a, value(node).dtype)))
            graph.erase_node(node)

    for node in list(graph.nodes):
        if node.target in _AROUND_LOG_SOFTMAX:
            rewritten, operand = _AROUND_LOG_SOFTMAX[node.target]
            arguments = nodes.arguments(node)
            if spelled.intersection(_through_casts(arguments[operand])):
                replace(node, rewritten(Writer(node), *arguments.values()) or node)


def _through_casts(node: Node) -> Iterator[Node]:
    yield node
    while node.target in _CASTS:
        node, cast = node.all_input_nodes[0], node
        if value(node).device != value(cast).device:
            return
        yield node


def _gains_by_steps(node: Node) -> bool:
    """Whether a log-softmax may never need storing."""
    return any(
        user.target in (aten.nll_loss_forward.default, aten.gather.default)
        or (user.target is aten._to_copy.default and _gains_by_steps(user))
        for user in node.users
    )


def _exp_of_negative(add: Writer, a: Node) -> Node:
    """A quarter of exp's instructions on a GPU, for a value that has been rounded.

    The product's own rounding moves the result about as much as that of `a` has.
    """
    return add(aten.exp2.default, add(aten.mul.Tensor, a, math.log2(math.e)))


def _log_softmax(add: Writer, a: Node, dtype: torch.dtype) -> Node:
    """The steps of normalize/softmax_decomposition.h, as nodes that gathers can pass.

    A test holds the two equal, bit for bit.
    """
    wide = add.cast(a, torch.float32)
    below = add(aten.sub.Tensor, wide, add(aten.amax.default, wide, [-1], True))
    shares = _exp_of_negative(add, below)
    total = add(aten.sum.dim_IntList, shares, [-1], True)
    return add.cast(add(aten.sub.Tensor, below, add(aten.log.default, total)), dtype)


def _is_stored(node: Node) -> bool:
    """Whether the forward pass must hold it in memory for some other op."""
    return any(
        nodes.reads_elements(user)
        and not nodes.is_backward(user)
        and user.target not in _AROUND_LOG_SOFTMAX
        and (_is_stored(user) if aliases.is_view(user) else not steps.is_step(user))
        for user in node.users
    )


def _picked(
    add: Writer, node: Node, index: Node, depth: int = 12, may_branch: bool = True
) -> Node:
    """A gather along the last dim, moved under the steps that make its source.

    The tensors that it ends on live until the loss. There are at most two, as many as
    eager holds there.
    """
    sizes = value(node).shape
    is_passed = depth > 0 and steps.is_step(node) and not _is_stored(node)
    operands = [each for each in node.all_input_nodes if nodes.is_tensor(each)]
    along = [
        a for a in operands if not nodes.same_sizes(value(a).shape[-1:] or [1], [1])
    ]
    if not is_passed or not 0 < len(along) <= 1 + may_branch:
        return add(aten.gather.default, node, -1, index)
    assert isinstance(node.target, OpOverload)

    if node.target in nodes.RESHAPES and nodes.same_sizes(
        value(along[0]).shape[-1:], sizes[-1:]
    ):
        source = along[0]
        leading = [add.size(source, dim) for dim in range(value(source).ndim - 1)]
        own = add(aten.reshape.default, index, [*leading, add.size(index, -1)])
        shape = [add.size(index, dim) for dim in range(len(sizes))]
        picked = _picked(add, source, own, depth - 1, may_branch)
        return add(aten.reshape.default, picked, shape)
    is_pointwise = torch.Tag.pointwise in node.target.tags or node.target in _CASTS
    if not is_pointwise or not all(
        nodes.same_sizes(value(a).shape, sizes) for a in along
    ):
        return add(aten.gather.default, node, -1, index)
    may_branch &= len(along) == 1
    picks = {a: _picked(add, a, index, depth - 1, may_branch) for a in along}
    args, kwargs = map_arg((node.args, node.kwargs), lambda a: picks.get(a, a))
    return add(node.target, *args, **kwargs)


def _gather(add: Writer, a: Node, dim: int, index: Node, _: bool) -> Node | None:
    sizes = value(a).shape
    if not (
        dim % len(sizes) == len(sizes) - 1
        and value(index).ndim == len(sizes)
        and nodes.same_sizes(sizes[:-1], value(index).shape[:-1])
    ):
        return None
    return add(
        aten.clone.default,
        _picked(add, a, index),
        memory_format=torch.contiguous_format,
    )


def _is_plain_loss(scores: Node, target: Node, weight: Node | None) -> bool:
    return (
        weight is None
        and value(scores).ndim == 2
        and value(target).dtype == torch.int64
        and value(target).device == value(scores).device
        and nodes.same_sizes(value(target).shape, value(scores).shape[:1])
    )


def _loss(
    add: Writer,
    scores: Node,
    target: Node,
    weight: Node | None,
    reduction: int,
    ignored: Any,
) -> Node | None:
    """The same loss over one class, where a bad target is still out of range."""
    if not _is_plain_loss(scores, target, weight):
        return None
    is_class = add(
        aten.logical_and.default,
        add(aten.ge.Scalar, target, 0),
        add(aten.lt.Scalar, target, add.size(scores, 1)),
    )
    index = add(aten.unsqueeze.default, add(aten.mul.Tensor, target, is_class), 1)
    own = add(aten.masked_fill.Scalar, target, is_class, 0)
    own = add(
        aten.masked_fill.Scalar, own, add(aten.eq.Scalar, target, ignored), _IGNORED
    )
    return add(
        aten.nll_loss_forward.default,
        _picked(add, scores, index),
        own,
        None,
        reduction,
        _IGNORED,
    )


def _loss_backward(
    add: Writer,
    grad: Node,
    scores: Node,
    target: Node,
    weight: Node | None,
    reduction: int,
    ignored: Any,
    total_weight: Node,
) -> Node | None:
    if not _is_plain_loss(scores, target, weight):
        return None
    slope = add(
        aten.neg.default,
        add(aten.div.Tensor, grad, total_weight) if reduction == _MEAN else grad,
    )
    zero = add.number(0, grad)
    slope = add(aten.where.self, add(aten.eq.Scalar, target, ignored), zero, slope)
    slope = add(aten.unsqueeze.default, slope, 1)
    classes = add(
        aten.arange.default,
        add.size(scores, 1),
        dtype=torch.int32,
        device=value(grad).device,
    )
    chosen = add(aten.unsqueeze.default, add.cast(target, torch.int32), 1)
    spread = add(aten.where.self, add(aten.eq.Tensor, classes, chosen), slope, zero)
    spread.meta["gemops_row_total"] = slope
    return spread


def _log_softmax_backward(
    add: Writer, grad: Node, logs: Node, dim: int, dtype: torch.dtype
) -> Node | None:
    if not nodes.has_plain_rows(value(grad), dim):
        return None
    wide = add.cast(grad, torch.float32)
    *casts, source = _through_casts(wide)
    total = source.meta.pop("gemops_row_total", None)
    if total is None:
        total = add(aten.sum.dim_IntList, wide, [-1], True)
    else:
        for cast in reversed(casts):
            total = add.cast(total, value(cast).dtype)
    shares = _exp_of_negative(add, add.cast(logs, torch.float32))
    return add.cast(
        add(aten.sub.Tensor, wide, add(aten.mul.Tensor, shares, total)), dtype
    )


# Each with the argument that must be a log-softmax.
_AROUND_LOG_SOFTMAX: dict[object, tuple[Callable[..., Node | None], str]] = {
    aten.gather.default: (_gather, "self"),
    aten.nll_loss_forward.default: (_loss, "self"),
    aten.nll_loss_backward.default: (_loss_backward, "self"),
    aten._log_softmax_backward_data.default: (_log_softmax_backward, "output"),
}
