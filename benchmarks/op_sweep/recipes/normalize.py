"""Recipes for softmax, the norms and the class losses."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.op_sweep.call import Call, call, find_op
from benchmarks.op_sweep.draw import Draw
from benchmarks.op_sweep.recipes.registry import recipe

_EPS = 1e-5
_VARIANCES = (0.5, 2.0)


@recipe("_softmax _log_softmax _softmax_backward_data _log_softmax_backward_data")
def _softmax(d: Draw, name: str) -> Call:
    sizes = d.sizes(2, 2, 3, 4)
    x, dim = d.tensor(sizes), d.pick(len(sizes) - 1, d.dim(sizes))
    forward = name.removesuffix("_backward_data")
    if name == forward:
        return call(name, x, dim, False)
    op = find_op(name)

    def backward(grad: Tensor, y: Tensor, dim: int) -> Any:
        return op(grad, y, dim, y.dtype)

    return Call(
        name, backward, (d.tensor(sizes), find_op(forward)(x, dim, False), dim), {}
    )


def _rows(d: Draw) -> tuple[Tensor, list[int]]:
    """Returns an input, and the sizes that are normalized."""
    sizes = d.sizes(2, 2, 3, 3, 4)
    return d.tensor(sizes), sizes[-2:] if len(sizes) > 2 and d.chance(0.15) else sizes[
        -1:
    ]


def _affine(
    d: Draw, sizes: list[int], dtype: torch.dtype | None = None
) -> list[Tensor]:
    return [d.dense(sizes, dtype=dtype) for _ in range(2)]


@recipe("native_layer_norm native_layer_norm_backward")
def _layer_norm(d: Draw, name: str) -> Call:
    x, shape = _rows(d)
    has_affine = d.chance(0.85)
    affine = _affine(d, shape) if has_affine else [None, None]
    forward = call("native_layer_norm", x, shape, *affine, _EPS)
    if name == forward.name:
        return forward
    _, mean, rstd = forward()
    wanted = [True, has_affine, has_affine]
    return call(name, d.tensor(x.shape), x, shape, mean, rstd, *affine, wanted)


@recipe("_fused_rms_norm")
def _rms_norm(d: Draw, name: str) -> Call:
    x, shape = _rows(d)
    return call(functional.rms_norm, x, shape, d.dense(shape), _EPS)


@recipe("_fused_rms_norm_backward", cuda_only=True)
def _rms_norm_backward(d: Draw, name: str) -> Call:
    x, shape = _rows(d)
    weight = d.dense(shape)
    _, rstd = find_op("_fused_rms_norm")(x, shape, weight, _EPS)
    return call(name, d.tensor(x.shape), x, shape, rstd, weight, [True, True])


@recipe("native_group_norm native_group_norm_backward")
def _group_norm(d: Draw, name: str) -> Call:
    sizes = d.image(d.pick(1, 2, 2, 2))
    batch, channels, *extents = sizes
    groups = math.gcd(channels, d.pick(1, 8, 32, 32, channels))
    weight, bias = _affine(d, [channels])
    if name == "native_group_norm":
        x = d.tensor(sizes, image=True)
        return call(functional.group_norm, x, groups, weight, bias, _EPS)
    # PyTorch's kernels take no other layouts.
    is_last = d.chance(0.4) and d.device == "cpu" and len(sizes) == 4
    layout = "channels_last" if is_last else "dense"
    grad, x = (d.tensor(sizes, layout=layout) for _ in range(2))
    counts = (batch, channels, math.prod(extents), groups)
    _, mean, rstd = torch.native_group_norm(x, weight, bias, *counts, _EPS)
    return call(name, grad, x, mean, rstd, weight, *counts, [True] * 3)


def _batch_state(d: Draw, channels: int) -> list[Tensor]:
    """Returns a weight, a bias and running statistics, in float32 as under autocast."""
    dtype = torch.promote_types(d.dtype, torch.float32)
    running = [d.dense([channels], each, dtype) for each in (None, _VARIANCES)]
    return [*_affine(d, [channels], dtype), *running]


@recipe("native_batch_norm native_batch_norm_backward batch_norm_update_stats")
def _batch_norm(d: Draw, name: str) -> Call:
    sizes = d.sizes(2, longest=1 << 18) if d.chance(0.15) else d.image(d.pick(1, 2, 2))
    x, training = d.tensor(sizes, image=True), d.chance(0.75)
    weight, bias, *running = _batch_state(d, sizes[1])
    if name == "batch_norm_update_stats":
        return call(name, x, *running, 0.1)
    forward = call("native_batch_norm", x, weight, bias, *running, training, 0.1, _EPS)
    if name == forward.name:
        return forward if training else forward.defining(1)
    _, *saved = forward()
    grad = d.tensor(sizes, image=True)
    return call(name, grad, x, weight, *running, *saved, training, _EPS, [True] * 3)


@recipe(
    "cudnn_batch_norm cudnn_batch_norm_backward", ("float16", "float32"), cuda_only=True
)
def _cudnn_batch_norm(d: Draw, name: str) -> Call:
    sizes, layout = d.image(2), d.pick("dense", "channels_last")
    x = d.tensor(sizes, layout=layout)
    weight, bias, *running = _batch_state(d, sizes[1])
    training = name != "cudnn_batch_norm" or d.chance(0.75)
    forward = call("cudnn_batch_norm", x, weight, bias, *running, training, 0.1, _EPS)
    if name == forward.name:
        return forward.defining(3 if training else 1)
    _, mean, rstd, reserve = forward()
    grad = d.tensor(sizes, layout=layout)
    return call(name, x, grad, weight, *running, mean, rstd, _EPS, reserve)


@recipe("nll_loss_forward nll_loss_backward nll_loss2d_forward nll_loss2d_backward")
def _nll_loss(d: Draw, name: str) -> Call:
    sizes = d.image(2) if "2d" in name else d.sizes(2, longest=1 << 17)
    # PyTorch's kernel for this one takes no other layout.
    layout = "dense" if name == "nll_loss2d_backward" else None
    # Small values keep a sum of halves finite.
    x = d.tensor(sizes, (-0.01, 0), layout=layout)
    target = d.indices([sizes[0], *sizes[2:]], sizes[1])
    weight = d.dense([sizes[1]], (0.001, 0.002)) if d.chance(0.25) else None
    reduction = d.pick(0, 1, 1, 2)
    if reduction == 1 and d.dtype == torch.float16 and target.numel() > 60_000:
        reduction = 0  # The count of the targets would overflow.
    rest = (target, weight, reduction, -100)
    forward = call(name.replace("backward", "forward"), x, *rest)
    if name == forward.name:
        return forward.reading(0, target.numel()).defining(1)
    loss, total = forward()
    return call(name, d.dense(loss.shape), x, *rest, total).reading(1, 0)
