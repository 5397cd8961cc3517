"""What the graph runner must know of a graph to replay it as CUDA graphs."""

import re
from collections.abc import Iterable

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node

from gemops._torch.backend import aliases, nodes
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import aten, value

# Keys of node.meta.
# An input that keeps its address from call to call, such as a parameter.
STATIONARY_TAG = "gemops_stationary"
# A tensor that is saved for the backward pass, and that the program never sees.
SAVED_ONLY_TAG = "gemops_saved_only"

# These keep state in their libraries, or pass data through the host.
_LIBRARY_OPS = re.compile(
    r"linalg|cholesky|svd|geqrf|ormqr|triangular_solve|(^|_)(lu|qr)($|_)"
    r"|fft|ctc_loss|rnn|lstm|sparse|nested|pin_memory|record_stream"
)
_WAITING_TAGS = (torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output)
# These look at where a tensor lies in its storage.
_ADDRESSING = re.compile(r"as_strided|storage_offset|_reshape_alias")


def mark_stationary(graph: Graph, positions: Iterable[int]) -> None:
    """Marks the inputs at these positions, and their views."""
    wanted = set(positions)
    for position, node in enumerate(graph.find_nodes(op="placeholder")):
        if position in wanted:
            node.meta[STATIONARY_TAG] = True
    for node in filter(aliases.is_view, graph.nodes):
        if STATIONARY_TAG in nodes.first_operand(node).meta:
            node.meta[STATIONARY_TAG] = True


def mark_saved_only(graph: Graph, visible_count: int) -> None:
    """Marks a forward graph's saved tensors, which follow its `visible_count` results.

    Another library's op might keep its operand, or use it on another stream.
    """
    buffers = Aliases(graph.nodes)
    results = nodes.returned(graph)
    exposed = [each for each in results[:visible_count] if isinstance(each, Node)]
    for node in graph.nodes:
        if node.op == "call_function" and not (
            nodes.is_pick(node) or nodes.is_built_in(node)
        ):
            exposed += node.all_input_nodes
    visible = set(map(buffers.buffer, exposed))
    for node in results[visible_count:]:
        if isinstance(node, Node) and buffers.buffer(node) not in visible:
            for alias in buffers.of(node):
                alias.meta[SAVED_ONLY_TAG] = True


def gpu_of(graph: Graph) -> torch.device | None:
    """The GPU of the graph's first tensor that is on one."""
    tensors = (each for node in graph.nodes for each in nodes.results(node))
    return next((each.device for each in tensors if each.is_cuda), None)


def obstacle(node: Node, gpu: torch.device) -> str:
    """Why a CUDA graph on that GPU cannot hold the call, or "" if it can."""
    if nodes.is_pick(node):
        return obstacle(nodes.first_operand(node), gpu)
    assert isinstance(node.target, OpOverload)
    if not nodes.is_built_in(node):
        return f"{node.target} may do more than launch kernels"
    name = node.target._schema.name.partition("::")[2]
    if _waits(node):
        return f"{node.target} waits for the GPU"
    if _LIBRARY_OPS.search(name):
        return f"{node.target} also works on the host"
    if torch.Tag.inplace_view in node.target.tags:
        return f"{node.target} changes a tensor's layout in place"
    results = nodes.results(node)
    operands = [each for a in node.all_input_nodes for each in nodes.results(a)]
    if "attention" in name:
        # Its seeds are on the GPU in a capture, wherever tracing put them.
        results = results[:1]
    if "attention" in name or torch.Tag.pointwise in node.target.tags:
        operands = [each for each in operands if each.ndim > 0]
    if not all(nodes.is_strided(t) and t.device == gpu for t in (*results, *operands)):
        return f"{node.target} has a tensor that is not a strided one on {gpu}"
    return ""


def _waits(node: Node) -> bool:
    """Whether the host must read a tensor's elements to finish the call."""
    if node.target is aten.index.Tensor:
        return any(
            value(index).dtype in (torch.bool, torch.uint8)
            for index in node.all_input_nodes[1:]
        )
    return any(tag in _WAITING_TAGS for tag in getattr(node.target, "tags", ()))


def operands_in_place(node: Node) -> list[Node]:
    """The operands for which a copy cannot stand in: above all, the written ones."""
    if _ADDRESSING.search(str(node.target)):
        return node.all_input_nodes[:1]
    # The schemas of batch norms do not say that they write to their statistics.
    statistics = (
        given
        for name, given in nodes.arguments(node).items()
        if name.startswith("running_") and isinstance(given, Node)
    )
    return [*nodes.written_operands(node), *statistics]
