"""Recipes for elementwise losses and optimizer steps."""

from typing import Any

import torch
from torch import Tensor

from benchmarks.op_sweep.call import Call, call, find_op
from benchmarks.op_sweep.draw import Domain, Draw
from benchmarks.op_sweep.recipes.registry import FLOATS, recipe

_PROBABILITIES = (0.02, 0.98)


@recipe("""huber_loss huber_loss_backward mse_loss mse_loss_backward smooth_l1_loss
    smooth_l1_loss_backward""")
@recipe(
    """binary_cross_entropy binary_cross_entropy_backward
    binary_cross_entropy_with_logits""",
    FLOATS,
)
def _loss(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    # A sum of this many halves overflows.
    reduction = d.pick(0, 1, 1, 1 if d.dtype == torch.float16 else 2)
    rest: list[Any] = [reduction]
    domain = None
    if name.startswith("binary"):
        domain = _PROBABILITIES
        weights = range(2 if name.endswith("logits") else 1)
        rest[:0] = (
            d.dense(sizes[-1:], domain) if d.chance(0.25) else None for _ in weights
        )
    elif not name.startswith("mse"):
        rest.append(d.pick(1.0, 0.5))
    x = d.tensor(sizes, None if name.endswith("logits") else domain)
    operands = [x, d.tensor(sizes, domain)]
    if name.endswith("backward"):
        operands.insert(0, d.tensor([] if reduction else sizes))
    return call(name, *operands, *rest)


@recipe("_fused_adam_ _fused_adamw_")
def _adam(d: Draw, name: str) -> Call:
    sizes, amsgrad, op = d.list_sizes(share=0.3), d.chance(0.15), find_op(name)

    def state(domain: Domain | None = None) -> list[Tensor]:
        return [d.dense(each, domain) for each in sizes]

    def step(*lists: list[Tensor], **options: Any) -> list[list[Tensor]]:
        op(*lists, **options)
        parameters, _, *moments, _ = lists
        return [parameters, *moments]

    squares = [state((0.5, 2)), state((0.5, 2)) if amsgrad else []]
    steps = [torch.full((), 10.0, device=d.device) for _ in sizes]
    options = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
    options |= {
        "weight_decay": d.pick(0.0, 0.01),
        "amsgrad": amsgrad,
        "maximize": False,
    }
    return Call(name, step, (state(), state(), state(), *squares, steps), options)


@recipe("_amp_foreach_non_finite_check_and_unscale_", FLOATS)
def _unscale(d: Draw, name: str) -> Call:
    op = find_op(name)

    def unscale(grads: list[Tensor], found: Tensor, scale: Tensor) -> list[Tensor]:
        op(grads, found, scale)
        return [*grads, found]

    grads = [d.dense(sizes) for sizes in d.list_sizes()]
    # Repeated calls would make the values subnormal with any real scale.
    found, scale = (torch.full((1,), value, device=d.device) for value in (0.0, -1.0))
    return Call(name, unscale, (grads, found, scale), {})
