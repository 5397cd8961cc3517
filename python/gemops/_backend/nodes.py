"""Questions about the nodes of an ATen graph."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

aten = torch.ops.aten

HELD_IN_FLOAT32 = (torch.float32, torch.bfloat16, torch.float16)
RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.reshape.default)


def value(node: Node) -> Any:
    """A fake of what the node gives."""
    return node.meta.get("val")


def is_tensor(node: Node) -> bool:
    return isinstance(value(node), torch.Tensor)


def results(node: Node) -> list[torch.Tensor]:
    given = value(node)
    each = given if isinstance(given, (list, tuple)) else [given]
    return [result for result in each if isinstance(result, torch.Tensor)]


def is_pick(node: Node) -> bool:
    return node.target is operator.getitem


def mutates(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def arguments(node: Node) -> dict[str, Any]:
    """All of an op's, by name and in its schema's order."""
    assert isinstance(node.target, OpOverload)
    return {
        each.name: (
            node.args[i]
            if i < len(node.args)
            else node.kwargs.get(each.name, each.default_value)
        )
        for i, each in enumerate(node.target._schema.arguments)
    }


def same_sizes(a: Sequence[Any], b: Sequence[Any]) -> bool:
    """Whether they are equal for every call, which adds no guard."""
    return len(a) == len(b) and statically_known_true(sym_eq(tuple(a), tuple(b)))


def is_row_major(tensor: torch.Tensor) -> bool:
    stride: Any = 1
    for size, own in zip(tensor.shape[::-1], tensor.stride()[::-1], strict=True):
        if not (same_sizes([size], [1]) or same_sizes([own], [stride])):
            return False
        stride = stride * size
    return True


def has_plain_rows(tensor: torch.Tensor, dim: int) -> bool:
    """Whether a row op along `dim` can be a fused group's fold."""
    return (
        tensor.dtype in HELD_IN_FLOAT32
        and tensor.ndim > 0
        and dim % tensor.ndim == tensor.ndim - 1
        and statically_known_true(tensor.shape[-1] > 1)
        and is_row_major(tensor)
    )


def likely(size: Any) -> int:
    """Its value in the call that was traced, or 1 if data decides that."""
    return size if isinstance(size, int) else int(size.node.hint or 1)


def likely_count(node: Node) -> int:
    return math.prod(map(likely, results(node)[0].shape))
