"""Norms fuse with their neighbours in the backward pass too."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from compiling import check_against_float64, compiled, gradients, passes

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


class Block(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norm, self.shift = norm, nn.Parameter(torch.randn(norm.normalized_shape))
        for each in norm.parameters():
            nn.init.normal_(each)

    def forward(self, x):
        x = x + self.shift
        return x + functional.gelu(self.norm(x))


NORMS = {
    "layer": nn.LayerNorm,
    "layer_without_bias": lambda n: nn.LayerNorm(n, bias=False),
    "layer_without_weights": lambda n: nn.LayerNorm(n, elementwise_affine=False),
    "frozen_layer": lambda n: nn.LayerNorm(n).requires_grad_(False),
    "rms": lambda n: nn.RMSNorm(n, eps=1e-6),
}


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("sizes", [(3, 700, 96), (50, 1001), (1, 4096)], ids=str)
@pytest.mark.parametrize("norm", NORMS)
def test_a_norms_backward_shares_one_pass(norm, sizes, dtype, capfd):
    model = Block(NORMS[norm](sizes[-1])).to("cuda", dtype)
    x = torch.randn(sizes, device="cuda").to(dtype)
    check_against_float64(model, x, options={"explain": True})
    text = capfd.readouterr().err
    assert "norm_backward" not in text
    if sizes[0] > 1:
        (only,) = (each for each in passes(text) if "gelu_backward" in each)
        assert only.startswith("rows and columns")


@pytest.mark.cuda
def test_a_norms_backward_takes_changing_sizes():
    model = Block(nn.LayerNorm(64)).cuda()
    function = compiled(model, dynamic=True)
    for sizes in [(2, 9, 64), (5, 3000, 64), (3, 2, 64)]:
        check_against_float64(model, torch.randn(sizes, device="cuda"), function)


@pytest.mark.cuda
def test_a_norms_backward_of_huge_values_is_finite():
    model = Block(nn.LayerNorm(8)).cuda()
    x = torch.tensor([[3e38, *[-3e38] * 7]] * 2, device="cuda")
    assert all(each.isfinite().all() for each in gradients(compiled(model), model, x))


def convolutions(activation, device, layout):
    norm = nn.BatchNorm2d(16)
    for each in norm.parameters():
        nn.init.normal_(each, std=3)
    layers = nn.Conv2d(4, 16, 1), norm, activation, nn.ZeroPad2d(0), nn.ZeroPad2d(1)
    model = nn.Sequential(*layers, nn.Conv2d(16, 4, 3))
    x = torch.randn(4, 4, 9, 10, device=device).contiguous(memory_format=layout)
    return model.to(device, memory_format=layout), x


@pytest.fixture
def _without_tf32():
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


@pytest.mark.usefixtures("_without_tf32")
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("activation", [nn.ReLU, nn.ReLU6, nn.SiLU, nn.Hardswish])
def test_a_batch_norms_result_is_not_saved_for_its_activation(
    activation, layout, device
):
    model, x = convolutions(activation(), device, layout)
    function = compiled(model, options={"replay": False})
    for ours, right in zip(
        gradients(function, model, x), gradients(model, model, x), strict=True
    ):
        # The first bias's gradient is only rounding, as the norm cancels that bias.
        torch.testing.assert_close(ours, right, rtol=1e-3, atol=2e-3)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        function(x.requires_grad_())
    # The norm's input, and the last convolution's.
    expected = 3 if activation is nn.ReLU else 2
    large = [each for each in saved if each.numel() >= 4 * 16 * 9 * 10]
    assert 2 <= len(large) <= expected


def test_a_batch_norms_bias_may_change_before_the_backward_pass(device):
    model, x = convolutions(nn.SiLU(), device, torch.contiguous_format)

    def gradient(function, own):
        result = function(x).square().mean()
        with torch.no_grad():
            own[1].bias.add_(5)
        return torch.autograd.grad(result, own[1].weight)

    other = copy.deepcopy(model)
    torch.testing.assert_close(
        gradient(compiled(model), model), gradient(other, other), rtol=1e-2, atol=1e-3
    )


def test_a_batch_norms_weight_may_be_replaced_behind_autograds_back():
    x, weight = torch.randn(8, 4, 5), torch.randn(4)

    def gradient(function):
        own, bias = weight.clone().requires_grad_(), torch.ones(4, requires_grad=True)
        result = function(x, own, bias)
        own.data.add_(1)
        return torch.autograd.grad(result.sum(), bias)

    def function(x, weight, bias):
        return functional.silu(functional.batch_norm(x, None, None, weight, bias, True))

    torch.testing.assert_close(gradient(compiled(function)), gradient(function))


def test_a_program_may_differentiate_a_batch_norm_itself():
    def function(x, weight, bias):
        def energy(x):
            normed = functional.batch_norm(x, None, None, weight, bias, True)
            return functional.gelu(normed).square().sum()

        return torch.func.grad(energy)(x)

    inputs = torch.randn(8, 4, 5, 5), *torch.randn(2, 4, requires_grad=True)
    torch.testing.assert_close(compiled(function)(*inputs), function(*inputs))
