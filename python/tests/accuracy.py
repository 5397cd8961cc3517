"""For ops whose order of summation is free: the judge is PyTorch in float64."""

import copy

import pytest
import torch
from torch.utils._pytree import tree_map, tree_map_only

import gemops
from plain_formulas import PlainFormulas
from support import HALVES, tensors_in

QUICK_DTYPES = (torch.int64, torch.bfloat16, torch.float32)


def dtypes_of(dtypes):
    return [
        pytest.param(d, marks=[] if d in QUICK_DTYPES else pytest.mark.slow, id=str(d))
        for d in dtypes
    ]


def in_float64(tree):
    def widen(x):
        if isinstance(x, torch.nn.Module):
            return x.double()
        if torch.is_tensor(x) and x.is_floating_point():
            return x.detach().double().requires_grad_(x.requires_grad)
        return (
            torch.float64 if isinstance(x, torch.dtype) and x.is_floating_point else x
        )

    return tree_map(widen, tree)


def cloned(tree):
    """Copies with the same strides, so that running statistics start afresh."""

    def clone(x):
        storage = x.untyped_storage().clone()
        view = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
        return view.requires_grad_(x.requires_grad)

    tree = tree_map_only(torch.nn.Module, copy.deepcopy, tree)
    return tree_map_only(torch.Tensor, clone, tree)


def outcome(function, args, kwargs):
    """The results, the gradients, and the arguments as they have become."""
    results = tensors_in(function(*args, **kwargs))
    given = tensors_in((args, kwargs))
    for module in filter(lambda x: isinstance(x, torch.nn.Module), args):
        given += [*module.parameters(), *module.buffers()]
    gradients = []
    if results and results[0].requires_grad:
        first = results[0]
        # Eighths are exact in every dtype.
        grad = torch.arange(first.numel(), device=first.device) * 5 % 13 / 8 - 0.5
        leaves = [x for x in given if x.requires_grad]
        gradients = torch.autograd.grad(
            first, leaves, grad.view(first.shape).to(first.dtype), allow_unused=True
        )
    return [x.detach() for x in tensors_in((results, gradients, given))]


def assert_as_accurate(ours, eager, exact, narrowest):
    """Ours is within a few roundings of the largest result, or as near as eager's."""
    assert (ours.dtype, ours.shape) == (eager.dtype, eager.shape)
    assert ours.stride() == eager.stride() or ours.numel() == 0
    if not ours.is_floating_point() or ours.numel() == 0:
        assert torch.equal(ours, eager)
        return
    exact = exact.double()
    is_finite = exact.to(ours.dtype).isfinite()
    errors = [(x - exact).where(is_finite, 0).abs().max() for x in (ours, eager)]
    size = exact.where(is_finite, 0).abs().max()
    epsilon = torch.finfo(narrowest).eps * (2 if narrowest in HALVES else 16)
    allowed = epsilon * size.clamp_min(1) + 2 * errors[1].nan_to_num(torch.inf)
    assert errors[0] <= allowed, (ours, eager, exact)
    for right in (exact.to(ours.dtype), eager):
        if ((ours == right) | (ours.isnan() & right.isnan()) | is_finite).all():
            return
    raise AssertionError((ours, eager, exact))


def check(function, args, kwargs, reference=None, include=None):
    """Taking over only the ops of `include` is quicker, for thousands of calls."""
    eager = outcome(reference or function, *cloned((args, kwargs)))
    exact = outcome(reference or function, *in_float64(cloned((args, kwargs))))
    with gemops.use(include):
        ours = outcome(function, *cloned((args, kwargs)))
    floats = [x.dtype for x in eager if x.is_floating_point()]
    narrowest = max(floats, key=lambda dtype: torch.finfo(dtype).eps, default=None)

    def judge_by(rights):
        for each in zip(ours, eager, rights, strict=True):
            assert_as_accurate(*each, narrowest)

    try:
        judge_by(exact)
    except AssertionError:
        if narrowest != torch.float64:
            raise
        # Eager was its own judge, so the error may be its own.
        with PlainFormulas():
            exact = outcome(reference or function, *cloned((args, kwargs)))
        judge_by(exact)


def check_error_inputs(info, device):
    """gemops must refuse an OpInfo's bad inputs as PyTorch does."""
    for case in info.error_inputs(device):
        sample = case.sample_input
        with pytest.raises(case.error_type) as theirs:
            info(sample.input, *sample.args, **sample.kwargs)
        with gemops.use(), pytest.raises(theirs.type):
            info(sample.input, *sample.args, **sample.kwargs)
