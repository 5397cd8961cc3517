"""Formulas for the ops whose float64 kernels in PyTorch are too inexact to judge by.

Those kernels subtract large terms after scaling them, and so lose up to thousands of
units in the last place. These formulas subtract first.
"""

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def _standardized(x, dims, eps):
    mean = x.mean(dims, keepdim=True)
    rstd = ((x - mean).square().mean(dims, keepdim=True) + eps).rsqrt()
    return (x - mean) * rstd, mean, rstd


def _affine(x, weight, bias):
    return x * (1 if weight is None else weight) + (0 if bias is None else bias)


def _native_layer_norm(x, shape, weight, bias, eps):
    standard, mean, rstd = _standardized(x, list(range(-len(shape), 0)), eps)
    return _affine(standard, weight, bias), mean, rstd


def _group_norm(x, groups, weight=None, bias=None, eps=1e-5):
    standard = _standardized(x.reshape(len(x), groups, -1), -1, eps)[0].view(x.shape)
    return _affine(standard.movedim(1, -1), weight, bias).movedim(-1, 1)


def _logcumsumexp(x, dim):
    rows = x.movedim(dim, -1)
    peaks = rows.detach().cummax(-1).values
    is_later = torch.ones(2 * rows.shape[-1:], device=x.device).triu(1).bool()
    below = (rows[..., None, :] - peaks[..., None]).masked_fill(is_later, -torch.inf)
    return (peaks + below.exp().sum(-1).log()).movedim(-1, dim)


_FORMULAS = {
    torch.native_layer_norm: _native_layer_norm,
    functional.group_norm: _group_norm,
    torch.logcumsumexp: _logcumsumexp,
}


class PlainFormulas(TorchFunctionMode):
    """While it is entered, the formulas stand in for their ops."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        return _FORMULAS.get(function, function)(*args, **(kwargs or {}))
