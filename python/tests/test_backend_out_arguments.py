"""Calls with `out=` through the back end."""

import pytest
import torch
from torch.nn import functional

from compiling import check_bits, compiled, explained, passes

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


def into_a_new_tensor(x, y):
    return torch.mul(x, 0.5, out=y + 1)


def into_an_input(x, y):
    torch.sin(x, out=y)
    return y * 2


def into_a_part(x, y):
    whole = y + 1
    torch.add(x[1], x[2], out=whole[0])
    return whole


def into_two_tensors(x, y):
    low, high = y[0] + 1, y[1] + 1
    found = torch.aminmax(x, dim=0, out=(low, high))
    return found.min, high


def by_an_overload(x, y):
    return torch.ops.aten.add.out(x, x, out=y + 1)


def under_other_names(x, y):
    values, indices = y + 1, y.long()
    return torch.ops.aten.sort.values(x, values=values, indices=indices)


def left_as_it_is(x, y):
    return torch.empty(x.shape, out=y + 1)


def inside_a_python_function(x, y):
    return functional.normalize(x.sign(), out=y + 1)


def viewed_afterwards(x, y):
    result = torch.neg(x, out=y + 1)
    result.view(-1)[1] = 7
    return result


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        into_a_new_tensor,
        into_an_input,
        into_a_part,
        into_two_tensors,
        by_an_overload,
        under_other_names,
        left_as_it_is,
        inside_a_python_function,
        viewed_afterwards,
    ],
)
def test_out_keeps_its_strides(function, dynamic, device):
    x, y = torch.randn(3, 4, 5, device=device).mT, torch.randn(3, 5, 4, device=device)
    check_bits(function, x, y, dynamic=dynamic)


@pytest.mark.parametrize("op", [torch.sum, torch.cumsum, torch.prod, torch.var])
def test_a_reduction_computes_in_the_dtype_of_out(op, device):
    def function(x):
        return op(x, 0, out=x.new_empty(op(x, 0).shape, dtype=torch.float32))

    x = torch.tensor([[6e4, 1], [3e4, 2]], dtype=torch.float16, device=device)
    assert function(x).isfinite().all()
    assert torch.equal(compiled(function)(x), function(x))


def test_a_copy_keeps_one_channel_last(device):
    def function(x, weight):
        image = torch.empty(x.shape, device=device, memory_format=torch.channels_last)
        return functional.conv2d(image.copy_(x + 1), weight)

    x, weight = (torch.ones(n, 1, 5 - n, 5 - n, device=device) for n in (2, 3))
    check_bits(function, x, weight)


@pytest.mark.parametrize("has_gradient", [False, True])
def test_an_input_is_written_beside_an_op_with_side_effects(has_gradient, device):
    def function(x, out):
        inverse = torch.linalg.inv(x)
        torch.add(inverse.detach(), 1, out=out)
        return inverse

    x = torch.full((1, 1), 2.0, device=device, requires_grad=has_gradient)
    out = torch.zeros(1, 1, device=device)
    inverse = compiled(function)(x, out)
    assert (inverse.item(), out.item()) == (0.5, 1.5)
    if has_gradient:
        assert torch.autograd.grad(inverse, x)[0].item() == -0.25


@pytest.mark.parametrize("has_gradient", [False, True])
@pytest.mark.parametrize(
    "overwrite",
    [lambda x, old: torch.neg(x.detach(), out=old), lambda x, old: old.copy_(-x)],
)
def test_an_overwritten_draw_advances_the_generator(overwrite, has_gradient, device):
    def function(x):
        return overwrite(x, torch.rand_like(x) + 1) * x

    def next_draw(run):
        torch.manual_seed(0)
        run(torch.ones(5, device=device, requires_grad=has_gradient))
        return torch.rand(1, device=device).item()

    assert next_draw(compiled(function)) == next_draw(function)


def test_a_product_is_not_copied_into_out(capfd):
    def product(x):
        return torch.mm(x, x, out=torch.empty_like(x))

    assert passes(explained(product, [torch.ones(8, 8)], capfd)) == []


@torch.library.custom_op("gemops_tests::accumulate", mutates_args=["out"])
def accumulate(x: torch.Tensor, out: torch.Tensor) -> None:
    out += x


def test_another_librarys_op_may_read_its_out():
    def function(x):
        total = x * 2
        torch.ops.gemops_tests.accumulate(x, out=total)
        return total

    assert compiled(function)(torch.ones(3)).tolist() == [3, 3, 3]
