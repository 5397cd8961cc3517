"""A case as a PyTorch call."""

import math
from collections.abc import Callable
from typing import Any

import torch
from case_file import Case
from inputs import Input

Operands = list[torch.Tensor | int | float]
Call = Callable[..., Any]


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
    packet = getattr(torch.ops.aten, case.op)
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
    return [
        _make_tensor(operand, seed, device) if isinstance(operand, Input) else operand
        for seed, operand in enumerate(case.operands)
    ]


def _make_tensor(tensor: Input, seed: int, device: str) -> torch.Tensor:
    dtype = getattr(torch, tensor.dtype)
    values = bytearray(tensor.values(seed) or bytes(tensor.element_bytes))
    period = torch.frombuffer(values, dtype=dtype).to(device)
    stored = period.repeat(math.ceil(tensor.stored / len(period)))
    return stored.as_strided(tensor.sizes, tensor.strides, tensor.offset)
