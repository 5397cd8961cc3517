"""Custom ops for the rows of the op table that ATen has no op for.

The graph runner calls the library for these directly. Their kernels here, in PyTorch's
plain ops, serve a call that the library declines, and so raise PyTorch's errors. The
contracts are in gemops/product/.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph
from torch.nn import functional

_library: Any = torch.library.Library("gemops", "FRAGMENT")  # type: ignore[no-untyped-call]


def define(schema: str, plain: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    name = schema.partition("(")[0]
    _library.define(schema)
    _library.impl(name, plain, "CompositeExplicitAutograd")
    torch.library.register_fake(f"gemops::{name}", fake, lib=_library)
    return getattr(torch.ops.gemops, name).default


def _attend(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
) -> Tensor:
    return functional.scaled_dot_product_attention(
        query, keys, values, mask, is_causal=is_causal, scale=scale, enable_gqa=True
    ).contiguous()


def _append_and_attend(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    new_keys: Tensor,
    new_values: Tensor,
    positions: Tensor,
    cos: Tensor | None,
    sin: Tensor | None,
    mask: Tensor | None,
    scale: float | None,
) -> Tensor:
    """The back end gives all of a batch the same positions."""
    if cos is not None and sin is not None:
        query, new_keys = (_rotated(each, cos, sin) for each in (query, new_keys))
    keys.index_copy_(2, positions, new_keys)
    values.index_copy_(2, positions, new_values)
    return _attend(query, keys, values, mask, False, scale)


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def _fake_attention(query: Tensor, _: Tensor, values: Tensor, *__: Any) -> Tensor:
    return query.new_empty((*query.shape[:-1], values.shape[-1]))


def unpacked(codes: Tensor, zero_point: int | None, packing: str | None) -> Tensor:
    """The numbers that the codes stand for before they are scaled, in float32."""
    if packing is not None:
        # For int8, each shift to the right extends the sign.
        halves = [(codes << 4) >> 4, codes >> 4]
        if packing == "high_first":
            halves.reverse()
        codes = torch.stack(halves, -1).flatten(-2)
    return codes.float() - (zero_point or 0)


def _quantized_linear(
    x: Tensor,
    codes: Tensor,
    scales: Tensor,
    bias: Tensor | None,
    zero_point: int | None,
    packing: str | None,
) -> Tensor:
    """The back end gives scales of [outputs, groups]."""
    groups = unpacked(codes, zero_point, packing).reshape(*scales.shape, -1)
    weight = (groups * scales[..., None]).flatten(1).to(x.dtype)
    return functional.linear(x, weight, bias)


def _fake_linear(x: Tensor, codes: Tensor, *_: Any) -> Tensor:
    return x.new_empty((*x.shape[:-1], codes.shape[0]))


attention = define(
    "attention(Tensor query, Tensor keys, Tensor values, Tensor? mask, bool is_causal,"
    " float? scale) -> Tensor",
    _attend,
    _fake_attention,
)
append_and_attend = define(
    "append_and_attend(Tensor query, Tensor(a!) keys, Tensor(b!) values,"
    " Tensor new_keys, Tensor new_values, Tensor positions, Tensor? cos, Tensor? sin,"
    " Tensor? mask, float? scale) -> Tensor",
    _append_and_attend,
    _fake_attention,
)
quantized_linear = define(
    "quantized_linear(Tensor input, Tensor codes, Tensor scales, Tensor? bias,"
    " int? zero_point, str? packing) -> Tensor",
    _quantized_linear,
    _fake_linear,
)
ATTENTIONS = (attention, append_and_attend)
ALL = (*ATTENTIONS, quantized_linear)


def generates_tokens(graph: Graph) -> bool:
    """Whether the graph has our attention.

    The rows of such a graph are a batch, whose size seldom changes. Its other tensors
    are so small that the number of its kernels decides its time.
    """
    return any(graph.find_nodes(op="call_function", target=op) for op in ATTENTIONS)
