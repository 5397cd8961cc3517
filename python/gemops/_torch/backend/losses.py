"""Losses over classes, as steps that store no log-probabilities."""

import math
import operator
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
_MEAN, _SUM = 1, 2
# A key of node.meta, for the node that has the sum of each row.
_ROW_TOTAL = "gemops_row_total"
_CASTS = (aten._to_copy.default, aten.clone.default, aten.alias.default)


def spell_out(graph: Graph) -> None:
    spelled: set[Node] = set()
    for node in graph.find_nodes(op="call_function", target=aten._log_softmax.default):
        a, dim, _ = nodes.arguments(node).values()
        if nodes.has_plain_rows(value(a), dim) and _gains_by_steps(node):
            spelled.add(replace(node, _log_softmax(Writer(node), a, value(node).dtype)))
            graph.erase_node(node)

    for node in graph.find_nodes(op="call_function", target=aten.logsumexp.default):
        replace(node, _logsumexp(Writer(node), *nodes.arguments(node).values()) or node)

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


def _quick_exp(add: Writer, a: Node) -> Node:
    """Returns exp(a) as exp2(a * log2e), which takes a GPU fewer instructions.

    `a` must be a rounded value. Rounding the product then at most doubles its error.
    """
    return add(aten.exp2.default, add(aten.mul.Tensor, a, math.log2(math.e)))


def _log_softmax(add: Writer, a: Node, dtype: torch.dtype) -> Node:
    """The steps of normalize/softmax_decomposition.h, as nodes that gathers can pass.

    A test holds the two equal, bit for bit.
    """
    wide = add.cast(a, torch.float32)
    below = add(aten.sub.Tensor, wide, add(aten.amax.default, wide, [-1], True))
    shares = _quick_exp(add, below)
    total = add(aten.sum.dim_IntList, shares, [-1], True)
    return add.cast(add(aten.sub.Tensor, below, add(aten.log.default, total)), dtype)


def _logsumexp(add: Writer, a: Node, dims: list[int], keeps: bool) -> Node | None:
    """As steps, if its own kernel would need the steps before it stored."""
    if not (
        len(dims) == 1
        and value(a).dtype == torch.float32
        and nodes.has_plain_rows(value(a), dims[0])
        and steps.is_step(a)
        and not aliases.is_view(a)
        and not _is_stored(a)
    ):
        return None
    peak = add(aten.amax.default, a, [-1], True)
    # Subtracting an infinity from itself would give NaN.
    is_infinite = add(aten.eq.Scalar, add(aten.abs.default, peak), math.inf)
    peak = add(aten.masked_fill.Scalar, peak, is_infinite, 0)
    shares = _quick_exp(add, add(aten.sub.Tensor, a, peak))
    total = add(aten.sum.dim_IntList, shares, [-1], True)
    result = add(aten.add.Tensor, add(aten.log.default, total), peak)
    if keeps:
        return result
    return add(aten.clone.default, add(aten.squeeze.dim, result, -1))


