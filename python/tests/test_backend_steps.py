"""Ops of whole programs that must not cut a fused function."""

import math

import pytest
import torch

from compiling import assert_same, check_bits, compiled, passes

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


@pytest.mark.parametrize("dim", [0, 1, None])
@pytest.mark.parametrize("dtype", [torch.float64, torch.int64, torch.int32], ids=str)
@pytest.mark.parametrize("reduce", [torch.sum, torch.amax, torch.amin])
def test_a_reduction_of_doubles_or_ints_fuses(reduce, dtype, dim, device, capfd):
    def function(x):
        return reduce(x * 3 - 1) if dim is None else reduce(x * 3 - 1, dim)

    bound = 1 << (25 if dtype == torch.int32 else 35)
    x = torch.randint(-bound, bound, (70, 333), device=device).to(dtype)
    check_bits(function, x, options={"explain": True})
    assert f"mul sub {reduce.__name__}" in passes(capfd.readouterr().err)[0].replace(
        " cast", ""
    )


def test_the_extremes_of_int64_keep_their_ends(device):
    least, greatest = torch.iinfo(torch.int64).min, torch.iinfo(torch.int64).max
    x = torch.tensor([[least] * 9, [greatest] * 9], device=device)
    check_bits(lambda x: ((x + 0).amax(1), (x + 0).amin(1), (x + 0).sum(1)), x)


def test_the_gradients_of_selected_parts_are_never_padded_in_memory(device, capfd):
    def function(x):
        a, b, c = x[:, 0], x[:, 1], x[:, -1]
        return a.cumsum(0), b.cumsum(1), c.cumsum(0)

    x = torch.randint(9, (5, 4, 8), device=device).float().requires_grad_()
    runs = []
    for each in (compiled(function, options={"explain": True}), function):
        results = each(x)
        runs.append(torch.autograd.grad(results, x, [n.detach() for n in results]))
    assert_same(*runs)
    assert "select_backward" not in capfd.readouterr().err


def test_a_number_is_assigned_without_a_tensor(device, capfd):
    def function(x):
        y = x * 2
        y[0], y[:, -1] = 0.1, -math.inf
        x[1] = 7
        return y

    x = torch.randn(4, 6, device=device).bfloat16()
    check_bits(function, x, options={"explain": True})
    assert "lift_fresh" not in capfd.readouterr().err


@pytest.mark.cuda
def test_attentions_own_softmax_fuses(capfd):
    def function(x, mask):
        return torch.ops.aten._safe_softmax(x + mask, -1) * 2

    x, mask = torch.randn(4, 40, device="cuda"), torch.zeros(4, 40, device="cuda")
    mask[0], mask[1, 3:], mask[2, 0] = -math.inf, -math.inf, math.nan
    ours = compiled(function, options={"explain": True})(x, mask)
    torch.testing.assert_close(ours, function(x, mask), equal_nan=True)
    assert len(passes(capfd.readouterr().err)) == 1


@pytest.mark.cuda
def test_a_flip_is_a_load(capfd):
    x = torch.randn(4, 5, 6, device="cuda").transpose(0, 2)
    check_bits(lambda x: (x * 2).flip(0, -1) + x, x, options={"explain": True})
    assert len(passes(capfd.readouterr().err)) == 1


def test_a_masked_write_to_a_whole_view_keeps_its_layout(device):
    def function(x, mask):
        return (x * 2).squeeze(0).masked_fill_(mask, 0.5)

    x = torch.randn(1, 3, 2, 4, device=device).transpose(1, 2)
    check_bits(function, x, x[0] > 0)


@pytest.mark.parametrize("kept", [49, 48])
def test_the_gradient_of_a_padding_that_is_cut_off_again(kept, device, capfd):
    def function(x):
        return torch.nn.functional.pad(x, (0, 7))[..., :kept].cumsum(0)

    x = torch.randint(9, (5, 49), device=device).float().requires_grad_()
    runs = []
    for each in (compiled(function, options={"explain": True}), function):
        result = each(x)
        runs.append(torch.autograd.grad(result, x, result.detach()))
    assert_same(*runs)
    assert kept != 49 or "pad" not in " ".join(passes(capfd.readouterr().err))


def assigned(now, speed):
    after = now.clone()
    after[1:-1, 1:-1] = (now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:]) * speed[0]
    return after


def added(now, speed):
    after = now * 2
    after[1:-1, 1:-1] += speed * (now[1:-1, :-2] - 4 * now[1:-1, 1:-1]).log()
    return after


@pytest.mark.usefixtures("rewrites_everywhere")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("function", [assigned, added])
def test_a_stencils_assignment_is_one_pass(function, dtype, device, capfd):
    now, speed = (torch.randn(n, n + 4, device=device).to(dtype) for n in (40, 38))
    check_bits(function, now, speed, options={"explain": True})
    text = capfd.readouterr().err
    assert sum("[40, 44]" in each or "1760" in each for each in passes(text)) == 1
    assert "38, 42" not in text


@pytest.mark.usefixtures("rewrites_everywhere")
def test_a_stencil_keeps_the_dtype_of_a_copied_scalar(device):
    def function(x, gain):
        y = x * 2
        y[1:] = torch.empty(7, 9, device=device).copy_(gain) * x[1:] * 1.37
        return y

    x = torch.randn(8, 9, device=device).half()
    check_bits(function, x, torch.tensor(0.7391, device=device))
