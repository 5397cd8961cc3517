"""Rewrites of ATen graphs that let more of them fuse.

Most come before the forward and the backward graph are parted, so that the backward
one computes again what would cost more to keep.
"""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._ops import OpOverload
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from gemops import _core
from gemops._backend import nodes, steps
from gemops._backend.nodes import aten, value

# No class has this number, and no program ignores it.
_IGNORED = -(1 << 62)
_NO_REDUCTION, _MEAN = 0, 1
_CASTS = (aten._to_copy.default, aten.clone.default, aten.alias.default)


@functools.cache
def decompositions() -> dict[OpOverload, Callable[..., Any]]:
    """An op on a list becomes one op for each tensor, which can join a chain."""
    table: dict[OpOverload, Callable[..., Any]] = {aten.detach.default: aten.alias}
    names = [op["name"] for op in _core.table()["ops"] if op["family"] == "pointwise"]
    for name in (*names, "copy"):
        packet = getattr(aten, f"_foreach_{name}", None)
        for overload in packet.overloads() if packet else ():
            op = getattr(packet, overload)
            packs_numbers = overload == "Tensor" and name.startswith("addc")
            if not op._schema.is_mutable and not packs_numbers:
                table[op] = functools.partial(_for_each, name)
    return table


def _for_each(name: str, *arguments: Any, **options: Any) -> list[torch.Tensor]:
    count = next(len(each) for each in arguments if isinstance(each, (list, tuple)))
    lists = (a if isinstance(a, (list, tuple)) else [a] * count for a in arguments)
    op = getattr(aten, {"maximum": "clamp_min", "minimum": "clamp_max"}.get(name, name))
    if name.startswith("addc") and len(arguments) == 4:
        return [op(a, b, c, value=d) for a, b, c, d in zip(*lists, strict=True)]
    return [op(*each, **options) for each in zip(*lists, strict=True)]


class _Writer:
    """Adds nodes before one that they will stand for."""

    def __init__(self, old: Node) -> None:
        self._old = old

    def __call__(self, op: OpOverload, *args: Any, **kwargs: Any) -> Node:
        graph = self._old.graph
        with graph.inserting_before(self._old):
            node = graph.call_function(op, args, kwargs)
        fakes: Any = map_arg((args, kwargs), value)
        mode = detect_fake_mode(nodes.results(self._old)) or contextlib.nullcontext()
        with mode, enable_python_dispatcher():  # type: ignore[no-untyped-call]
            fake = op(*fakes[0], **fakes[1])
        node.meta = {**self._old.meta, "val": fake}
        node.meta.pop("tensor_meta", None)
        return node

    def cast(self, a: Node, dtype: torch.dtype) -> Node:
        return (
            a
            if value(a).dtype == dtype
            else self(aten._to_copy.default, a, dtype=dtype)
        )

    def size(self, a: Node, dim: int) -> Node | int:
        size = value(a).shape[dim]
        return (
            size
            if isinstance(size, int)
            else self(aten.sym_size.int, a, dim % value(a).ndim)
        )

    def number(self, number: float, like: Node) -> Node:
        fake = value(like)
        return self(
            aten.scalar_tensor.default, number, dtype=fake.dtype, device=fake.device
        )


def expose_steps(module: GraphModule) -> None:
    """Spells out losses over classes, and batch norms whose statistics are fixed."""
    graph = module.graph
    spelled: set[Node] = set()
    for node in graph.find_nodes(op="call_function", target=aten._log_softmax.default):
        a, dim, _ = nodes.arguments(node).values()
        if nodes.has_plain_rows(value(a), dim) and _gains_by_steps(node):
            spelled.add(
                _replace(node, _log_softmax(_Writer(node), a, value(node).dtype))
            )

    for node in list(graph.nodes):
        if node.target is aten._native_batch_norm_legit_no_training.default:
            _spell_out_batch_norm(node)
        elif node.target in _AROUND_LOG_SOFTMAX:
            rewritten, operand = _AROUND_LOG_SOFTMAX[node.target]
            arguments = nodes.arguments(node)
            if spelled.intersection(_through_casts(arguments[operand])):
                _replace(node, rewritten(_Writer(node), *arguments.values()) or node)
    graph.eliminate_dead_code()
    module.recompile()


def _replace(old: Node, new: Node) -> Node:
    if new is not old:
        old.replace_all_uses_with(new)
    return new


def _through_casts(node: Node) -> Iterator[Node]:
    yield node
    while node.target in _CASTS:
        node = node.all_input_nodes[0]
        yield node


def _gains_by_steps(node: Node) -> bool:
    """Whether a log-softmax may never need storing."""
    return any(
        user.target in (aten.nll_loss_forward.default, aten.gather.default)
        or (user.target is aten._to_copy.default and _gains_by_steps(user))
        for user in node.users
    )


