"""A case as a PyTorch call."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from benchmarks.case_file import Case
from benchmarks.inputs import Input

Operands = list[torch.Tensor | int | float | None]
Call = Callable[..., Any]

_aten = torch.ops.aten
_EVERY_GRADIENT = [True] * 3
# A row with a kernel's signature is timed as users reach it, and so with whatever
# else PyTorch does on the way.
_AS_REACHED: dict[str, Call] = {
    "_softmax": lambda x, dim, **_: x.softmax(dim),
    "_log_softmax": lambda x, dim, **_: x.log_softmax(dim),
    "_softmax_backward_data": lambda grad, y, dim, **_: _aten._softmax_backward_data(
        grad, y, dim, y.dtype
    ),
    "_log_softmax_backward_data": lambda grad, y, dim, **_: (
        _aten._log_softmax_backward_data(grad, y, dim, y.dtype)
    ),
    "cross_entropy": lambda *operands, reduction: functional.cross_entropy(
        *operands, reduction=("none", "mean", "sum")[reduction]
    ),
    "native_layer_norm": lambda x, *affine, normalized_shape, eps: (
        functional.layer_norm(x, normalized_shape, *affine, eps=eps)
    ),
    "native_layer_norm_backward": lambda grad, x, *rest, normalized_shape, **_: (
        _aten.native_layer_norm_backward(
            grad, x, normalized_shape, *rest, _EVERY_GRADIENT
        )
    ),
    "_fused_rms_norm": lambda x, *weight, normalized_shape: functional.rms_norm(
        x, normalized_shape, *weight
    ),
    "native_group_norm": lambda x, *affine, group, eps, **_: functional.group_norm(
        x, group, *affine, eps=eps
    ),
    "native_batch_norm": lambda x, *affine, **options: functional.batch_norm(
        x, None, None, *affine, **options
    ),
    "native_batch_norm_backward": lambda *operands, train, eps, **_: (
        _aten.native_batch_norm_backward(*operands, train, eps, _EVERY_GRADIENT)
    ),
    "linalg_vector_norm": torch.linalg.vector_norm,
    "embedding": lambda weight, indices: functional.embedding(indices, weight),
    **{
        op: getattr(functional, op)
        for op in ("max_pool2d", "avg_pool2d", "interpolate", "pad")
    },
    "linear": functional.linear,
    "scaled_dot_product_attention": functional.scaled_dot_product_attention,
    "index": lambda x, *indices: x[indices],
    **{
        op: lambda x, *rest, dim, op=op, **_: getattr(x, op)(dim, *rest)
        for op in ("gather", "index_select", "index_add", "scatter_add")
    },
}


def make_call(case: Case) -> Call:
    """Returns the op as a function of the operands."""
    arguments = dict(case.arguments)
    if "dtype" in arguments:
        arguments["dtype"] = getattr(torch, arguments["dtype"])
    for key in ("dim", "diagonal", "reduction"):
        if len(arguments.get(key, ())) == 1:
            (arguments[key],) = arguments[key]
    if case.op == "copy":
        return lambda x: x.to(
            **arguments, memory_format=torch.contiguous_format, copy=True
        )
    if reached := _AS_REACHED.get(case.op):
        return lambda *operands: reached(*operands, **arguments)
    packet = getattr(_aten, case.op)
    op = getattr(torch, case.op, packet)
    schema = getattr(
        packet,
        "Scalar"
        if "_foreach_" in case.op and "Scalar" in packet.overloads()
        else packet.overloads()[0],
    )._schema
    lists = sum(
        str(a.type) == "List[Tensor]" and not a.is_out for a in schema.arguments
    )

    def on_lists(*operands: Any) -> Any:
        length = len(operands) // lists
        return op(
            *(operands[i * length : (i + 1) * length] for i in range(lists)),
            **arguments,
        )

    return on_lists if lists else lambda *operands: op(*operands, **arguments)


def make_operands(case: Case, device: str) -> Operands:
    """Returns the operands, in fresh memory."""
    operands: list[Any] = [
        _make_tensor(operand, seed, device) if isinstance(operand, Input) else operand
        for seed, operand in enumerate(case.operands)
    ]
    if case.op == "native_layer_norm_backward" and device == "cpu":
        # There PyTorch keeps the mean and rstd in the weight's dtype.
        operands[2:4] = (each.to(operands[4].dtype) for each in operands[2:4])
    return operands


def _make_tensor(tensor: Input, seed: int, device: str) -> torch.Tensor:
    dtype = getattr(torch, tensor.dtype)
    values = bytearray(tensor.values(seed) or bytes(tensor.element_bytes))
    period = torch.frombuffer(values, dtype=dtype).to(device)
    stored = period.repeat(math.ceil(tensor.stored / len(period)))
    return stored.as_strided(tensor.sizes, tensor.strides, tensor.offset)
