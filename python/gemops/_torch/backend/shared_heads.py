"""Lets attention read a key or value head once, for all the queries that share it.

Model code repeats such heads by an expand and a copy, as transformers' `repeat_kv`
does. With a KV cache, that copies the whole cache several times for each token.
"""

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from gemops._torch.backend import aliases, capturable, nodes, own_ops
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer

# These kernels take fewer heads in the keys and values than in the queries.
_SHARING_KERNELS = (
    aten._scaled_dot_product_cudnn_attention.default,
    aten._scaled_dot_product_flash_attention.default,
    aten._scaled_dot_product_flash_attention_for_cpu.default,
)
# The GPU's need each row to begin at a multiple of so many bytes.
_ALIGNMENT = 16
# In an expanded tensor of [batch, heads, repeats, positions, width].
_REPEATS = 2


def skip_repeats(graph: Graph) -> None:
    """Rewrites a graph that has no gradients, whose stationary inputs are marked."""
    buffers = Aliases(graph.nodes)
    for kernel in (*_SHARING_KERNELS, own_ops.attention):
        for call in graph.find_nodes(op="call_function", target=kernel):
            keys, values = map(_expanded, call.args[1:3])
            if (
                keys
                and values
                and nodes.same_sizes(
                    value(keys).shape[: _REPEATS + 1],
                    value(values).shape[: _REPEATS + 1],
                )
                # Ours takes any layout.
                and (
                    kernel is own_ops.attention
                    or all(_suits_pytorch(each, buffers) for each in (keys, values))
                )
            ):
                add = Writer(call)
                call.update_arg(1, add(aten.select.int, keys, _REPEATS, 0))
                call.update_arg(2, add(aten.select.int, values, _REPEATS, 0))


def _expanded(repeated: Node) -> Node | None:
    """The expanded tensor that this is a copy of. With one head, it is a view of it."""
    if repeated.target not in nodes.RESHAPES:
        return None
    source = nodes.first_operand(repeated)
    if source.target is aten.clone.default:
        source = nodes.first_operand(source)
    if value(source).ndim != 5:
        return None
    batch, heads, repeats, *rest = value(source).shape
    fits = nodes.same_sizes(
        [*value(repeated).shape, value(source).stride(_REPEATS)],
        [batch, heads * repeats, *rest, 0],
    )
    return source if fits else None


def _suits_pytorch(source: Node, buffers: Aliases) -> bool:
    """Whether PyTorch's kernels can read an expanded tensor's heads where they are."""
    fake = value(source)
    *outer_strides, last_stride = fake.stride()
    return (
        nodes.same_sizes([last_stride], [1])
        and all(
            statically_known_true(each * fake.itemsize % _ALIGNMENT == 0)
            for each in (*outer_strides, fake.storage_offset())
        )
        # The copy may have hidden that another dim is expanded too.
        and all(
            nodes.likely(stride) > 0 or nodes.same_sizes([size], [1])
            for dim, (size, stride) in enumerate(
                zip(fake.shape, fake.stride(), strict=True)
            )
            if dim != _REPEATS
        )
        and _keeps_layout(source, buffers)
    )


def _keeps_layout(node: Node, buffers: Aliases) -> bool:
    """Whether it will have its traced strides and alignment in every call.

    An update may come to be done in place, and then has the layout of its operand.
    Nothing checks at which offset a later call passes an ordinary input.
    """
    buffer = buffers.buffer(node)
    while _is_update(buffer):
        old = nodes.first_operand(buffer)
        if not nodes.is_tensor(old) or not nodes.same_view(value(buffer), value(old)):
            return False
        buffer = buffers.buffer(old)
    return aliases.is_fresh(buffer) or capturable.STATIONARY_TAG in buffer.meta


def _is_update(node: Node) -> bool:
    return bool(node.all_input_nodes) and (
        nodes.was_in_place(node)
        or node.target in nodes.VIEW_OF_SCATTER
        or getattr(node.target, "overloadpacket", None) in nodes.UPDATES
    )
