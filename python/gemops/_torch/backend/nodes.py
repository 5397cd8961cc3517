"""Questions about the nodes of an ATen graph."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.fx.node import map_arg

aten = torch.ops.aten

HELD_IN_FLOAT32 = (torch.float32, torch.bfloat16, torch.float16)
INDEX_DTYPES = (torch.int64, torch.int32)
RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.reshape.default)
SYMBOLIC_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)
LAYOUT_QUERIES = (
    aten.sym_size.int,
    aten.sym_stride.int,
    aten.sym_numel.default,
    aten.sym_storage_offset.default,
)
# Each gives a copy of its first argument, changed at some indices.
INDEXED_UPDATES = (
    *(aten.index_add, aten.index_copy, aten.index_fill, aten.index_put, aten.put),
    *(aten.index_reduce, aten.scatter, aten.scatter_add, aten.scatter_reduce),
)
# These change only some elements, so writing in place saves work even where the
# program called their functional form.
UPDATES = (*INDEXED_UPDATES, aten.masked_scatter, aten.copy)
# Each gives a copy of its first argument, in which that view is its second.
VIEW_OF_SCATTER: dict[object, OpOverload] = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
    aten.as_strided_scatter.default: aten.as_strided.default,
}
# A key of node.meta["custom"], which tracing copies from Dynamo's nodes to ATen's.
IN_PLACE_TAG = "gemops_in_place"
# A key of node.meta. Our backward pass needs the node and eager's does not, so it must
# not share memory with anything that the program can write to.
PRIVATE_TAG = "gemops_private"
# A key of a forward graph's meta: how many of its results precede the saved ones.
VISIBLE_COUNT = "gemops_visible_count"
# A size that may reach this has no upper bound of its own.
_UNBOUNDED = 1 << 40


def value(node: Node) -> Any:
    """The node's result, as fake tensors or symbolic numbers."""
    return node.meta.get("val")


def example(node: Node) -> Any:
    """As `value`, for a node of Dynamo's graph."""
    return node.meta.get("example_value")


def is_tensor(node: Node) -> bool:
    return isinstance(value(node), torch.Tensor)


def is_number(node: Node) -> bool:
    return isinstance(value(node), (bool, int, float, *SYMBOLIC_NUMBERS))


def results(node: Node) -> list[torch.Tensor]:
    given = value(node)
    each = given if isinstance(given, (list, tuple)) else [given]
    return [result for result in each if isinstance(result, torch.Tensor)]


def is_pick(node: Node) -> bool:
    return node.target is operator.getitem


def is_built_in(node: Node) -> bool:
    """Whether the node calls an op of PyTorch's or ours, and not another library's."""
    return getattr(node.target, "namespace", None) in ("aten", "prims", "gemops")


