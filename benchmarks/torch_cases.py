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
    op, arguments = getattr(torch, case.op), dict(case.arguments)
    if "dtype" in arguments:
        arguments["dtype"] = getattr(torch, arguments["dtype"])
    if len(arguments.get("dim", ())) == 1:
        (arguments["dim"],) = arguments["dim"]
    packet = getattr(torch.ops.aten, case.op)
    first = getattr(packet, packet.overloads()[0])._schema.arguments[0]
    if isinstance(first.type, torch.ListType):
        return lambda *operands: op(operands, **arguments)
    return lambda *operands: op(*operands, **arguments)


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