def _log_softmax(add: _Writer, a: Node, dtype: torch.dtype) -> Node:
    wide = add.cast(a, torch.float32)
    below = add(aten.sub.Tensor, wide, add(aten.amax.default, wide, [-1], True))
    shares = add(aten.exp2.default, add(aten.mul.Tensor, below, math.log2(math.e)))
    total = add(aten.sum.dim_IntList, shares, [-1], True)
    return add.cast(add(aten.sub.Tensor, below, add(aten.log.default, total)), dtype)


def _picked(add: _Writer, node: Node, index: Node, depth: int = 12) -> Node:
    """A gather along the last dim, moved under the steps that make its source."""
    sizes = value(node).shape
    lowered = steps.lower(node) if depth else "too deep"
    operands = [each for each in node.all_input_nodes if nodes.is_tensor(each)]
    along = [
        a for a in operands if not nodes.same_sizes(value(a).shape[-1:] or [1], [1])
    ]
    if isinstance(lowered, str) or not along:
        return add(aten.gather.default, node, -1, index)
    assert isinstance(node.target, OpOverload)

    if node.target in nodes.RESHAPES and nodes.same_sizes(
        value(along[0]).shape[-1:], sizes[-1:]
    ):
        source = along[0]
        leading = [add.size(source, dim) for dim in range(value(source).ndim - 1)]
        own = add(aten.reshape.default, index, [*leading, add.size(index, -1)])
        shape = [add.size(index, dim) for dim in range(len(sizes))]
        return add(aten.reshape.default, _picked(add, source, own, depth - 1), shape)
    is_pointwise = torch.Tag.pointwise in node.target.tags or node.target in _CASTS
    if not is_pointwise or not all(
        nodes.same_sizes(value(a).shape, sizes) for a in along
    ):
        return add(aten.gather.default, node, -1, index)
    picks = {a: _picked(add, a, index, depth - 1) for a in along}
    args, kwargs = map_arg((node.args, node.kwargs), lambda a: picks.get(a, a))
    return add(node.target, *args, **kwargs)


def _gather(add: _Writer, a: Node, dim: int, index: Node, _: bool) -> Node | None:
    sizes = value(a).shape
    if dim % len(sizes) != len(sizes) - 1 or not nodes.same_sizes(
        sizes[:-1], value(index).shape[:-1]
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
    )


def _loss(
    add: _Writer,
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
    add: _Writer,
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
    add: _Writer, grad: Node, logs: Node, dim: int, dtype: torch.dtype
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
    shares = add(aten.exp.default, add.cast(logs, torch.float32))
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


def _spell_out_batch_norm(node: Node) -> None:
    a, weight, bias, mean, variance, _, epsilon = nodes.arguments(node).values()
    picks = [user for user in node.users if user.users]
    if (
        len(picks) != 1
        or picks[0].args[1] != 0
        or value(a).dtype not in nodes.HELD_IN_FLOAT32
    ):
        return
    add = _Writer(node)

    def by_channel(values: Node) -> Node:
        sizes = [-1] + [1] * (value(a).ndim - 2)
        return add(aten.reshape.default, add.cast(values, torch.float32), sizes)

    slope = add(aten.rsqrt.default, add(aten.add.Tensor, by_channel(variance), epsilon))
    if weight is not None:
        slope = add(aten.mul.Tensor, slope, by_channel(weight))
    result = add(
        aten.mul.Tensor,
        add(aten.sub.Tensor, add.cast(a, torch.float32), by_channel(mean)),
        slope,
    )
    if bias is not None:
        result = add(aten.add.Tensor, result, by_channel(bias))
    result = add.cast(result, value(a).dtype)
    if nodes.same_sizes(value(result).stride(), value(picks[0]).stride()):
        _replace(picks[0], result)


def _spell_out_sum(node: Node) -> None:
    terms: Any = node.args[0] if len(node.args) == 1 else node.args
    total: Any = 0
    for term in terms:
        pair = total, term
        with node.graph.inserting_before(node):
            total = node.graph.call_function(operator.add, pair)
        total.meta["val"] = sum(value(a) if isinstance(a, Node) else a for a in pair)
    node.replace_all_uses_with(total)
    node.graph.erase_node(node)


def settle_sizes(module: GraphModule) -> None:
    """Takes each size from the first node that has it, so that no step waits."""
    for node in module.graph.find_nodes(op="call_function", target=torch.sym_sum):
        _spell_out_sum(node)
    known: dict[Any, Node | tuple[Node, int]] = {}
    for node in module.graph.nodes:
        fake = value(node)
        if isinstance(fake, torch.SymInt):
            first = known.setdefault(fake.node.expr, node)
            if node.target is aten.sym_size.int and isinstance(first, tuple):
                node.args = first
            elif node.target is aten.sym_size.int and isinstance(first, Node):
                _replace(node, first)
        elif isinstance(fake, torch.Tensor) and not fake.is_nested:
            for dim, size in enumerate(fake.shape):
                if isinstance(size, torch.SymInt):
                    known.setdefault(size.node.expr, (node, dim))
    for node in module.graph.find_nodes(op="call_function", target=aten.sym_size.int):
        if not node.users:
            module.graph.erase_node(node)
