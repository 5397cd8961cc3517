"""Which matrix products of a graph are skinny: a weight times 1 to 16 rows."""

from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from gemops._torch import loader
from gemops._torch.backend import aliases, nodes
from gemops._torch.backend.nodes import aten, value

MOST_ROWS = 16
_OPS = (aten.mm.default, aten.addmm.default, aten.mv.default)


class Product(NamedTuple):
    """a @ b + bias, where `b` may be a vector."""

    a: Node
    b: Node
    bias: Node | None


def product_of(node: Node) -> Product | None:
    """The factors of an mm, an mv, or an addmm that scales neither of its terms."""
    if node.target not in _OPS or value(node).dtype not in nodes.HELD_IN_FLOAT32:
        return None
    given = list(nodes.arguments(node).values())
    if node.target is not aten.addmm.default:
        return Product(given[0], given[1], None)
    bias, a, b, beta, alpha = given
    return Product(a, b, bias) if beta == alpha == 1 else None


def is_faster(rows: Any, weight: torch.Tensor, along: int, per_byte: int = 1) -> bool:
    """Whether gemops is the faster in every call, once the product is fused.

    The weight's dim `along` meets the rows. Packed codes have `per_byte` weights in
    each element.
    """
    layout = (
        weight.shape[1 - along],
        weight.shape[along] * per_byte,
        weight.stride(1 - along),
        weight.stride(along),
        nodes.likely(weight.storage_offset()) * weight.itemsize,
    )
    return (
        all(isinstance(each, int) for each in layout)
        and statically_known_true(rows <= MOST_ROWS)
        and loader.library().GemopsIsSkinnyProduct(
            nodes.likely(rows), *layout, weight.is_cuda
        )
    )


def refusal(a: Node, b: Node) -> str | None:
    """Why a @ b is no step of a fused function, if it is none."""
    height = value(a).shape[0]
    if value(b).ndim == 1:
        rows, weight, along = 1, a, 1
    elif statically_known_true(height > MOST_ROWS):
        rows, weight, along = value(b).shape[1], a, 1
    else:
        rows, weight, along = height, b, 0
    if value(a).dtype not in nodes.HELD_IN_FLOAT32:
        return "it is not in float32 or a half"
    if not statically_known_true(rows <= MOST_ROWS):
        return f"it may have more than {MOST_ROWS} rows and columns"
    if not is_faster(rows, value(weight), along):
        return "its weight's sizes change, or its layout suits PyTorch's kernel better"
    return refusal_of_weight(weight)


def refusal_of_weight(weight: Node) -> str | None:
    """A function that computed its weights might hold several of them at once."""
    while aliases.is_view(weight):
        weight = nodes.first_operand(weight)
    return "its weight is computed" if weight.op == "call_function" else None


def assume_few(rows: Any) -> bool:
    """Whether there are 1 to 16 rows. If only the traced call has, it adds a guard."""
    return nodes.assume_at_most(rows, MOST_ROWS)


def assume_small_batch(graph: Graph) -> None:
    """Adds guards, so that products whose rows are few in the traced call can fuse."""
    for product in filter(None, map(product_of, graph.nodes)):
        assume_few(value(product.a).shape[0])
