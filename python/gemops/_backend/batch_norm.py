"""Batch norms as steps, where those can join their neighbours."""

import functools

import torch
from torch.fx import Graph, Node

from gemops._backend import nodes, steps
from gemops._backend.nodes import aten, value
from gemops._backend.writer import Writer, replace


def spell_out_fixed(graph: Graph) -> None:
    """Those whose statistics are given."""
    target = aten._native_batch_norm_legit_no_training.default
    for node in graph.find_nodes(op="call_function", target=target):
        _spell_out_fixed(node)


def spell_out_gradients(graph: Graph) -> None:
    """On a GPU, those that follow a step: both of their passes then compute it."""
    target = aten.native_batch_norm_backward.default
    for node in graph.find_nodes(op="call_function", target=target):
        _spell_out_gradients(node)


def _by_channel(add: Writer, a: Node, values: Node) -> Node:
    sizes = [-1] + [1] * (value(a).ndim - 2)
    return add(aten.reshape.default, add.cast(values, torch.float32), sizes)


def _spell_out_fixed(node: Node) -> None:
    a, weight, bias, mean, variance, _, epsilon = nodes.arguments(node).values()
    picks = [user for user in node.users if user.users]
    if (
        len(picks) != 1
        or picks[0].args[1] != 0
        or value(a).dtype not in nodes.HELD_IN_FLOAT32
    ):
        return
    add = Writer(node)
    by_channel = functools.partial(_by_channel, add, a)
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
        replace(picks[0], result)


def _spell_out_gradients(node: Node) -> None:
    grad, a, weight, _, _, mean, rstd, is_training, *_ = nodes.arguments(node).values()
    x, producer = value(a), steps.lower(grad)
    if not (
        is_training
        and weight is not None
        and x.is_cuda
        and x.dtype in nodes.HELD_IN_FLOAT32
        and isinstance(x.numel(), int)
        and x.numel() > 0
        and nodes.is_row_major(x.movedim(1, -1))
        and nodes.same_sizes(value(grad).stride(), x.stride())
        and isinstance(producer, steps.Lowered)
        and producer.kind is steps.Kind.POINTWISE
    ):
        return
    add = Writer(node)
    by_channel = functools.partial(_by_channel, add, a)
    times = functools.partial(add, aten.mul.Tensor)
    less = functools.partial(add, aten.sub.Tensor)
    others, share = [0, *range(2, x.ndim)], x.shape[1] / x.numel()

    slope = add.cast(grad, torch.float32)
    away = less(add.cast(a, torch.float32), by_channel(mean))
    of_bias = add(aten.sum.dim_IntList, slope, others)
    of_weight = times(add(aten.sum.dim_IntList, times(slope, away), others), rstd)
    level = by_channel(times(of_bias, share))
    tilt = by_channel(times(times(of_weight, share), rstd))
    gain = times(by_channel(rstd), by_channel(weight))
    of_input = times(less(less(slope, level), times(away, tilt)), gain)
    for pick in list(node.users):
        assert isinstance(pick.args[1], int)
        if nodes.is_tensor(pick):
            result = (of_input, of_weight, of_bias)[pick.args[1]]
            replace(pick, add.cast(result, value(pick).dtype))
