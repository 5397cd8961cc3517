"""The graphs that tracing into ATen's functional ops gets wrong, and how they run.

Such a graph runs as Dynamo recorded it: the program's own calls, in its order.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch._dynamo.graph_bytecode_inputs import get_external_object_by_index
from torch._functorch._aot_autograd import descriptors
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint, noop_context_fn

from gemops._torch.backend import aliases, nodes
from gemops._torch.backend.nodes import aten, example, value

_STREAM_METHODS = ("record_stream", "wait_event", "wait_stream", "synchronize")
# Their results after the first are indices and counts.
_UNIQUES = (aten._unique, aten._unique2, aten.unique_dim, aten.unique_consecutive)


class MustRunEagerlyError(Exception):
    """Raised while compiling a graph, or by a call before it has done anything."""


def graphs_in(module: GraphModule) -> Iterator[GraphModule]:
    """The module, and the bodies of its higher-order ops."""
    return (each for each in module.modules() if isinstance(each, GraphModule))


def _stream_index(node: Node) -> Any:
    """Dynamo's number for the stream of the `with` block that the node is in."""
    return (node.meta.get("custom") or {}).get("stream")


def _uses_streams(module: GraphModule) -> bool:
    return any(
        _stream_index(node) is not None
        or isinstance(example(node), (torch.Stream, torch.Event))
        or (node.op == "call_method" and node.target in _STREAM_METHODS)
        or str(node.target).startswith("streams.")
        for each in graphs_in(module)
        for node in each.graph.nodes
    )


def check_recorded(module: GraphModule) -> None:
    """Raises MustRunEagerlyError for a graph of Dynamo's that must not be traced."""
    if _uses_streams(module):
        raise MustRunEagerlyError("it uses streams or events")
    graph = module.graph
    inputs = _storages(graph.find_nodes(op="placeholder"))
    for node in graph.nodes:
        if _writes_list_with_history(node):
            raise MustRunEagerlyError("a list op writes to a tensor with a gradient")
        if _gives_history_to_detached(node) and _storages([node]) & inputs:
            raise MustRunEagerlyError("it gives a detached input a gradient")
    _check_results(graph, inputs)


def _has_history(tensor: Any) -> bool:
    """Whether the tensor, or the base that it is a view of, has a grad_fn."""
    return nodes.is_strided(tensor) and (
        (tensor._base if tensor._is_view() else tensor).grad_fn is not None
    )


def _writes_list_with_history(node: Node) -> bool:
    """Whether the node is an in-place `_foreach_` op on a tensor with a grad_fn.

    Tracing can leave such a write out of the backward pass if the tensor has views.
    """
    name = getattr(node.target, "__name__", "").partition(".")[0]
    if not (name.startswith("_foreach_") and name.endswith("_")):
        return False
    written = tree_leaves(node.args[:1] or node.kwargs.get("self"))
    return any(_has_history(example(n)) for n in written if isinstance(n, Node))


def _gives_history_to_detached(node: Node) -> bool:
    """Whether the node detaches a tensor to which a later write gives a gradient.

    If that is an input, AOTAutograd returns it without the gradient.
    """
    return node.target in ("detach", torch.detach) and _has_history(example(node))


def _check_results(graph: Graph, inputs: set[int]) -> None:
    """Raises MustRunEagerlyError for a result that tracing would not reproduce.

    `inputs` are the storages of the graph's inputs.
    """
    is_dynamic = any(
        isinstance(example(node), torch.SymInt)
        for node in graph.find_nodes(op="placeholder")
    )
    with_gaps = _storages(
        node
        for node in graph.nodes
        if node.target in (torch.empty_strided, "new_empty_strided")
        and not nodes.is_dense(example(node))
    )
    unfolded = _storages(node for node in graph.nodes if node.target == "unfold")
    for node in graph.output_node().all_input_nodes:
        result = example(node)
        if node.op == "placeholder" or not nodes.is_strided(result):
            continue
        # Tracing replaces a write in place by a new tensor, which has no gaps.
        if nodes.storage_of(result) in with_gaps:
            raise MustRunEagerlyError("it returns a new tensor that has gaps")
        if not result._is_view():
            continue
        # AOTAutograd rebuilds such views after the graph, differently from eager.
        is_written = result._version and nodes.storage_of(result) in inputs
        if is_written and (result.requires_grad or is_dynamic):
            raise MustRunEagerlyError("it returns a view of a written input")
        if not result.requires_grad:
            continue
        if nodes.storage_of(result) in unfolded:
            raise MustRunEagerlyError("it returns windows that have a gradient")
        if torch.is_grad_enabled() and _is_taken_without_gradient(result):
            raise MustRunEagerlyError("it returns a view that was taken under no_grad")


def _storages(found: Iterable[Node]) -> set[int]:
    return set(map(nodes.storage_of, filter(nodes.is_strided, map(example, found))))


def _is_taken_without_gradient(view: torch.Tensor) -> bool:
    autograd = torch._C._autograd
    return autograd._get_creation_meta(view) == autograd.CreationMeta.NO_GRAD_MODE


def check_traced(graph: Graph) -> None:
    """Raises MustRunEagerlyError for an ATen graph that tracing has got wrong."""
    merged = (descriptors.SyntheticBaseAOTInput, descriptors.ViewBaseAOTInput)
    for node in graph.nodes:
        # No guard would notice if a later call's inputs overlapped in another way.
        if isinstance(node.meta.get("desc"), merged):
            raise MustRunEagerlyError("it writes to an input that overlaps another")
        if nodes.was_in_place(node) and _has_refused_overlap(node):
            raise MustRunEagerlyError("an op writes over part of its own operand")
        if nodes.was_in_place(node) and _loses_layout(node):
            raise MustRunEagerlyError("tracing changes the layout of an updated tensor")
        if node.users and _has_wrong_dtype(node):
            raise MustRunEagerlyError("tracing gives a result the wrong dtype")


