"""The backward pass uses the values that the forward pass saw."""

import pytest
import torch
from torch._functorch import config
from torch.nn import functional

from compiling import assert_same, compiled

pytestmark = pytest.mark.usefixtures("no_graphs_yet")

BUDGETS = [1.0, 0.5, 0.0]


def scaled(x, s):
    return x * (s + 1)


def loss(x, s):
    return functional.cross_entropy((x + s)[None], s.new_ones(1).long())


def through_a_view(x, s):
    return (x * s.flip(0)[:, None].expand(3, 3).exp()).sum(0).tanh()


class KeepsSign(torch.autograd.Function):
    """It saves something that its result does not need."""

    @staticmethod
    def forward(ctx, x, s):
        ctx.save_for_backward(s > 1)
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0], None


def gradient(function, device, after=lambda s: None):
    x = torch.ones(3, device=device, requires_grad=True)
    s = torch.tensor([1.0, 2, 3], device=device)
    y = function(x, s)
    after(s)
    return torch.autograd.grad(y.sum(), x)[0]


def test_the_gradient_of_a_factor_that_is_then_scaled(device):
    def function(x, s):
        y = x * (s + 1)
        s.mul_(10)
        return y

    assert gradient(compiled(function), device).tolist() == [2, 3, 4]


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("where", ["inside", "after", "after, unseen by autograd"])
@pytest.mark.parametrize("function", [scaled, loss, through_a_view, KeepsSign.apply])
def test_an_input_may_be_written_before_the_backward(function, where, budget, device):
    def whole(x, s):
        y = function(x, s)
        if where == "inside":
            s.mul_(10)
        return y

    def after(s):
        if where != "inside":
            (s if where == "after" else s.data).mul_(10)

    with config.patch(activation_memory_budget=budget):
        ours = gradient(compiled(whole), device, after)
    torch.testing.assert_close(ours, gradient(whole, device, after))


def test_returned_logits_may_be_written_before_the_backward(device):
    def model(x, w, target):
        logits = x @ w
        return functional.cross_entropy(logits, target), logits

    def outcome(each):
        value, logits = each(x, w, target)
        logits.detach().div_(0.1)
        return torch.autograd.grad(value, w)

    x, target = torch.rand(4, 3, device=device), torch.arange(4, device=device)
    w = torch.rand(3, 50, device=device, requires_grad=True)
    torch.testing.assert_close(outcome(compiled(model)), outcome(model))


def test_a_cache_may_be_written_again_before_the_backward(device):
    def step(cache, row, w):
        cache[0] = row
        return ((cache + 1) * w).sum()

    def outcome(each):
        cache = torch.zeros(2, 3, device=device)
        values = [
            each(cache, torch.full((3,), t, device=device), w) for t in (1.0, 5.0)
        ]
        return torch.autograd.grad(sum(values), w), cache

    w = torch.ones(3, device=device, requires_grad=True)
    assert_same(outcome(compiled(step)), outcome(step))


def test_a_write_to_a_reshaped_input_that_eager_saves_is_refused(device):
    function = compiled(lambda x, w: x.view(6, 4) @ w)
    w = torch.ones(4, 2, device=device, requires_grad=True)
    # PyTorch itself makes a graph's first call under a dispatch mode.
    for _ in range(2):
        x = torch.ones(2, 3, 4, device=device)
        y = function(x, w)
        x.mul_(10)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


@torch.library.custom_op("gemops_test::noise", mutates_args=())
def noise(x: torch.Tensor) -> torch.Tensor:
    return torch.rand_like(x)


noise.register_fake(torch.empty_like)


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize(
    "draw",
    [
        torch.rand_like,
        lambda x: functional.dropout(x, 0.5),
        lambda x: torch.bernoulli(x * 0.5),
        lambda x: torch.empty_like(x).exponential_(),
        noise,
    ],
)
def test_the_backward_draws_nothing_again(draw, budget, device):
    def function(x):
        return (x * draw(torch.ones_like(x))).sin().cos()

    def outcome(each):
        torch.manual_seed(2)
        return torch.autograd.grad(each(x).sum(), x), torch.rand(3, device=device)

    x = torch.ones(64, device=device, requires_grad=True)
    with config.patch(activation_memory_budget=budget):
        torch.testing.assert_close(outcome(compiled(function)), outcome(function))
