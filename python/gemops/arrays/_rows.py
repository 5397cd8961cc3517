"""Softmax and the norms, under the names that programs know them by."""

from typing import Any

from gemops.arrays import _ops
from gemops.arrays._symbol import Symbol


def softmax(input: Any, dim: int = -1, *, stream: object = None) -> Any:
    """exp(input), scaled to sum to 1 along `dim`."""
    if isinstance(input, Symbol):
        return input.apply("softmax", dim)
    return _ops._softmax(input, dim, stream=stream)


def log_softmax(input: Any, dim: int = -1, *, stream: object = None) -> Any:
    """The logarithm of `softmax`."""
    if isinstance(input, Symbol):
        return input.apply("log_softmax", dim)
    return _ops._log_softmax(input, dim, stream=stream)


def layer_norm(
    input: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    stream: object = None,
) -> Any:
    """Each row along the last dim, with mean 0 and variance 1, and then scaled."""
    if isinstance(input, Symbol):
        return input.apply("layer_norm", -1, weight, bias, eps).unpack(1)[0]
    row = input.shape[-1:]
    return _ops.native_layer_norm(input, row, weight, bias, eps, stream=stream)[0]


def rms_norm(
    input: Any, weight: Any = None, eps: float = 1e-6, *, stream: object = None
) -> Any:
    """Each row along the last dim, over its root mean square, and then scaled."""
    if isinstance(input, Symbol):
        return input.apply("rms_norm", -1, weight, eps).unpack(1)[0]
    return _ops._fused_rms_norm(input, input.shape[-1:], weight, eps, stream=stream)[0]
