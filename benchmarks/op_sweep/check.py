"""Runs a call on gemops once: what it reached, and whether it agrees with eager."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import gemops
from benchmarks.op_sweep.call import Call, tensors_of

# Of an element's magnitude plus the result's mean magnitude.
_TOLERANCES = {
    torch.float16: 1e-2,
    torch.bfloat16: 5e-2,
    torch.float32: 1e-3,
    torch.float64: 1e-6,
}
# An op with steps, such as `round`, may put a few floats on a step's other side.
_OUTLIERS = 1e-4


@dataclass(frozen=True)
class Outcome:
    # The op, and every overload that the call reached.
    reached: list[str]
    # Why gemops left the call to PyTorch, or "".
    declined: str
    agrees: bool
    bytes_written: int


def check(op: str, call: Call, expected: Any) -> Outcome:
    """Leaves the call's own operands as they are."""
    ours = call.copy()
    gemops.reset_stats()
    with gemops.use():
        result = ours()
    counts = gemops.stats()
    overloads = gemops.ops()
    declined = ""
    if any(count["fallback"] for count in counts.values()):
        declined = "; ".join(dict.fromkeys(gemops.fallback_reasons().values()))
        declined = declined or "it fell back"
    elif counts.keys().isdisjoint(overloads[op] + overloads.get(f"_foreach_{op}", [])):
        declined = f"no call of {op} was counted"

    actual, eager = tensors_of(result), tensors_of(expected)
    written = min(call.bytes_written(actual), call.bytes_written(eager))
    actual, eager = actual[: call.defined], eager[: call.defined]
    agrees = _forms(actual) == _forms(eager) and _agree(call, actual, eager)
    return Outcome([op, *counts], declined, agrees, written)


def _forms(results: list[Tensor]) -> list[tuple[torch.dtype, torch.Size]]:
    return [(result.dtype, result.shape) for result in results]


def _agree(call: Call, actual: list[Tensor], eager: list[Tensor]) -> bool:
    """Eager rounds some long sums at each step, so its float64 result counts too."""
    far = [i for i, ours in enumerate(actual) if not _is_close(ours, eager[i])]
    if not far:
        return True
    wide = call.map(lambda x: x.double() if x.is_floating_point() else x)
    if call.is_wrong_on_gpu:
        wide = wide.map(Tensor.cpu)
    exact = tensors_of(wide.copy()())
    return all(_is_close(actual[i], exact[i].to(actual[i])) for i in far)


def _is_close(actual: Tensor, expected: Tensor) -> bool:
    if torch.equal(actual, expected):
        return True
    if not (tolerance := _TOLERANCES.get(expected.dtype)):
        return False
    # The results of halves may be subnormal.
    least = torch.finfo(expected.dtype).tiny
    dtype = torch.promote_types(expected.dtype, torch.float32)
    actual, expected = actual.to(dtype), expected.to(dtype)
    mean = float(expected.abs().nan_to_num_(0, 0).mean())
    close = actual.isclose(expected, tolerance, tolerance * max(mean, least), True)
    return close.numel() - int(close.count_nonzero()) <= _OUTLIERS * close.numel()
