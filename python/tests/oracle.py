"""The right result of a call: PyTorch's on the CPU, but for the documented departures.

Use it with the takeover off.
"""

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from gemops import _core
from support import HALVES, copy_to_cpu, tensors_in


def _as_operand(value, dtype):
    """A tensor or a number, converted as an op converts it."""
    if not isinstance(value, torch.Tensor):
        value = torch.tensor(np.asarray(value))
    return value.to(dtype)


def _is_number(value):
    return not isinstance(value, torch.Tensor) or value.dim() == 0


def _in_float32(function, half, a, b, *, single_b_is_wide, **kwargs):
    """Arithmetic on 16-bit floats rounds no number, and rounds its result once."""
    b_is_wide = _is_number(b) or (single_b_is_wide and b.numel() == 1)
    a = _as_operand(a, torch.float32 if _is_number(a) else half).float()
    b = _as_operand(b, torch.float32 if b_is_wide else half).float()
    return function(a, b, **kwargs)


def _arithmetic(function, *, single_b_is_wide):
    def correct(result, a, b, *alpha, **kwargs):
        if result.dtype not in HALVES:
            return result
        kwargs.update(zip(["alpha"], alpha, strict=False))
        return _in_float32(
            function, result.dtype, a, b, single_b_is_wide=single_b_is_wide, **kwargs
        )

    return correct


def _exactly(function, dtype, *operands):
    """Applies a NumPy function to the operands, as an op on `dtype` computes."""
    wide = torch.float32 if dtype in HALVES else dtype
    arrays = (_as_operand(operand, dtype).to(wide).numpy() for operand in operands)
    with np.errstate(all="ignore"):
        return torch.from_numpy(np.asarray(function(*arrays)))


def _leftover(function):
    """It is exact even where the quotient overflows, and PyTorch gives NaN."""

    def correct(result, a, b):
        if not result.is_floating_point():
            return result
        exact = _exactly(function, result.dtype, a, b)
        return torch.where(result.isnan(), exact, result)

    return correct


def _floored_fmod(a, b):
    left = np.fmod(a, b)
    return np.where((left != 0) & ((left < 0) != (b < 0)), left + b, left)


def _first_of_a_tie(result, a, b):
    a, b = (_as_operand(operand, result.dtype) for operand in (a, b))
    return torch.where(a == b, a, result)


def _sqrt(result, a):
    return _exactly(np.sqrt, result.dtype, a)


def _rsqrt(result, a):
    return _exactly(lambda x: np.reciprocal(np.sqrt(x)), result.dtype, a)


def _gelu(result, a, **kwargs):
    """PyTorch's float32 overflows on the way to a large result."""
    return torch.where(a > 1e30, a, result)


def _sum(result, values, dim=None, keepdim=False, *, dtype=None):
    if not result.is_floating_point():
        return result
    return values.to(result.dtype).double().sum(dim, keepdim)


def _mean(result, values, dim=None, keepdim=False, *, dtype=None):
    """The order of summation is free, so float64 is the reference."""
    read_as = torch.float32 if result.dtype in HALVES else result.dtype
    return values.to(read_as).double().mean(dim, keepdim)


# For each op that departs: its right values, given PyTorch's result and the call.
_CORRECTIONS = {
    "div": _arithmetic(torch.div, single_b_is_wide=True),
    "floor_divide": _arithmetic(torch.floor_divide, single_b_is_wide=True),
    "mul": _arithmetic(torch.mul, single_b_is_wide=True),
    "remainder": _leftover(_floored_fmod),
    "fmod": _leftover(np.fmod),
    "add": _arithmetic(torch.add, single_b_is_wide=False),
    "sub": _arithmetic(torch.sub, single_b_is_wide=False),
    "maximum": _first_of_a_tie,
    "minimum": _first_of_a_tie,
    "clamp_min": _first_of_a_tie,
    "clamp_max": _first_of_a_tie,
    "fmax": _first_of_a_tie,
    "fmin": _first_of_a_tie,
    "gelu": _gelu,
    "sqrt": _sqrt,
    "rsqrt": _rsqrt,
    "sum": _sum,
    "mean": _mean,
}
_ROWS = _core.table()["ops"]
_FLOAT_MATH = {op["name"] for op in _ROWS if op["ints_become_floats"]}
_OF_FLOATS = {op["name"] for op in _ROWS if "int64" not in op["dtypes"]}
_EXACT = {
    "copysign",
    "div",
    "frac",
    "frexp",
    "hardtanh_backward",
    "reciprocal",
    "rsqrt",
    "sqrt",
}
# These are held to torch.testing's default tolerance, and the others to every bit.
_INEXACT = {"addcmul", "arange", "nansum", "norm", "pow", "prod", "sum"} | (
    _FLOAT_MATH | _OF_FLOATS
) - _EXACT
# PyTorch rounds the steps of some of these to a half, and gemops only the result.
_ROUNDED_ONCE = {"round"} | _INEXACT - {"arange", "mean", "sum"}


def _widened(tree):
    return tree_map_only(
        torch.Tensor, lambda t: t.float() if t.dtype in HALVES else t, tree
    )


def expected(op, function, args, kwargs):
    """Calls `function` on CPU copies of the arguments, and corrects the result."""
    args, kwargs = copy_to_cpu((args, kwargs))
    result = function(*copy_to_cpu(args), **kwargs)
    kwargs.pop("out", None)
    results = tensors_in(result)
    if op in _ROUNDED_ONCE and results[0].dtype in HALVES:
        wide = function(*_widened(copy_to_cpu(args)), **_widened(kwargs))
        for narrow, right in zip(results, tensors_in(wide), strict=True):
            narrow.copy_(right)
    if op in _CORRECTIONS:
        result.copy_(_CORRECTIONS[op](result, *args, **kwargs))
    return result


def assert_matches(op, actual, right, device):
    """Compares the values, dtype, shape, strides and device of each result."""
    # No correction reaches into a list.
    is_inexact = op.removeprefix("_foreach_") in _INEXACT or op == "_foreach_sqrt"
    tolerance = {} if is_inexact else {"rtol": 0, "atol": 0}
    if op == "log_sigmoid_forward" and device == "cuda":
        # Its buffer is empty there, and its result lies as its input does.
        actual, right = (
            tensors_in(x)[0].flatten().clone(memory_format=torch.contiguous_format)
            for x in (actual, right)
        )
    for ours, theirs in zip(tensors_in(actual), tensors_in(right), strict=True):
        assert ours.device.type == device
        # PyTorch's isinf is two ops, which leave an empty result odd strides.
        assert ours.stride() == theirs.stride() or (op, ours.numel()) == ("isinf", 0)
        ours = ours.cpu()
        torch.testing.assert_close(ours, theirs, equal_nan=True, **tolerance)
        if not is_inexact and ours.is_floating_point():
            assert (ours.signbit() == theirs.signbit())[theirs == 0].all()
