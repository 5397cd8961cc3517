"""On a GPU, small independent kernels share a launch, and indices take none."""

import pytest
import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile

import gemops
from compiling import check_bits, compiled

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("no_graphs_yet")]


def kernels_of(step):
    for _ in range(2):
        step()
        gemops.wait_for_kernels()
    with profile(activities=[ProfilerActivity.CUDA]) as profiled:
        step()
        torch.cuda.synchronize()
    return [each.name for each in profiled.events() if each.device_type.name == "CUDA"]


def test_autocast_casts_all_weights_and_their_gradients_in_one_launch_each():
    layers = (nn.Linear(64 + 8 * i, 72 + 8 * i, bias=False) for i in range(12))
    model = nn.Sequential(*layers).cuda()
    x = torch.randn(8192, 64, device="cuda", dtype=torch.bfloat16)

    def step(function):
        with torch.autocast("cuda", torch.bfloat16):
            result = function(x)
        return result, torch.autograd.grad(result, list(model.parameters()), result)

    function = compiled(model, options={"replay": False})
    torch.testing.assert_close(step(function), step(model), rtol=0, atol=0)
    ours = [name for name in kernels_of(lambda: step(function)) if "gemops" in name]
    assert ours == ["gemops_shared"] * 2
    torch.testing.assert_close(step(function), step(model), rtol=0, atol=0)


def test_a_weight_that_is_written_first_is_cast_afterwards():
    weights = (
        nn.ParameterList(list(torch.randn(8, 32, 32) / 4)).cuda().requires_grad_(False)
    )

    def function(x):
        for weight in weights:
            x = (x @ weight.mul_(-1).half()).sigmoid()
        return x

    x = torch.randn(64, 32, device="cuda").half()
    ours = compiled(function)(x)
    for weight in weights:
        weight.neg_()
    torch.testing.assert_close(ours, function(x), rtol=1e-2, atol=1e-2)


def test_updates_of_many_inputs_share_a_launch():
    def decay(averages, samples):
        for average, sample in zip(averages, samples, strict=True):
            average.mul_(0.9).add_(sample, alpha=0.1)

    lists = [[torch.randn(100 + i, device="cuda") for i in range(40)] for _ in range(2)]
    check_bits(decay, *lists)
    function = compiled(decay, options={"replay": False})
    assert kernels_of(lambda: function(*lists)) == ["gemops_shared_mul_add"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_mask_from_arange_is_one_kernel(dynamic):
    def causal(scores):
        positions = torch.arange(scores.shape[-1], device="cuda")
        distances = positions[:, None] - positions
        slopes = torch.arange(len(scores), dtype=torch.float32, device="cuda")
        biased = scores - distances * slopes[:, None, None]
        return biased.masked_fill(distances < 0, -9)

    scores = torch.randn(5, 300, 300, device="cuda")
    check_bits(causal, scores, dynamic=dynamic)
    function = compiled(causal, dynamic=dynamic, options={"replay": False})
    assert len(kernels_of(lambda: function(scores))) == 1
