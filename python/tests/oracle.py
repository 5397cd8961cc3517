"""The right result of a call: PyTorch's on the CPU, but for the documented departures.

Use it with the takeover off.
"""

import numpy as np
import torch

from support import HALVES, copy_to_cpu, tensors_in


def _as_operand(value, dtype):
    """A tensor or a number, converted as an op converts it."""
    if not isinstance(value, torch.Tensor):
        value = torch.tensor(np.asarray(value))
    return value.to(dtype)


def _is_single(value):
    return not isinstance(value, torch.Tensor) or value.numel() == 1


def _division(result, a, b, *, rounding_mode=None):
    """16-bit floats compute in float32 and round once."""
    if rounding_mode is None or result.dtype not in HALVES or _is_single(b):
        return result
    a, b = (_as_operand(operand, result.dtype).float() for operand in (a, b))
    return torch.div(a, b, rounding_mode=rounding_mode)


def _floor_division(result, a, b):
    return _division(result, a, b, rounding_mode="floor")


def _remainder(result, a, b):
    """It is exact even where the quotient overflows, and PyTorch gives NaN."""
    if not result.is_floating_point():
        return result
    a, b = (_as_operand(operand, result.dtype).double().numpy() for operand in (a, b))
    with np.errstate(all="ignore"):
        exact = np.fmod(a, b)
        exact = np.where((exact != 0) & ((exact < 0) != (b < 0)), exact + b, exact)
    return torch.where(result.isnan(), torch.from_numpy(exact), result.double())


def _mean(result, values, dim=None, keepdim=False, *, dtype=None):
    """The order of summation is free, so float64 is the reference."""
    read_as = torch.float32 if result.dtype in HALVES else result.dtype
    return values.to(read_as).double().mean(dim, keepdim)


# For each op that departs: its right values, given PyTorch's result and the call.
_CORRECTIONS = {
    "div": _division,
    "floor_divide": _floor_division,
    "remainder": _remainder,
    "mean": _mean,
}
# These are held to torch.testing's default tolerance, and the others to every bit.
_INEXACT = {"mean"}


def expected(op, function, args, kwargs):
    """Calls `function` on CPU copies of the arguments, and corrects the result."""
    args, kwargs = copy_to_cpu((args, kwargs))
    result = function(*copy_to_cpu(args), **kwargs)
    if op in _CORRECTIONS:
        kwargs.pop("out", None)
        result.copy_(_CORRECTIONS[op](result, *args, **kwargs))
    return result


def assert_matches(op, actual, right, device):
    """Compares the values, dtype, shape, strides and device of each result."""
    tolerance = {} if op in _INEXACT else {"rtol": 0, "atol": 0}
    for ours, theirs in zip(tensors_in(actual), tensors_in(right), strict=True):
        assert ours.device.type == device
        assert ours.stride() == theirs.stride()
        ours = ours.cpu()
        torch.testing.assert_close(ours, theirs, equal_nan=True, **tolerance)
        if op not in _INEXACT and ours.is_floating_point():
            assert (ours.signbit() == theirs.signbit())[theirs == 0].all()