def mutates(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def written_operands(node: Node) -> list[Node]:
    """The arguments that an op's schema says it writes to."""
    written: list[Node] = []
    if isinstance(node.target, OpOverload) and mutates(node):
        given = arguments(node)
        for each in node.target._schema.arguments:
            if each.is_write:
                map_arg(given[each.name], written.append)
    return written


def is_input_update(node: Node) -> bool:
    """Whether the node is a copy by which a traced graph updates an input."""
    return node.target is aten.copy_.default and first_operand(node).op == "placeholder"


def first_operand(node: Node) -> Node:
    return node.all_input_nodes[0]


def reads_elements(node: Node) -> bool:
    """False for a node that only asks a tensor for its sizes or strides."""
    return node.target not in LAYOUT_QUERIES


def is_backward(node: Node) -> bool:
    """Whether a node of the joint graph was traced in the backward pass."""
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")


def was_in_place(node: Node) -> bool:
    """Whether the program called the op in place, which tracing has undone."""
    return IN_PLACE_TAG in (node.meta.get("custom") or ()) and not is_backward(node)


def arguments(node: Node) -> dict[str, Any]:
    """All of a call's arguments, by name and in the order of its op's schema."""
    assert isinstance(node.target, OpOverload)
    return {
        each.name: (
            node.args[i]
            if i < len(node.args)
            else node.kwargs.get(each.name, each.default_value)
        )
        for i, each in enumerate(node.target._schema.arguments)
    }


def returned(graph: Graph) -> list[Any]:
    """The graph's results, which need not all be nodes."""
    given: Any = graph.output_node().args[0]
    return [given] if isinstance(given, Node) else list(given or ())


def ancestors(roots: Any) -> set[Node]:
    """The nodes in `roots`, which may be nested, and all that they depend on."""
    waiting: list[Node] = []
    map_arg(roots, waiting.append)
    found = set(waiting)
    while waiting:
        fresh = set(waiting.pop().all_input_nodes) - found
        found |= fresh
        waiting += fresh
    return found


def same_sizes(a: Sequence[Any], b: Sequence[Any]) -> bool:
    """Whether the sizes are equal in every call. Asking adds no guard."""
    return len(a) == len(b) and statically_known_true(sym_eq(tuple(a), tuple(b)))


def assume_at_most(size: Any, most: int) -> bool:
    """Whether a size is 1 to `most`. If only the traced call's is, it adds a guard."""
    if isinstance(size, int):
        return 1 <= size <= most
    if size.node.hint is None or not 1 <= size.node.hint <= most:
        return False
    # A guard must not narrow a range that the program has declared.
    if statically_known_true(size < _UNBOUNDED):
        return statically_known_true(size <= most)
    return bool(size <= most)


def is_row_major(tensor: torch.Tensor) -> bool:
    return _is_row_major(tensor.shape, tensor.stride())


def is_channels_last(tensor: torch.Tensor) -> bool:
    return tensor.ndim in (4, 5) and is_row_major(tensor.movedim(1, -1))


def is_vector_for(vector: torch.Tensor, tensor: torch.Tensor) -> bool:
    """Whether it has an element for each channel, of the same dtype and device."""
    return (
        vector.dtype == tensor.dtype
        and vector.device == tensor.device
        and same_sizes(vector.shape, tensor.shape[1:2])
    )


def _is_row_major(sizes: Sequence[Any], strides: Sequence[Any]) -> bool:
    stride: Any = 1
    for size, own in zip(sizes[::-1], strides[::-1], strict=True):
        if not (same_sizes([size], [1]) or same_sizes([own], [stride])):
            return False
        stride = stride * size
    return True


def dim_order(tensor: torch.Tensor) -> list[int]:
    """The dims from the outermost in memory to the innermost, in the traced call."""
    strides = [likely(each) for each in tensor.stride()]
    return sorted(range(tensor.ndim), key=strides.__getitem__, reverse=True)


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether the elements fill their span of memory, in any order of the dims."""
    order = dim_order(tensor)
    return _is_row_major(
        [tensor.shape[dim] for dim in order], [tensor.stride(dim) for dim in order]
    )


def same_layout(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether the dtypes and sizes agree, and the strides that matter."""
    return (
        a.dtype == b.dtype
        and same_sizes(a.shape, b.shape)
        and all(
            same_sizes([size], [1]) or same_sizes([own], [other])
            for size, own, other in zip(a.shape, a.stride(), b.stride(), strict=True)
        )
    )


def same_view(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two views of one buffer have the same layout and offset."""
    return same_layout(a, b) and same_sizes([a.storage_offset()], [b.storage_offset()])


def has_plain_rows(tensor: torch.Tensor, dim: int) -> bool:
    """Whether an op along `dim`, such as softmax, can fuse as a row reduction."""
    return (
        tensor.dtype in HELD_IN_FLOAT32
        and tensor.ndim > 0
        and dim % tensor.ndim == tensor.ndim - 1
        and statically_known_true(tensor.shape[-1] > 1)
        and is_row_major(tensor)
    )


def likely(size: Any) -> int:
    """A size's value in the call that was traced, or 1 if it depends on data."""
    return size if isinstance(size, int) else int(size.node.hint or 1)


def likely_count(node: Node) -> int:
    return math.prod(map(likely, results(node)[0].shape))


def is_large_on_gpu(node: Node) -> bool:
    """Whether a pass over the tensor takes a GPU longer than a few launches do."""
    return bool(value(node).is_cuda) and likely_count(node) >= 1 << 20


def is_strided(tensor: object) -> bool:
    """Whether the object is a tensor with a storage and strides of its own."""
    return (
        isinstance(tensor, torch.Tensor)
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def storage_of(tensor: torch.Tensor) -> int:
    """A number that the fakes of one storage share."""
    return int(tensor.untyped_storage()._cdata)


def makes_tangents(graph: Graph) -> bool:
    """Whether Dynamo's graph starts a forward-mode derivative."""
    # Releases of PyTorch record different functions of this name.
    return any(getattr(n.target, "__name__", None) == "_make_dual" for n in graph.nodes)
