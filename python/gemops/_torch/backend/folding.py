"""Computes while compiling the small tensors of ints and bools that no input decides.

A decoder's step builds its masks from several `arange`s, each of which costs a launch.
Floats are left alone, since their last bits may depend on the device.
"""

from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from gemops._torch.backend import aliases, effects, nodes, steps, subexpressions
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import replace

_RANGES = (aten.arange.default, aten.arange.start, aten.arange.start_step)


def fold_constants(module: GraphModule) -> None:
    """Rewrites a functional graph, whose side effects must have been anchored."""
    graph = module.graph
    known: dict[Node, torch.Tensor] = {}
    with unset_fake_temporarily():
        for node in subexpressions.private_values(graph):
            if (result := _evaluated(node, known)) is not None:
                known[node] = result
    buffers = aliases.Aliases(graph.nodes)
    first_call = next(node for node in graph.nodes if node.op != "placeholder")
    for node, result in known.items():
        is_needed = any(reader not in known for reader in buffers.readers(node))
        if not is_needed or aliases.is_view(node) or _is_a_fill(node):
            continue
        name = f"_folded_{node.name}"
        with unset_fake_temporarily():
            module.register_buffer(name, result.to(value(node).device))
        with graph.inserting_before(first_call):
            constant = graph.get_attr(name)
        constant.meta["val"] = value(node)
        replace(node, constant)
    graph.eliminate_dead_code()


def _is_a_fill(node: Node) -> bool:
    """Then a fused function has the number itself, which is cheaper than a load."""
    lowered = steps.lower(node)
    return not isinstance(lowered, str) and lowered.step.op == "fill"


def _evaluated(node: Node, known: dict[Node, torch.Tensor]) -> torch.Tensor | None:
    """The node's value on the CPU, with its own layout, if it can be known."""
    op, fake = node.target, value(node)
    assert isinstance(op, OpOverload)
    if not all(isinstance(size, int) for size in fake.shape):
        return None
    if op is aten.new_ones.default:
        return torch.ones(fake.shape, dtype=fake.dtype, device="cpu")
    if (
        fake.is_floating_point()
        or fake.is_complex()
        or effects.may_raise(node)
        or not (
            op in _RANGES or torch.Tag.pointwise in op.tags or aliases.is_view(node)
        )
        or any(each not in known for each in node.all_input_nodes)
        or any(isinstance(each, float) for each in nodes.arguments(node).values())
    ):
        return None
    given: Any = map_arg((node.args, node.kwargs), known.__getitem__)
    on_cpu = {"device": "cpu"} if op in _RANGES else {}
    try:
        result: torch.Tensor = op(*given[0], **{**given[1], **on_cpu})
    except RuntimeError:  # The error belongs to the call, not to the compilation.
        return None
    return result if nodes.same_layout(result, fake) else None
