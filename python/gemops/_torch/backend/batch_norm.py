"""Batch norms as steps, where those can join their neighbours."""

import functools
import operator

import torch
from torch.fx import Graph, Node

from gemops._torch.backend import effects, nodes, steps
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace

_TRAINING = (
    aten._native_batch_norm_legit_functional.default,
    aten._native_batch_norm_legit.no_stats,
)


def spell_out_fixed(graph: Graph) -> None:
    """Those whose statistics are given."""
    target = aten._native_batch_norm_legit_no_training.default
    for node in graph.find_nodes(op="call_function", target=target):
        _spell_out_fixed(node)


def recompute_for_activations(graph: Graph) -> None:
    """In a joint graph, has an activation's backward normalize the input again.

    The norm's backward reads that input anyway. The norm's result then need not be
    saved, nor even stored.
    """
    target = aten.native_batch_norm_backward.default
    for node in graph.find_nodes(op="call_function", target=target):
        _recompute_for_activation(node)


def spell_out_training(graph: Graph) -> None:
    """Those that only steps read. One kernel then stores just the statistics."""
    for target in _TRAINING:
        for node in graph.find_nodes(op="call_function", target=target):
            _spell_out_training(node)


def spell_out_gradients(graph: Graph) -> None:
    """On a GPU, those that follow a step: both of their passes then compute it."""
    target = aten.native_batch_norm_backward.default
    for node in graph.find_nodes(op="call_function", target=target):
        _spell_out_gradients(node)


def _by_channel(add: Writer, a: Node, values: Node) -> Node:
    sizes = [-1] + [1] * (value(a).ndim - 2)
    return add(aten.reshape.default, add.cast(values, torch.float32), sizes)


def _is_pointwise(node: Node) -> bool:
    lowered = steps.lower(node)
    return isinstance(lowered, steps.Lowered) and lowered.kind is steps.Kind.POINTWISE


def _is_as_traced(node: Node) -> bool:
    """Whether PyTorch's kernel does as its fake one says, which checks less.

    The real one refuses other parameters, and gives other layouts a row-major result.
    """
    x, *parameters = (
        value(each) for each in nodes.arguments(node).values() if isinstance(each, Node)
    )
    parameters = [each for each in parameters if isinstance(each, torch.Tensor)]
    dtypes = {each.dtype for each in parameters}
    return (
        (nodes.is_row_major(x) or nodes.is_channels_last(x))
        and (dtypes <= {x.dtype} or dtypes == {torch.float32})
        and all(
            each.device == x.device and nodes.same_sizes(each.shape, x.shape[1:2])
            for each in parameters
        )
    )


def _rstd(add: Writer, variance: Node, epsilon: float) -> Node:
    wide = add.cast(variance, torch.float32)
    return add(aten.rsqrt.default, add(aten.add.Tensor, wide, epsilon))


def _slope(add: Writer, variance: Node, epsilon: float, weight: Node | None) -> Node:
    """The weight times rstd, with one rounding fewer than that product has.

    A slope's error is the same in every pixel, so pooling does not average it away.
    """
    if weight is None:
        return _rstd(add, variance, epsilon)
    wide = add.cast(variance, torch.float32)
    deviation = add(aten.sqrt.default, add(aten.add.Tensor, wide, epsilon))
    return add(aten.div.Tensor, add.cast(weight, torch.float32), deviation)


def _normalized(
    add: Writer, a: Node, mean: Node, rstd: Node, weight: Node | None, bias: Node | None
) -> Node:
    by_channel = functools.partial(_by_channel, add, a)
    slope = by_channel(rstd)
    if weight is not None:
        slope = add(aten.mul.Tensor, slope, by_channel(weight))
    away = add(aten.sub.Tensor, add.cast(a, torch.float32), by_channel(mean))
    result = add(aten.mul.Tensor, away, slope)
    if bias is not None:
        result = add(aten.add.Tensor, result, by_channel(bias))
    return add.cast(result, value(a).dtype)


def _spell_out_fixed(node: Node) -> None:
    a, weight, bias, mean, variance, _, epsilon = nodes.arguments(node).values()
    picks = [user for user in node.users if user.users]
    if (
        len(picks) != 1
        or picks[0].args[1] != 0
        or value(a).dtype not in nodes.HELD_IN_FLOAT32
        or not _is_as_traced(node)
    ):
        return
    add = Writer(node)
    slope = _slope(add, variance, epsilon, weight)
    # The slope includes the weight.
    result = _normalized(add, a, mean, slope, None, bias)
    if nodes.same_sizes(value(result).stride(), value(picks[0]).stride()):
        replace(picks[0], result)


def _readers_of_result(norm: Node) -> list[Node]:
    return [user for pick in norm.users if pick.args[1] == 0 for user in pick.users]


