"""Rewrites of ATen graphs that let more of them fuse.

Most run before the joint graph is partitioned, so that the backward pass can
recompute what would cost more to save.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule
from torch.utils._python_dispatch import _disable_current_modes

from gemops import _core
from gemops._torch.backend import (
    batch_norm,
    group_norm,
    layouts,
    losses,
    nodes,
    stencils,
    upsampling,
    windows,
)
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace


@functools.cache
def decompositions() -> dict[OpOverload, Callable[..., Any]]:
    """Decomposes each `_foreach_` op into one op for each tensor, which can fuse."""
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


def expose_steps(module: GraphModule) -> None:
    """Decomposes ops in a joint graph, or in one that has no gradients."""
    _fill_with_numbers(module)
    _skip_paddings_that_are_cut_off(module.graph)
    losses.spell_out(module.graph)
    upsampling.unwrap(module.graph)
    layouts.split_biases(module.graph)
    group_norm.spell_out(module.graph)
    module.graph.eliminate_dead_code()
    layouts.prefer_channels_last(module.graph)
    batch_norm.spell_out_fixed(module.graph)
    batch_norm.recompute_for_activations(module.graph)
    module.graph.eliminate_dead_code()
    module.recompile()


def expose_late_steps(module: GraphModule) -> None:
    """Decomposes ops after partitioning, so that no more is saved for their steps."""
    _restore_normalized_shapes(module.graph)
    windows.drop_unused_indices(module.graph)
    stencils.fuse_assignments(module.graph)
    batch_norm.spell_out_training(module.graph)
    batch_norm.spell_out_gradients(module.graph)
    module.graph.eliminate_dead_code()


def _fill_with_numbers(module: GraphModule) -> None:
    """`x[0] = 1` is traced with a tensor on the CPU, which no CUDA graph could hold."""
    for node in module.graph.find_nodes(op="call_function", target=aten.fill.Tensor):
        a, given = nodes.arguments(node).values()
        if given.target is not aten.lift_fresh_copy.default:
            continue
        source = nodes.first_operand(given)
        if source.op == "get_attr" and value(given).dtype == value(a).dtype:
            with _disable_current_modes():
                constant = operator.attrgetter(str(source.target))(module)
                if type(constant) is torch.Tensor and constant.is_cpu:
                    node.target, node.args = aten.fill.Scalar, (a, constant.item())


def _skip_paddings_that_are_cut_off(graph: Graph) -> None:
    """Attention aligns a mask by padding and slicing it. Both have gradients."""
    for node in graph.find_nodes(
        op="call_function", target=aten.constant_pad_nd.default
    ):
        padded, widths, _ = nodes.arguments(node).values()
        if padded.target is not aten.slice_backward.default:
            continue
        grad, _, dim, start, _, step = nodes.arguments(padded).values()
        if (
            (len(widths), *widths[:1], start, step) == (2, 0, 0, 1)
            and dim in (-1, value(grad).ndim - 1)
            and nodes.same_sizes(value(grad).shape, value(node).shape)
            and nodes.is_row_major(value(node))
        ):
            layout = torch.contiguous_format
            replace(node, Writer(node)(aten.clone.default, grad, memory_format=layout))


def _restore_normalized_shapes(graph: Graph) -> None:
    """PyTorch 2.11 traces a symbolic size of a GPU's rms_norm as a negative int."""
    for op, position in (
        (aten._fused_rms_norm.default, 1),
        (aten._fused_rms_norm_backward.default, 2),
    ):
        for node in graph.find_nodes(op="call_function", target=op):
            given = nodes.arguments(node)
            dims = range(-len(given["normalized_shape"]), 0)
            if any(isinstance(n, int) and n < 0 for n in given["normalized_shape"]):
                add = Writer(node)
                node.update_arg(position, [add.size(given["input"], d) for d in dims])
