"""A loss over the vocabulary makes one pass each way, whatever its other terms."""

import math

import pytest
import torch
from torch.nn import functional

from compiling import compiled, passes

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
ROWS, CLASSES = 24, 1000


def cross_entropy(**options):
    return lambda x, y, _: functional.cross_entropy(x, y, **options)


def weighted(**options):
    return lambda x, y, w: functional.cross_entropy(x, y, w, **options)


def soft_capped(x, y, _):
    return functional.cross_entropy(5 * torch.tanh(x / 5), y)


def with_z_loss(x, y, _):
    return functional.cross_entropy(x, y) + 0.1 * x.logsumexp(-1).square().mean()


def chosen(x, y, _):
    return x.log_softmax(-1).gather(-1, y.clamp(min=0)[:, None])


def with_entropy(x, y, _):
    logs = x.log_softmax(-1)
    return logs.gather(1, y.clamp(min=0)[:, None])[:, 0] + (logs.exp() * logs).sum(-1)


LOSSES = {
    "smoothed": cross_entropy(label_smoothing=0.1),
    "weighted": weighted(),
    "weighted_sum": weighted(reduction="sum"),
    "weighted_rows": weighted(reduction="none", ignore_index=-100),
    "weighted_and_smoothed": weighted(label_smoothing=0.2),
    **{
        each.__name__: each for each in (soft_capped, with_z_loss, chosen, with_entropy)
    },
}


def inputs_of(device, rows=ROWS):
    x = torch.randn(rows, CLASSES, device=device).bfloat16().mul(3).requires_grad_()
    y = torch.randint(CLASSES, (rows,), device=device)
    y[::5] = -100
    return x, y, torch.rand(CLASSES, device=device)


def with_gradient(function, x, *others):
    loss = function(x, *others)
    return loss, *torch.autograd.grad(loss.sum(), x)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", LOSSES)
def test_one_pass_each_way(name, dynamic, device, capfd):
    def program(x, y, w):
        return LOSSES[name](x.float(), y, w)

    function = compiled(program, dynamic=dynamic, options={"explain": True})
    for rows in (ROWS, ROWS + 7 * dynamic):
        inputs = inputs_of(device, rows)
        torch.testing.assert_close(
            with_gradient(function, *inputs), with_gradient(program, *inputs)
        )
    text = capfd.readouterr().err
    assert sum(f"[{ROWS}, {CLASSES}]" in each for each in passes(text)) == 2
    for op in ("scatter_add", "nll_loss_backward", "logsumexp", "log_softmax"):
        assert op not in text


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_weights_of_zero_and_rows_that_are_ignored(dtype, device):
    x = torch.tensor([[0, -math.inf], [1, 2], [math.nan, 0]], device=device).to(dtype)
    function = compiled(weighted())
    for y, w in (
        ([-100, 1, -100], [0, 2]),
        ([-100] * 3, [1, 1]),
        ([0, 0, -100], [0, 1]),
    ):
        inputs = x, torch.tensor(y, device=device), torch.tensor(w).to(x)
        torch.testing.assert_close(
            function(*inputs), weighted()(*inputs), equal_nan=True
        )


def test_a_weighted_loss_refuses_a_class_out_of_range():
    x, y, w = inputs_of("cpu")
    y[1] = CLASSES
    with pytest.raises(IndexError, match=r"out of (bounds|range)"):
        compiled(weighted())(x.float(), y, w)


@pytest.mark.parametrize("keepdim", [False, True])
def test_logsumexp_of_infinities(keepdim, device):
    def function(x):
        return (x * 2).logsumexp(-1, keepdim)

    inf, nan = math.inf, math.nan
    rows = [[-inf, -inf], [inf, 0], [inf, -inf], [nan, 1], [1e38, 1e38], [-900, -901]]
    x = torch.tensor(rows, device=device)
    torch.testing.assert_close(compiled(function)(x), function(x), equal_nan=True)


def test_a_weighted_loss_that_nothing_uses_still_checks_its_classes():
    def function(x, y, w):
        functional.cross_entropy(x, y, w)
        return x * 2

    x, y, w = inputs_of("cpu")
    torch.testing.assert_close(compiled(function)(x.float(), y, w), x.float() * 2)
    y[1] = CLASSES
    with pytest.raises(IndexError, match=r"out of (bounds|range)"):
        compiled(function)(x.float(), y, w)
