"""Group norms on a GPU, as steps that join their neighbours in any layout.

Each way takes two passes over the input. The first sums each channel of each sample,
and the second applies what the channels of a group then find together.
"""

import functools

import torch
from torch.fx import Graph, Node

from gemops._torch.backend import nodes, steps
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer


def spell_out(graph: Graph) -> None:
    """Rewrites a joint graph, or one that has no gradients."""
    for target, rewrite in (
        (aten.native_group_norm.default, _spell_out_norm),
        (aten.native_group_norm_backward.default, _spell_out_gradients),
    ):
        for node in graph.find_nodes(op="call_function", target=target):
            if _gains_by_steps(node):
                rewrite(node)


def _gains_by_steps(node: Node) -> bool:
    given = nodes.arguments(node)
    x = value(given["input"])
    first, *_ = node.all_input_nodes
    readers = [user for pick in node.users for user in pick.users]
    parameters = (given.get(name) for name in ("weight", "bias"))
    return (
        # The steps take a few launches, which cost a small norm more than it saves.
        nodes.is_large_on_gpu(given["input"])
        and x.dtype in nodes.HELD_IN_FLOAT32
        and x.ndim > 2
        and isinstance(x.shape[1], int)
        and given.get("eps", 1) > 0
        and all(nodes.is_row_major(each) for each in (x, value(first)))
        and all(p is None or nodes.is_vector_for(value(p), x) for p in parameters)
        and any(map(steps.is_step, (first, *readers)))
    )


class _Groups:
    """Writes steps on an input's channels, which have sizes [batch, groups, each]."""

    def __init__(self, node: Node) -> None:
        given = nodes.arguments(node)
        self.add, self._count = Writer(node), given["group"]
        self.input: Node = given["input"]
        self.channels = value(self.input).shape[1]
        self.places = list(range(2, value(self.input).ndim))
        self.times = functools.partial(self.add, aten.mul.Tensor)
        self.less = functools.partial(self.add, aten.sub.Tensor)

    def split(self, by_channel: Node) -> Node:
        sizes = [-1, self._count, self.channels // self._count]
        return self.add(aten.reshape.default, by_channel, sizes)

    def mean_of_group(self, split: Node) -> Node:
        return self.add(aten.mean.dim, split, [-1], True)

    def spread(self, split: Node) -> Node:
        """A value of each group or each channel, which broadcasts to the input."""
        each = self.channels // self._count
        full = self.add(aten.expand.default, split, [-1, -1, each])
        dense = self.add(
            aten.clone.default, full, memory_format=torch.contiguous_format
        )
        sizes = [-1, self.channels, *(1 for _ in self.places)]
        return self.add(aten.reshape.default, dense, sizes)

    def parameter(self, vector: Node) -> Node:
        return self.split(self.add.cast(vector, torch.float32))

    def halved_deviations(self, mean: Node) -> Node:
        """The difference of two halves cannot overflow."""
        wide = self.add.cast(self.input, torch.float32)
        return self.less(self.times(wide, 0.5), self.spread(self.times(mean, 0.5)))


def _statistics(groups: _Groups, epsilon: float) -> tuple[Node, Node]:
    """Each group's mean and rstd, in float32.

    In float64 no square overflows. Deviations are taken from each channel's first
    element, so they do not cancel under a large mean.
    """
    add, times, less = groups.add, groups.times, groups.less
    first = groups.input
    for dim in groups.places:
        first = add(aten.slice.Tensor, first, dim, 0, 1)
    pivot = add.cast(first, torch.float64)
    away = less(add.cast(groups.input, torch.float64), pivot)
    shift, squares = (
        groups.split(add(aten.mean.dim, each, groups.places))
        for each in (away, times(away, away))
    )
    means = add(aten.add.Tensor, groups.split(pivot), shift)
    mean = groups.mean_of_group(means)
    apart = less(means, mean)
    within = add(aten.clamp_min.default, less(squares, times(shift, shift)), 0)
    variance = groups.mean_of_group(add(aten.add.Tensor, within, times(apart, apart)))
    rstd = add(aten.rsqrt.default, add(aten.add.Tensor, variance, epsilon))
    return add.cast(mean, torch.float32), add.cast(rstd, torch.float32)


def _spell_out_norm(node: Node) -> None:
    given, groups = nodes.arguments(node), _Groups(node)
    add = groups.add
    mean, rstd = _statistics(groups, given["eps"])
    slope = groups.times(rstd, 2)
    if given["weight"] is not None:
        slope = groups.times(slope, groups.parameter(given["weight"]))
    result = groups.times(groups.halved_deviations(mean), groups.spread(slope))
    if given["bias"] is not None:
        bias = groups.spread(groups.parameter(given["bias"]))
        result = add(aten.add.Tensor, result, bias)
    add.replace_picks([result, *(add(aten.squeeze.dim, n, -1) for n in (mean, rstd))])


def _spell_out_gradients(node: Node) -> None:
    given, groups = nodes.arguments(node), _Groups(node)
    add, times, less, spread = groups.add, groups.times, groups.less, groups.spread
    mean, rstd = (
        add(aten.unsqueeze.default, add.cast(given[name], torch.float32), -1)
        for name in ("mean", "rstd")
    )
    grad = add.cast(given["grad_out"], torch.float32)
    standard = times(groups.halved_deviations(mean), spread(times(rstd, 2)))
    sums = [
        add(aten.sum.dim_IntList, each, groups.places)
        for each in (times(grad, standard), grad)
    ]
    gain, shares = rstd, [groups.split(each) for each in sums]
    if given["weight"] is not None:
        weight = groups.parameter(given["weight"])
        gain, shares = times(rstd, weight), [times(each, weight) for each in shares]
    per_place = add(aten.div.Tensor, rstd, given["HxW"])
    tilt, level = (spread(times(groups.mean_of_group(n), per_place)) for n in shares)
    of_input = less(less(times(grad, spread(gain)), level), times(standard, tilt))
    add.replace_picks([of_input, *(add(aten.sum.dim_IntList, n, [0]) for n in sums)])
