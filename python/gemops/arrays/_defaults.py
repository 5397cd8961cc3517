"""Ops with the defaults of PyTorch's functions, which its kernels do not have."""

from collections.abc import Callable
from typing import Any

from gemops.arrays import _ops, _public

_REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}


def _reduction_number(reduction: object) -> object:
    if not isinstance(reduction, str):
        return reduction
    if reduction not in _REDUCTIONS:
        raise ValueError(
            f"reduction must be 'none', 'mean' or 'sum', not {reduction!r}"
        )
    return _REDUCTIONS[reduction]


def _with(name: str, **defaults: object) -> Callable[..., Any]:
    op, signature = getattr(_ops, name), _public.signature_of(name, defaults)
    positions = {each: list(signature.parameters).index(each) for each in defaults}
    at = positions.get("reduction")

    def function(*args: object, **kwargs: object) -> object:
        for keyword, position in positions.items():
            if position >= len(args):
                kwargs.setdefault(keyword, defaults[keyword])
        if at is not None and at < len(args):
            args = (*args[:at], _reduction_number(args[at]), *args[at + 1 :])
        elif at is not None:
            kwargs["reduction"] = _reduction_number(kwargs["reduction"])
        return op(*args, **kwargs)

    return _public.publish(name, function, signature, _public.doc_of(name))


addcdiv = _with("addcdiv", value=1)
addcmul = _with("addcmul", value=1)
constant_pad_nd = _with("constant_pad_nd", value=0)
elu = _with("elu", alpha=1.0, scale=1.0, input_scale=1.0)
glu = _with("glu", dim=-1)
hardtanh = _with("hardtanh", min_val=-1.0, max_val=1.0)
leaky_relu = _with("leaky_relu", negative_slope=0.01)
softplus = _with("softplus", beta=1.0, threshold=20.0)
tril = _with("tril", diagonal=0)
triu = _with("triu", diagonal=0)

binary_cross_entropy = _with("binary_cross_entropy", reduction="mean")
binary_cross_entropy_with_logits = _with(
    "binary_cross_entropy_with_logits", reduction="mean"
)
cross_entropy = _with("cross_entropy", reduction="mean")
huber_loss = _with("huber_loss", reduction="mean", delta=1.0)
mse_loss = _with("mse_loss", reduction="mean")
nll_loss_forward = _with("nll_loss_forward", reduction="mean", ignore_index=-100)
nll_loss2d_forward = _with("nll_loss2d_forward", reduction="mean", ignore_index=-100)
smooth_l1_loss = _with("smooth_l1_loss", reduction="mean", beta=1.0)

__all__ = [
    "addcdiv",
    "addcmul",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "constant_pad_nd",
    "cross_entropy",
    "elu",
    "glu",
    "hardtanh",
    "huber_loss",
    "leaky_relu",
    "mse_loss",
    "nll_loss2d_forward",
    "nll_loss_forward",
    "smooth_l1_loss",
    "softplus",
    "tril",
    "triu",
]