def _is_stored(node: Node) -> bool:
    """Whether the forward pass must hold it in memory for some other op."""
    return any(
        nodes.reads_elements(user)
        and not nodes.is_backward(user)
        and user.target not in (*_AROUND_LOG_SOFTMAX, aten.logsumexp.default)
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


def _valid_classes(add: Writer, target: Node, scores: Node) -> tuple[Node, Node]:
    """Which targets are classes; and the targets, with 0 in place of the others."""
    is_class = add(
        aten.logical_and.default,
        add(aten.ge.Scalar, target, 0),
        add(aten.lt.Scalar, target, add.size(scores, 1)),
    )
    return is_class, add(aten.mul.Tensor, target, is_class)


def _is_plain_loss(scores: Node, target: Node, weight: Node | None) -> bool:
    return (
        value(scores).ndim == 2
        and (weight is None or nodes.is_vector_for(value(weight), value(scores)))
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
    is_class, classes = _valid_classes(add, target, scores)
    is_ignored = add(aten.eq.Scalar, target, ignored)
    own = add(aten.masked_fill.Scalar, target, is_class, 0)
    own = add(aten.masked_fill.Scalar, own, is_ignored, _IGNORED)
    picked = _picked(add, scores, add(aten.unsqueeze.default, classes, 1))
    if weight is None:
        return add(
            aten.nll_loss_forward.default, picked, own, None, reduction, _IGNORED
        )

    weights = add.cast(
        add(aten.index_select.default, weight, 0, classes), torch.float32
    )
    weights = add(aten.masked_fill.Scalar, weights, is_ignored, 0)
    terms = add(aten.mul.Tensor, picked, add(aten.unsqueeze.default, weights, 1))
    summed = _SUM if reduction == _MEAN else reduction
    both = add(aten.nll_loss_forward.default, terms, own, None, summed, _IGNORED)
    loss, total = (
        add.giving(value(both)[i], operator.getitem, both, i) for i in (0, 1)
    )
    if reduction == _MEAN:
        total = add(aten.sum.dim_IntList, weights, [0])
        loss = add(aten.div.Tensor, loss, total)
    # No one node has both results, so there is none for the caller to put in place.
    add.replace_picks((loss, total))
    return None


def _one_hot(add: Writer, index: Node, values: Node, count: Node | int) -> Node:
    """Rows of `count` zeros, but for each one's value at its index.

    Both have a last dim of size 1.
    """
    device = value(values).device
    classes = add(aten.arange.default, count, dtype=torch.int32, device=device)
    is_chosen = add(aten.eq.Tensor, classes, add.cast(index, torch.int32))
    spread = add(aten.where.self, is_chosen, values, add.number(0, values))
    spread.meta[_ROW_TOTAL] = values
    return spread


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
    if weight is not None:
        _, classes = _valid_classes(add, target, scores)
        weights = add(aten.index_select.default, weight, 0, classes)
        slope = add(aten.mul.Tensor, slope, weights)
    is_ignored = add(aten.eq.Scalar, target, ignored)
    slope = add(aten.where.self, is_ignored, add.number(0, grad), slope)
    index, slope = (add(aten.unsqueeze.default, each, 1) for each in (target, slope))
    return _one_hot(add, index, slope, add.size(scores, 1))


def _spell_out_scatters(grad: Node, depth: int = 4) -> Node:
    """Makes steps of the gathers' gradients that `grad` is a sum of."""
    if depth > 0 and grad.target in (aten.add.Tensor, *_CASTS):
        for term in grad.all_input_nodes:
            _spell_out_scatters(term, depth - 1)
    if grad.target is not aten.scatter_add.default or not nodes.is_backward(grad):
        return grad
    zeros, dim, index, values = nodes.arguments(grad).values()
    rows = value(grad).shape[:-1]
    if not (
        zeros.target is aten.new_zeros.default
        and dim % value(grad).ndim == len(rows)
        and nodes.same_sizes(value(index).shape, [*rows, 1])
        and nodes.same_sizes(value(values).shape, [*rows, 1])
    ):
        return grad
    add = Writer(grad)
    # The gather has checked the indices.
    return replace(grad, _one_hot(add, index, values, zeros.args[1][-1]))


def _log_softmax_backward(
    add: Writer, grad: Node, logs: Node, dim: int, dtype: torch.dtype
) -> Node | None:
    if not nodes.has_plain_rows(value(grad), dim):
        return None
    wide = add.cast(_spell_out_scatters(grad), torch.float32)
    *casts, source = _through_casts(wide)
    total = source.meta.pop(_ROW_TOTAL, None)
    if total is None:
        total = add(aten.sum.dim_IntList, wide, [-1], True)
    else:
        for cast in reversed(casts):
            total = add.cast(total, value(cast).dtype)
    shares = _quick_exp(add, add.cast(logs, torch.float32))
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
