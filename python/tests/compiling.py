"""What the tests of torch.compile(backend="gemops") share."""

import copy
import itertools
import re

import torch

import gemops
from support import tensors_in


def compiled(function, **options):
    return torch.compile(function, backend="gemops", fullgraph=True, **options)


def explained(function, inputs, capfd):
    compiled(function, options={"explain": True})(*inputs)
    return capfd.readouterr().err


def passes(explanation):
    return re.findall(r"^(?:map|rows|columns|whole)\b.*", explanation, re.MULTILINE)


def calls_of(function, *inputs, **options):
    """The names of the ops and fused functions that a call runs, with any repeats."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as p:
        function(*inputs, **options)
    return [event.name for event in p.events()]


def heads(device, *sizes, dtype=torch.float32):
    return torch.randn(sizes, device=device).to(dtype)


def assert_same(ours, right):
    for a, b in zip(tensors_in(ours), tensors_in(right), strict=True):
        torch.testing.assert_close(a, b, rtol=0, atol=0, equal_nan=True)
        if a.numel() > 1:
            moving = [dim for dim, size in enumerate(a.shape) if size > 1]
            assert [a.stride(d) for d in moving] == [b.stride(d) for d in moving]


def check_bits(function, *inputs, **options):
    """Results and written inputs have the unfused bits, on each tier."""
    fused = compiled(function, **options)
    for _ in range(2):
        theirs, ours = copy.deepcopy(inputs), copy.deepcopy(inputs)
        with gemops.use():
            right = function(*theirs)
        assert_same((fused(*ours), ours), (right, theirs))
        assert gemops.wait_for_kernels().failed == 0


def peak_bytes(function, *inputs, device="cpu"):
    """How far a call raises the memory in use, once it has been compiled."""
    function(*inputs)
    if device == "cuda":
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        function(*inputs)
        return torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profile:
        function(*inputs)
    events = profile.profiler.kineto_results.events()
    changes = sorted((each.start_ns(), each.nbytes()) for each in events)
    return max(itertools.accumulate((change for _, change in changes), initial=0))


def rms_norm_of_sum(x, residual, weight):
    h = x + residual
    wide = h.float()
    wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
    return weight * wide.to(x.dtype), h


def rotary(x, cos, sin):
    x = x.view(6, -1, 16).transpose(0, 1)
    turned = torch.cat((-x[..., 8:], x[..., :8]), -1)
    return x * cos[:, :16] + turned * sin[:, :16]


def gradients(function, model, x):
    x = x.detach().requires_grad_()
    result = function(x)
    weights = torch.linspace(-1, 2, result.numel(), device=x.device).view(result.shape)
    wanted = [x, *(each for each in model.parameters() if each.requires_grad)]
    return result, *torch.autograd.grad(result, wanted, weights.to(result.dtype))


def check_against_float64(model, x, function=None, **options):
    """No gradient is much further from float64's than eager's is, on either tier."""
    wide = copy.deepcopy(model).double()
    exact = gradients(wide, wide, x.double())
    eager = gradients(model, model, x)
    function = compiled(model, **options) if function is None else function
    runs = []
    for _ in range(2):
        runs.append(gradients(function, model, x))
        assert gemops.wait_for_kernels().failed == 0
    torch.testing.assert_close(*runs, rtol=0, atol=0)
    for ours, theirs, right in zip(runs[0], eager, exact, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        slack = 2 * torch.finfo(ours.dtype).eps * right.norm()
        assert (ours - right).norm() <= 2 * (theirs - right).norm() + slack
