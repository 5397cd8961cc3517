"""The norms' gradients, beside a huge masked element and with a strided weight."""

import pytest
import torch
from torch.nn import functional

from support import on_gemops


def frozen_batch_norm(x, weight):
    mean, variance = torch.zeros_like(weight), torch.full_like(weight, 3.5)
    return functional.batch_norm(x, mean, variance, weight, eps=0.5)


NORMS = {
    "frozen_batch": frozen_batch_norm,
    "batch": lambda x, weight: functional.batch_norm(
        x, None, None, weight, training=True
    ),
    "group": lambda x, weight: functional.group_norm(x, 2, weight),
    "layer": lambda x, weight: functional.layer_norm(x, weight.shape, weight),
    "rms": lambda x, weight: functional.rms_norm(x, weight.shape, weight, eps=1e-5),
}


def weight_gradient(norm, x, weight, grad):
    weight = weight.detach().requires_grad_()
    return torch.autograd.grad(norm(x, weight), weight, grad)[0]


@pytest.mark.parametrize("shape", [(4, 1), (1, 1, 4)])
def test_frozen_batch_norm_of_four_values(shape, device):
    x = torch.tensor([1, 2, 5, -1e9], device=device).view(shape)
    grad = torch.tensor([1.0, 1, 1, 0], device=device).view(shape)
    with on_gemops():
        actual = weight_gradient(frozen_batch_norm, x, x.new_ones(1), grad)
    assert actual.tolist() == [4]


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm_of_rows_with_a_strided_weight(training, device):
    """PyTorch's CPU kernel reads such a weight as if it were dense."""

    def input_gradient(weight):
        statistics = torch.zeros(3, device=device), torch.ones(3, device=device)
        y = functional.batch_norm(x, *statistics, weight, training=training)
        return torch.autograd.grad(y, x, grad)[0]

    x = torch.randn(4, 3, device=device, requires_grad=True)
    grad, weight = torch.randn_like(x), torch.randn(6, device=device)[::2]
    with on_gemops():
        actual = input_gradient(weight)
    torch.testing.assert_close(actual, input_gradient(weight.contiguous()))


@pytest.mark.parametrize("offset", [0, 1])
def test_frozen_batch_norm_with_statistics_at_an_offset(offset, device):
    x, grad = torch.randn(2, 300, 64, device=device)
    mean, variance = torch.rand(129, device=device)[offset:][:128].chunk(2)

    def norm(x, weight):
        return functional.batch_norm(x, mean, variance, weight, eps=0.5)

    with on_gemops():
        actual = weight_gradient(norm, x, x.new_ones(64), grad)
    right = ((x.double() - mean) * grad).sum(0) * (variance.double() + 0.5).rsqrt()
    torch.testing.assert_close(actual, right.float(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("place", ["first", "middle", "last"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("name", NORMS)
def test_weight_gradient_beside_a_masked_value(name, layout, place, device):
    x = torch.randn(256, 512, 2, 4)
    at = {"first": 0, "middle": x.numel() // 2 + 21, "last": -1}[place]
    x.view(-1)[at] = -1e9
    # Only its neighbours have gradients, so that no other terms hide an error.
    grad = torch.zeros_like(x)
    grad.view(-1, 4)[at // 4] = torch.rand(4) + 1
    grad.view(-1)[at] = 0
    weight = torch.rand(x.size(-1 if name in ("layer", "rms") else 1)) + 1

    # The weight's gradient is the sum of these terms, and may err by a few
    # roundings of the sum of their magnitudes.
    terms = NORMS[name](x.double(), torch.ones_like(weight).double()) * grad
    others = (0, 1, 2) if name in ("layer", "rms") else (0, 2, 3)
    right, tolerance = terms.sum(others), terms.abs().sum(others) * 2**-20

    x, grad = (each.to(device, memory_format=layout) for each in (x, grad))
    weight = weight.to(device)
    with on_gemops():
        actual = weight_gradient(NORMS[name], x, weight, grad)
    assert ((actual.cpu() - right).abs() <= tolerance).all()
