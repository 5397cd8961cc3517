"""Kernels and orders that only large or awkward calls are given."""

import math
from fractions import Fraction

import pytest
import torch
from torch.nn import functional

import gemops
from accuracy import check
from support import HALVES, on_gemops

FLOATS = (*HALVES, torch.float32, torch.float64)


def assert_same(function):
    right = function()
    with on_gemops():
        ours = function()
    torch.testing.assert_close(ours, right, rtol=0, atol=0, equal_nan=True)


@pytest.mark.cuda
@pytest.mark.parametrize("sizes", [(4099, 4100), (4099, 4097)], ids=str)
def test_results_do_not_depend_on_which_way_blocks_go(sizes):
    """A large op goes the other way than the one that wrote its input."""
    x = torch.randn(sizes, device="cuda")
    row, column = torch.randn(sizes[1], device="cuda"), x[:, :1].clone()
    for step in (
        lambda x: x + 1,
        lambda x: x * row,
        lambda x: x.masked_fill(column > 0, 2),
        lambda x: x.double(),
        lambda x: x.softmax(1),
        lambda x: x.var(0),
        lambda x: functional.batch_norm(x, None, None, training=True),
    ):
        fresh = x.cpu().cuda()
        with on_gemops():
            written_descending = torch.mul(fresh, 1)
            ascending, descending = step(written_descending), step(fresh)
        assert torch.equal(ascending, descending)
        torch.testing.assert_close(descending, step(x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("extra", [1, 3])
def test_a_long_vector_that_ends_inside_a_pack(extra, device):
    x = torch.randint(-3, 4, [(1 << 20) + extra], device=device, dtype=torch.int16)
    assert_same(lambda: (x.float(), x.logical_not(), x.half().frexp(), x * x.int()))


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize(
    "sizes", [(3, 601, 603), (40_001, 5, 7), (400_001, 3)], ids=str
)
def test_triangles_of_odd_matrices(sizes, dtype, device):
    x = torch.randint(1, 100, sizes, device=device).to(dtype)
    for each in (x, x.mT, x.mT.contiguous().mT, x[:1].expand(sizes)):
        assert_same(lambda x=each: (x.tril(1), x.triu(-2), x.clone().triu_(1)))


def test_padding_and_rolling_short_rows(device):
    x = torch.randn(300_000, 2, 5, device=device)
    assert_same(lambda: functional.pad(x, [1, 2, 0, 1], value=7))
    assert_same(lambda: [x[:999].roll(-3, dim) for dim in (None, 0, 1, 2)])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_regression_losses_in_one_pass(reduction, dtype, device):
    losses = [
        (functional.mse_loss, {}),
        (functional.huber_loss, {"delta": 0.3}),
        (functional.smooth_l1_loss, {"beta": 0.7}),
        (functional.smooth_l1_loss, {"beta": 1e-42}),
    ]
    for rows, columns in ((64, 64), (3, 9001), (520, 96)):
        a, b = (torch.randn(2, rows, columns, device=device) / 2).to(dtype)
        for loss, options in losses:
            for pair in ((a, b), (a.T, b.T), (a, b.T.contiguous().T)):
                check(loss, pair, {"reduction": reduction, **options})
    for special in (math.inf, math.nan):
        a[5, 5] = special
        for loss, options in losses:
            assert_same(lambda f=loss, o=options: f(a, b, reduction=reduction, **o))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "sizes",
    [(1, 2, 700, 501), (3, 37, 61, 50), (2, 3, 9, 4000), (70, 64, 33, 40)],
    ids=str,
)
def test_averages_of_large_windows(sizes, dtype, device):
    x = (torch.randn(sizes, device=device) + 1).to(dtype)
    for layout in (torch.contiguous_format, torch.channels_last):
        image = x.contiguous(memory_format=layout)
        for size in ([2, 3], [7, 7], [1, 5]):
            check(functional.adaptive_avg_pool2d, (image, size), {})
        for options in ({"count_include_pad": False}, {"divisor_override": 50}):
            check(
                functional.avg_pool2d, (image, [9, 20], [8, 17], [3, 9], True), options
            )
    assert not gemops.fallback_reasons()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "sizes", [(3, 9, 579), (2, 65, 5), (700, 1030), (5000, 33)], ids=str
)
def test_columns_that_make_no_vectors(sizes, dtype, device):
    x = torch.randn(sizes, device=device).to(dtype).requires_grad_()
    for function in (torch.var_mean, torch.softmax, torch.log_softmax):
        check(function, (x, -2), {})
    assert_same(lambda: x.detach().aminmax(dim=-2))
    flat = x.detach().flatten(0, -2).requires_grad_()
    check(functional.batch_norm, (flat, None, None), {"training": True})


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_a_sum_into_halves_leaves_their_neighbours_alone(dtype, device):
    """The bits around the table are a NaN that arithmetic would change."""
    index = torch.tensor([0, 0, 3, 6, 6, 6], device=device)
    for step in (1, 2):
        bits = torch.full([20], -2, dtype=torch.int16, device=device)
        table = bits.view(dtype)[1::step][:7].fill_(-0.0)
        right = bits.clone()
        sums = torch.tensor([2, -0.0, -0.0, 1, -0.0, -0.0, 3], device=device)
        right.view(dtype)[1::step][:7] = sums
        with on_gemops():
            table.index_add_(0, index, torch.ones(6, dtype=dtype, device=device))
        assert torch.equal(bits, right)


@pytest.mark.cuda
def test_lists_that_pytorch_runs_in_one_launch_are_left_to_it():
    images = [torch.randn(5, 6, 3, device="cuda").permute(2, 0, 1).mT] * 8
    swapped = [torch.randn(3, 6, 5, device="cuda").mT] * 8
    ints = [torch.arange(9, device="cuda")] * 8
    with on_gemops():
        torch.cat(swapped[:3]), torch.cat([x.contiguous() for x in images])
    with gemops.use():
        torch.cat(swapped), torch._foreach_max(ints)
    assert set(gemops.fallback_reasons()) == {"aten::cat", "aten::_foreach_max"}


def test_a_huge_angle_near_a_multiple_of_pi(device):
    """The sine is worked out with π to 60 digits."""
    pi = Fraction("3.141592653589793238462643383279502884197169399375105820974945")
    angle = 410195257422896.8
    turns = round(Fraction(angle) / pi)
    sine = float(Fraction(angle) - turns * pi) * (-1) ** turns
    with on_gemops():
        ours = torch.full([20], angle, dtype=torch.float64, device=device).sin()
    assert ours.tolist() == pytest.approx([sine] * 20, rel=1e-15, abs=0)