def _has_wrong_dtype(node: Node) -> bool:
    """PyTorch 2.11 traces these results with another dtype than its kernels give."""
    if node.target is aten.bincount.default:
        has_weights = nodes.arguments(node)["weights"] is not None
        return has_weights and not value(node).is_floating_point()
    if not nodes.is_pick(node) or node.args[1] == 0:
        return False
    packet = getattr(nodes.first_operand(node).target, "overloadpacket", None)
    return packet in _UNIQUES and value(node).dtype != torch.int64


def _loses_layout(node: Node) -> bool:
    """Whether the functional form of an in-place op has other strides than its input.

    Tracing would then mistake later reshapes: a view for a copy, or a copy for a view.
    """
    packet = getattr(node.target, "overloadpacket", None)
    if packet not in (*nodes.INDEXED_UPDATES, aten.masked_fill):
        return False
    old = nodes.first_operand(node)
    if not nodes.is_strided(value(old)) or not nodes.is_dense(value(old)):
        return False
    # A part of a tensor is scattered back, which keeps the tensor's layout.
    base = old
    while aliases.is_view(base):
        base = nodes.first_operand(base)
    return nodes.same_sizes(
        [value(base).numel()], [value(old).numel()]
    ) and not nodes.same_layout(value(old), value(node))


def _has_refused_overlap(node: Node) -> bool:
    """Whether PyTorch refuses the op in place, for the sizes of the traced call."""
    packet = getattr(node.target, "overloadpacket", None)
    is_indexed = packet in nodes.INDEXED_UPDATES
    is_pointwise = packet is aten.copy or torch.Tag.pointwise in getattr(
        node.target, "tags", ()
    )
    operands = [value(each) for each in node.all_input_nodes if nodes.is_tensor(each)]
    if not (is_indexed or is_pointwise) or not all(map(nodes.is_strided, operands)):
        return False

    def span(tensor: torch.Tensor) -> range:
        start = nodes.likely(tensor.storage_offset()) * tensor.itemsize
        return range(start, start + nodes.likely(tensor.numel()) * tensor.itemsize)

    return any(
        nodes.storage_of(other) == nodes.storage_of(written)
        and nodes.is_dense(written)
        and nodes.is_dense(other)
        and max(span(written).start, span(other).start)
        < min(span(written).stop, span(other).stop)
        and (is_indexed or not nodes.same_view(written, other))
        for written in operands[:1]
        for other in operands[1:]
    )


def runner_of(module: GraphModule) -> Callable[..., Any]:
    """Returns a function that runs one of Dynamo's graphs."""
    uses_streams = _uses_streams(module)
    for each in graphs_in(module):
        for node in each.graph.nodes:
            if node.target is torch.ops.higher_order.tag_activation_checkpoint:
                node.target = _checkpoint
            if uses_streams and node.op in ("call_function", "call_method"):
                _put_on_its_stream(node)
        each.recompile()
    return module.forward


def _checkpoint(body: GraphModule, *args: Any, **options: Any) -> Any:
    """Runs an activation checkpoint eagerly, with the same random numbers both times.

    Dynamo's own op leaves repeating those to a compiler.
    """
    context = body.meta.get("_checkpoint_context_fn", noop_context_fn)
    options.update(use_reentrant=False, context_fn=context)
    return checkpoint(body, *args, **options)


# Dynamo gives the next two functions a torch.Stream. They stand in for its methods,
# which ignore a torch.cuda.Event.


def _wait_event(stream: torch.Stream, event: Any) -> None:
    with stream:
        event.wait()


def _record_event(stream: torch.Stream, event: Any = None) -> Any:
    if event is None:
        return stream.record_event()
    with stream:
        event.record()
    return event


def _by_index(call: Callable[[Any, Any], Any]) -> Callable[[int, int], Any]:
    find = get_external_object_by_index
    return lambda event, stream: call(find(stream), find(event))


_EVENT_CALLS: dict[str, Callable[..., Any]] = {
    "wait_event": _wait_event,
    "record_event": _record_event,
    "streams.wait_event": _by_index(_wait_event),
    "streams.record_event": _by_index(_record_event),
}


def _put_on_its_stream(node: Node) -> None:
    """Dynamo only notes a node's stream, and leaves entering it to the back end."""
    index = _stream_index(node)
    target = _EVENT_CALLS.get(str(node.target).removesuffix(".default"), node.target)

    def call(*args: Any, **kwargs: Any) -> Any:
        # The graph frees a tensor after its last use, which may be earlier than the
        # program did, and on another stream than the one that allocated it.
        for each in tree_leaves((args, kwargs)):
            if type(each) is torch.Tensor and each.is_cuda and nodes.is_strided(each):
                each.record_stream(torch.cuda.current_stream(each.device))
        if isinstance(target, str):
            return operator.methodcaller(target, *args[1:], **kwargs)(args[0])
        return target(*args, **kwargs)

    def call_on_stream(*args: Any, **kwargs: Any) -> Any:
        with get_external_object_by_index(index):
            return call(*args, **kwargs)

    node.op, node.target = "call_function", call if index is None else call_on_stream
