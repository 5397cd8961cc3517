"""Softmax and the norms, under the names that programs know them by.

Each also takes `out=` and `stream=`.
"""

import operator
from typing import Any

from gemops.arrays import _ops, _public
from gemops.arrays._symbol import Symbol

_softmax, _log_softmax = _public.op("_softmax"), _public.op("_log_softmax")
_native_layer_norm = _public.op("native_layer_norm")
_fused_rms_norm = _public.op("_fused_rms_norm")


def softmax(
    input: Any, dim: int | None = None, *, axis: Any = _public.NOT_GIVEN, **options: Any
) -> Any:
    """exp(input), scaled to sum to 1 along `dim` or `axis`, by default the last."""
    dim = _one_of(dim, axis)
    if isinstance(input, Symbol):
        return input.apply("softmax", dim)
    return _softmax(input, dim, **options)


def log_softmax(
    input: Any, dim: int | None = None, *, axis: Any = _public.NOT_GIVEN, **options: Any
) -> Any:
    """The logarithm of `softmax`."""
    dim = _one_of(dim, axis)
    if isinstance(input, Symbol):
        return input.apply("log_softmax", dim)
    return _log_softmax(input, dim, **options)


def layer_norm(
    input: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, **options: Any
) -> Any:
    """Each row along the last dim, with mean 0 and variance 1, and then scaled."""
    if isinstance(input, Symbol):
        return input.apply("layer_norm", -1, weight, bias, eps).unpack(1)[0]
    row = input.shape[-1:]
    return _first(_native_layer_norm, input, row, weight, bias, eps, **options)


def rms_norm(input: Any, weight: Any = None, eps: float = 1e-6, **options: Any) -> Any:
    """Each row along the last dim, over its root mean square, and then scaled."""
    if isinstance(input, Symbol):
        return input.apply("rms_norm", -1, weight, eps).unpack(1)[0]
    return _first(_fused_rms_norm, input, input.shape[-1:], weight, eps, **options)


def _one_of(dim: int | None, axis: Any) -> int:
    if axis is _public.NOT_GIVEN:
        return -1 if dim is None else dim
    if dim is not None or axis is None:
        raise TypeError("give one int, as either dim or axis")
    return operator.index(axis)


def _first(op: Any, *arguments: Any, out: Any = None, stream: object = None) -> Any:
    """Drops the statistics that a norm's kernel gives beside its result."""
    result = op(*arguments, stream=stream)[0]
    if out is None:
        return result
    if "float8" in str(getattr(out, "dtype", "")):  # Only a copy stores those.
        if tuple(out.shape) != tuple(result.shape):
            raise ValueError(f"out has sizes {[*out.shape]}, not {[*result.shape]}")
        return _ops.copy(result, out=out, stream=stream)
    # Unlike copy(), a pointwise op refuses an `out` of other sizes or a lower kind.
    return _ops.mul(result, 1, out=out, stream=stream)
