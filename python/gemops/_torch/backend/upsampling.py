"""Keeps upsampling whole while a graph is traced.

Tracing would turn it into indexing, which rounds otherwise than eager. Its gradient
would be scatters that sort their indices, and ten times slower. So a custom op stands
in for it in Dynamo's graph, and ATen's own op replaces that once tracing is over.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format
from torch._subclasses import FakeTensor
from torch.fx import Graph, GraphModule, Node
from torch.nn import functional

from gemops._torch.backend import eager, nodes, own_ops
from gemops._torch.backend.nodes import aten, example

# ATen's op for each mode and number of dims.
_OPS = {
    ("nearest", 3): "upsample_nearest1d",
    ("nearest", 4): "upsample_nearest2d",
    ("nearest-exact", 3): "_upsample_nearest_exact1d",
    ("nearest-exact", 4): "_upsample_nearest_exact2d",
    ("linear", 3): "upsample_linear1d",
    ("bilinear", 4): "upsample_bilinear2d",
}


def _aten_call(
    x: Any,
    name: str,
    output_size: Sequence[Any],
    input_size: Sequence[Any] | None,
    align_corners: bool | None,
    scales: Sequence[float] | None,
) -> tuple[Any, tuple[Any, ...]]:
    """The op and its arguments. With an `input_size` that is the backward op."""
    op = getattr(aten, name if input_size is None else f"{name}_backward").default
    given = (each for each in (input_size, align_corners) if each is not None)
    return op, (x, output_size, *given, *(scales or ()))


def _run(*arguments: Any) -> Any:
    op, own = _aten_call(*arguments)
    return op(*own)


def _fake(x: Tensor, _: str, output_size: Any, input_size: Any, *__: Any) -> Tensor:
    sizes = input_size or (*x.shape[:2], *output_size)
    layout = suggest_memory_format(x)
    return torch.empty(sizes, dtype=x.dtype, device=x.device, memory_format=layout)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    """The op is linear, so each direction is the other's gradient."""
    x, name, output_size, input_size, *rest = inputs
    ctx.arguments = name, output_size, x.shape if input_size is None else None, *rest


_upsample = own_ops.define(
    "upsample(Tensor x, str name, SymInt[] output_size, SymInt[]? input_size,"
    " bool? align_corners, float[]? scales) -> Tensor",
    _run,
    _fake,
)
torch.library.register_autograd(
    _upsample,
    lambda ctx, grad: (_upsample(grad, *ctx.arguments), *[None] * 5),
    setup_context=_remember,
)


def wrap(module: GraphModule) -> None:
    """Rewrites Dynamo's graph, and the bodies of its higher-order ops."""
    for each in eager.graphs_in(module):
        calls = each.graph.find_nodes(op="call_function", target=functional.interpolate)
        if not calls or nodes.makes_tangents(each.graph):
            continue
        for node in calls:
            signature = inspect.signature(functional.interpolate)
            given = signature.bind(*node.args, **node.kwargs).arguments
            if _suits(node, given):
                node.target = _interpolate
                node.args, node.kwargs = (), given
        each.recompile()


def _suits(node: Node, given: dict[str, Any]) -> bool:
    x = example(given["input"])
    # A size may be symbolic, but nothing else.
    variables = [each for each in node.all_input_nodes if each is not given["input"]]
    return (
        type(x) is FakeTensor
        and x.is_floating_point()
        and (given.get("mode", "nearest"), x.ndim) in _OPS
        and not given.get("antialias")
        and not (variables and given.get("size") is None)
        and not any(
            isinstance(example(each), (Tensor, torch.SymFloat)) for each in variables
        )
    )


def _interpolate(**given: Any) -> Any:
    """Stands in for PyTorch's function while AOTAutograd traces the graph."""
    x, mode = given["input"], given.get("mode", "nearest")
    if x.is_cuda and x.itemsize < 4 and torch.is_autocast_enabled("cuda"):
        x = x.float()

    def for_each_dim(value: Any) -> list[Any]:
        return list(value) if isinstance(value, Sequence) else [value] * (x.ndim - 2)

    scales = None
    if given.get("size") is not None:
        sizes = for_each_dim(given["size"])
    else:
        factors = list(map(float, for_each_dim(given["scale_factor"])))
        sizes = [
            size * int(factor) if factor.is_integer() else torch.sym_int(size * factor)
            for size, factor in zip(x.shape[2:], factors, strict=True)
        ]
        scales = None if given.get("recompute_scale_factor") else factors
    aligns = bool(given.get("align_corners")) if "linear" in mode else None
    return _upsample(x, _OPS[mode, x.ndim], sizes, None, aligns, scales)


def unwrap(graph: Graph) -> None:
    """Rewrites a traced graph."""
    for node in graph.find_nodes(op="call_function", target=_upsample):
        node.target, node.args = _aten_call(*nodes.arguments(node).values())
        node.kwargs = {}