def _can_spell_out_training(node: Node) -> bool:
    given = nodes.arguments(node)
    x = value(given["input"])
    return (
        given["training"]
        # On the CPU, the statistics have the input's dtype.
        and x.dtype in (nodes.HELD_IN_FLOAT32 if x.is_cuda else [torch.float32])
        and isinstance(x.numel(), int)
        and x.numel() > x.shape[1] > 0
        and given["eps"] > 0
        and _is_as_traced(node)
        and all(map(_is_pointwise, _readers_of_result(node)))
    )


def _behind_aliases(node: Node) -> Node:
    while node.target is aten.alias.default:
        node = nodes.first_operand(node)
    return node


def _saved_copy(reader: Node, tensor: Node | None) -> Node | None:
    if tensor is None:
        return None
    copy = Writer(reader)(aten.clone.default, tensor)
    effects.save_for_backward(copy)
    return copy


def _recompute_for_activation(node: Node) -> None:
    grad, a, _, _, _, mean, rstd, *_ = nodes.arguments(node).values()
    # A program that differentiates the norm itself has this op in its forward pass.
    if not (nodes.is_backward(grad) and _is_pointwise(grad)):
        return
    if mean is None or not nodes.is_pick(mean):
        return
    norm = nodes.first_operand(mean)
    # A checkpoint has its own rules for what is saved.
    if norm.target not in _TRAINING or "recompute" in norm.meta:
        return
    for operand in grad.all_input_nodes:
        result = _behind_aliases(operand)
        # ReLU's backward reads its result, which is saved for the next layer anyway.
        # The norm's result would do as well, and computing that spares each of the two
        # fused passes of the norm's backward a load.
        if (
            grad.target is aten.threshold_backward.default
            and result.target is aten.relu.default
            and grad.args[1:] == (operand, 0)
            and _can_spell_out_gradients(node)
        ):
            result = nodes.first_operand(result)
        if result.args != (norm, 0) or not _can_spell_out_training(norm):
            continue
        # The program may change these before the backward pass, and eager's activation
        # would not notice.
        given = nodes.arguments(norm)
        copies = [_saved_copy(norm, given[name]) for name in ("weight", "bias")]
        before = grad.prev
        again = _normalized(Writer(grad), a, mean, rstd, *copies)
        while (before := before.next) is not grad:
            before.meta["partitioner_tag"] = "must_be_in_backward"
        grad.replace_input_with(operand, again)


def _spell_out_training(node: Node) -> None:
    if not _can_spell_out_training(node):
        return
    given = nodes.arguments(node)
    a, momentum = given["input"], given["momentum"]
    x = value(a)
    add = Writer(node)
    mean, variance = _statistics(add, a, nodes.results(node)[1])
    rstd = _rstd(add, variance, given["eps"])
    results = [
        _normalized(add, a, mean, rstd, given["weight"], given["bias"]),
        mean,
        rstd,
    ]
    count = x.numel() // x.shape[1]
    for name, own, share in (
        ("running_mean", mean, momentum),
        ("running_var", variance, momentum * count / (count - 1)),
    ):
        if name in given:
            kept = add(
                aten.mul.Tensor, add.cast(given[name], torch.float32), 1 - momentum
            )
            results.append(add(aten.add.Tensor, kept, own, alpha=share))
    if nodes.same_sizes(value(results[0]).stride(), nodes.results(node)[0].stride()):
        add.replace_picks(results)


def _statistics(add: Writer, a: Node, like: torch.Tensor) -> list[Node]:
    """The op that finds them has no fake kernel."""
    with like.fake_mode:  # type: ignore[attr-defined]
        fakes = tuple(torch.empty_like(like, dtype=torch.float32) for _ in range(2))
    both = add.giving(fakes, aten.batch_norm_update_stats.default, a, None, None, 0.0)
    return [add.giving(fakes[i], operator.getitem, both, i) for i in range(2)]


def _can_spell_out_gradients(node: Node) -> bool:
    grad, a, weight, _, _, _, _, is_training, *_ = nodes.arguments(node).values()
    x = value(a)
    return (
        is_training
        and weight is not None
        and x.is_cuda
        and x.dtype in nodes.HELD_IN_FLOAT32
        and isinstance(x.numel(), int)
        and x.numel() > 0
        and nodes.is_row_major(x.movedim(1, -1))
        and nodes.same_sizes(value(grad).stride(), x.stride())
        and _is_pointwise(grad)
    )


def _spell_out_gradients(node: Node) -> None:
    if not _can_spell_out_gradients(node):
        return
    grad, a, weight, _, _, mean, rstd, *_ = nodes.arguments(node).values()
    x = value(a)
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
    add.replace_picks((of_input, of_weight, of_bias))
