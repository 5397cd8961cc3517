"""Has AOTAutograd trace one of Dynamo's graphs into ATen's ops, and compiles those."""

import logging
import operator
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import TorchDynamoException
from torch._functorch import config
from torch._functorch._aot_autograd import graph_compile
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from gemops._torch.backend import (
    capturable,
    counters,
    eager,
    effects,
    flex,
    folding,
    kv_cache,
    memory,
    nodes,
    out_arguments,
    own_ops,
    partition,
    products,
    quantized,
    rewrite,
    run,
    shared_heads,
    subexpressions,
    tables,
    tangents,
)
from gemops._torch.backend.compiled import Options, Settings
from gemops._torch.backend.reinplace import reinplace

_log = logging.getLogger(__name__)

# Their names end with an underscore, as those of ops in place do.
_BITWISE = (operator.and_, operator.or_, operator.not_)
_ASSIGNMENTS = (
    *(operator.setitem, operator.iadd, operator.isub, operator.imul, operator.ipow),
    *(operator.itruediv, operator.ifloordiv, operator.imod),
    *(operator.iand, operator.ior, operator.ixor),
)


def compile_graph(
    module: GraphModule, example_inputs: Sequence[Any], settings: Settings
) -> Callable[..., Any]:
    """Returns a function with the inputs, results and gradients of `module`.

    Raises:
        MustRunEagerlyError: Tracing gets this graph wrong. The returned function
            raises it too, for a call whose inputs it cannot take.
    """
    out_arguments.write_by_copying(module)
    _tag_writes_in_place(module.graph)
    own_faults: list[Exception] = []

    def own(stage: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return stage(*args, **kwargs, **options)
            except Exception as error:
                own_faults.append(error)
                raise

        return call

    forwards: list[run.Runner] = []

    def forward(graph: GraphModule, inputs: object, by: Any) -> run.Runner:
        forwards.append(by(graph, inputs, settings))
        return forwards[-1]

    compiler = aot_autograd(
        fw_compiler=own(forward, by=_forward),
        bw_compiler=own(_backward, settings=settings),
        inference_compiler=own(forward, by=_inference),
        partition_fn=own(partition.partition),
        decompositions=rewrite.decompositions(),
        keep_inference_input_mutations=True,
    )
    # By default the backward pass is traced under the forward's outermost autocast,
    # where eager runs it under none.
    autocast = config.backward_pass_autocast
    with (
        config.patch(
            backward_pass_autocast="off" if autocast == "same_as_forward" else autocast
        ),
        # This turns off a pass that changes results. It redoes arithmetic on Python's
        # floats with tensors, simplified algebraically, and rounds sizes to float32.
        # Its switch is in the environment, which our compiling threads may be reading.
        mock.patch.object(graph_compile, "tensorify_python_scalars"),
        effects.kept_by_tracing(),
    ):
        try:
            compiled: Callable[..., Any] = compiler(module, example_inputs)
        except Exception as error:
            if own_faults or isinstance(error, TorchDynamoException):
                raise
            # AOTAutograd refuses some programs that eager runs, such as one that writes
            # to two views of one input with different dtypes.
            cause = str(error).strip().partition("\n")[0]
            _log.warning("gemops: AOTAutograd cannot trace a graph: %s", cause)
            raise eager.MustRunEagerlyError("AOTAutograd cannot trace it") from None
    return run.finish(compiled, forwards[-1])


def _tag_writes_in_place(graph: Graph) -> None:
    for node in graph.nodes:
        first = node.args[0] if node.args else None
        name = node.target if node.op == "call_method" else ""
        name = getattr(node.target, "__name__", name)
        is_named_so = (name.endswith("_") and node.target not in _BITWISE) or (
            node.target in _ASSIGNMENTS
        )
        if isinstance(first, Node) and (is_named_so or node.kwargs.get("inplace")):
            notes = node.meta.get("custom") or {}
            node.meta["custom"] = {**notes, nodes.IN_PLACE_TAG: True}


def _written_inputs(graph: Graph) -> set[Node]:
    """The inputs that are written, by the graph or by AOTAutograd after it."""
    metadata: Any = TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")[len(metadata.tokens) :]
    return {
        node
        for node, facts in zip(inputs, metadata.input_info, strict=False)
        if facts.mutates_data
    }


def _eager_peak(graph: Graph, frees_inputs: bool) -> int:
    return max(memory.in_order(list(graph.nodes), frees_inputs))


def _inference(module: GraphModule, _: object, settings: Settings) -> run.Runner:
    eager.check_traced(module.graph)
    with effects.kept_by_tracing(False):
        out_arguments.drop_needless_copies(module.graph)
        effects.anchor_unneeded(module.graph, nodes.returned(module.graph))
        module.graph.eliminate_dead_code()
        peak = _eager_peak(module.graph, frees_inputs=False)
        metadata: Any = TracingContext.get().fw_metadata
        capturable.mark_stationary(module.graph, metadata.static_input_indices)
        shared_heads.skip_repeats(module.graph)
        quantized.fuse_unpacking(module.graph)
        tables.look_up_pixels(module.graph)
        rewrite.expose_steps(module)
        if own_ops.generates_tokens(module.graph):
            products.assume_small_batch(module.graph)
            subexpressions.merge_equal(module.graph)
            folding.fold_constants(module)
        options = Options(settings, frees_inputs=False, eager_peak=peak)
        return _runner(module, _written_inputs(module.graph), options)


def _forward(module: GraphModule, _: object, settings: Settings) -> run.Runner:
    eager.check_traced(module.graph)
    # We overwrite no saved tensor, so a graph can be retained whenever eager's can.
    metadata: Any = TracingContext.get().fw_metadata
    if metadata.bw_donated_idxs:
        metadata.bw_donated_idxs.clear()
    tangents.mark(module)
    peak = _eager_peak(module.graph, frees_inputs=False)
    with effects.kept_by_tracing(False):
        options = Options(settings, frees_inputs=False, eager_peak=peak, role="forward")
        return _runner(module, _written_inputs(module.graph), options)


def _backward(module: GraphModule, _: object, settings: Settings) -> run.Runner:
    peak = _eager_peak(module.graph, frees_inputs=True)
    options = Options(settings, frees_inputs=True, eager_peak=peak, role="backward")
    with effects.kept_by_tracing(False):
        return _runner(module, set(), options)


def _runner(module: GraphModule, written: set[Node], options: Options) -> run.Runner:
    rewrite.expose_late_steps(module)
    effects.drop_anchors(module.graph)
    reinplace(module.graph)
    if own_ops.generates_tokens(module.graph):
        kv_cache.append_in_attention(module.graph)
        counters.advance_together(module.graph)
    if nodes.VISIBLE_COUNT in module.meta:
        capturable.mark_saved_only(module.graph, module.meta[nodes.VISIBLE_COUNT])
    flex.compile_with_inductor(module)
    return run.runner_of(module, written, options)
