"""Layouts that have loops of their own, at the sizes that reach those loops."""

import itertools

import pytest
import torch
from torch.nn import functional

import gemops
from support import on_gemops, tensors_in

EXACT_REDUCTIONS = {
    "amax": lambda x, dims: x.amax(dims),
    "count": lambda x, dims: x.count_nonzero(dims),
    "any": lambda x, dims: (x > 90).any(dims),
    "all": lambda x, dims: (x < 90).all(dims),
    "sum": lambda x, dims: x.sum(dims, dtype=torch.float64),
}
NARROW = [torch.int8, torch.float16, torch.float32]


def whole_numbers(*sizes, dtype, device):
    return torch.randint(-100, 100, sizes, device=device).to(dtype)


def assert_agrees(function, *args):
    right = tensors_in(function(*args))
    with on_gemops():
        actual = tensors_in(function(*args))
    for ours, theirs in zip(actual, right, strict=True):
        assert ours.stride() == theirs.stride()
        assert torch.equal(ours, theirs)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
@pytest.mark.parametrize("name", EXACT_REDUCTIONS)
def test_reductions_of_cropped_matrices(name, dtype, device):
    for sizes in [(1, 700, 301), (3, 40, 4099), (1, 1100, 9001), (50, 5, 290)]:
        whole = whole_numbers(*sizes, dtype=dtype, device=device)
        whole[..., 0] = whole[..., -2:] = whole[:, 0] = 127
        assert_agrees(EXACT_REDUCTIONS[name], whole[:, 1:, 1:-2], (1, 2))


@pytest.mark.parametrize("dtype", NARROW, ids=str)
@pytest.mark.parametrize("name", EXACT_REDUCTIONS)
def test_reductions_down_columns_of_odd_width(name, dtype, device):
    for sizes in [(4099, 1001), (2048, 1002), (2051, 4099), (9000, 515)]:
        x = whole_numbers(*sizes, dtype=dtype, device=device)
        x[-1, ::3] = 127
        assert_agrees(EXACT_REDUCTIONS[name], x, (0,))


@pytest.mark.parametrize("dtype", NARROW, ids=str)
@pytest.mark.parametrize("few", [1, 2, 3, 4, 5])
def test_reductions_over_a_few_elements(few, dtype, device):
    for sizes, dim in [((5003, few), 1), ((few, 5003), 0), ((7, few, 300), 1)]:
        x = whole_numbers(*sizes, dtype=dtype, device=device)
        for reduction in EXACT_REDUCTIONS.values():
            assert_agrees(reduction, x, (dim,))
        for reduction in (torch.any, torch.all, torch.argmax, torch.min):
            assert_agrees(reduction, x // 50, dim)


@pytest.mark.parametrize("sizes", [(1, 3000, 48), (1, 70, 2049), (5, 33, 64)], ids=str)
def test_first_index_counts_in_row_major_order(sizes, device):
    x = whole_numbers(*sizes, dtype=torch.float32, device=device)
    for order in itertools.permutations(range(3)):
        assert_agrees(torch.argmax, x.permute(order))
        assert_agrees(torch.argmin, x.permute(order))


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_transposing_copies(dtype, device):
    for sizes in [(1, 128, 128), (3, 144, 400), (1, 1040, 48), (2, 130, 257)]:
        x = whole_numbers(*sizes, dtype=dtype, device=device)
        for part in (x, x[:, 16:, 16:], x[:, 1:, 1:]):
            assert_agrees(torch.Tensor.contiguous, part.mT)


@pytest.mark.parametrize("dtype", [*NARROW, torch.float64], ids=str)
def test_transposing_copies_that_outgrow_the_caches(dtype, device):
    x = whole_numbers(4160, 6200 // dtype.itemsize, dtype=dtype, device=device)
    for part in (x, x[1:]):
        assert_agrees(torch.Tensor.contiguous, part.mT)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
@pytest.mark.parametrize("sizes", [(2, 12, 700, 64), (3, 5, 1030, 67)], ids=str)
def test_heads_that_lie_far_apart(sizes, dtype, device):
    x = whole_numbers(*sizes, dtype=dtype, device=device).transpose(1, 2)
    assert_agrees(torch.Tensor.contiguous, x)
    assert_agrees(lambda: torch.mul(x, 3, out=x.new_empty(x.shape)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("activation", [functional.gelu, functional.silu])
def test_an_activation_of_millions_has_the_bits_of_a_few(activation, dtype, device):
    x, grad = torch.randn(2, 16, 1_000_003, device=device).mul_(3).to(dtype)

    def with_gradient(x, grad):
        x = x.detach().requires_grad_()
        y = activation(x)
        return y, *torch.autograd.grad(y, x, grad)

    with on_gemops():
        whole = with_gradient(x, grad)
        rows = list(map(with_gradient, x, grad))
    for actual, parts in zip(whole, zip(*rows, strict=True), strict=True):
        assert torch.equal(actual, torch.stack(parts))


@pytest.mark.parametrize("dtype", [*NARROW, torch.float64], ids=str)
@pytest.mark.parametrize(
    "sizes", [[2] * 16, [3, 2] * 5, [5, 3, 2, 4, 3, 3, 2]], ids=str
)
def test_broadcasts_over_many_short_dims(sizes, dtype, device):
    odd, even = ([n if i % 2 == k else 1 for i, n in enumerate(sizes)] for k in (0, 1))
    x, y, z = (
        whole_numbers(*s, dtype=dtype, device=device) for s in (sizes, odd, even)
    )
    assert_agrees(torch.mul, x, y)
    assert_agrees(torch.add, y, z.float())
    assert_agrees(torch.where, z > 0, x, y)
    assert_agrees(lambda: x.permute(*reversed(range(x.dim()))).contiguous())


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "sizes", [(1, 3, 3), (2, 5, 7), (7, 1367, 3), (3, 5, 4097), (16, 128, 5)], ids=str
)
def test_a_value_for_each_index_of_one_odd_dim(sizes, dtype, device):
    x = whole_numbers(*sizes, dtype=dtype, device=device)
    for dim, n in enumerate(sizes):
        shape = [n if d == dim else 1 for d in range(3)]
        spaced = whole_numbers(n, 3, dtype=dtype, device=device) + 101
        for y in (spaced[:, 1], spaced[:, 1].clone(), spaced[:, 1].float()):
            for op in (torch.sub, torch.mul, torch.div, torch.lt):
                assert_agrees(op, x, y.view(shape))
                assert_agrees(op, y.view(shape), x)
            assert_agrees(lambda a, b: a.clone().add_(b), x, y.view(shape))


@pytest.mark.parametrize("dtype", NARROW, ids=str)
@pytest.mark.parametrize(
    "widths", [(1, 1), (3, 1, 2), (4, 4), (2, 7), [1] * 8], ids=str
)
def test_joins_of_narrow_rows(widths, dtype, device):
    for rows in (1 << 21, (1 << 21) + 4099):
        parts = [whole_numbers(rows, n, dtype=dtype, device=device) for n in widths]
        assert_agrees(torch.cat, parts, 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("length", [2, 3, 5, 7])
def test_means_of_many_tiny_rows(length, dtype, device):
    x = whole_numbers(1_000_003, length, dtype=dtype, device=device)
    right = (x.cpu().double().sum(1) / length).float().to(dtype)
    with on_gemops():
        actual = x.mean(1)
    assert torch.equal(actual.cpu(), right)
    assert_agrees(torch.amax, x, 1)


@pytest.mark.parametrize("dtype", [*NARROW, torch.float64], ids=str)
def test_transposed_operands_with_a_short_side(dtype, device):
    for short, long in itertools.product((4, 7, 8, 13, 16, 18, 33, 48), (29, 515)):
        for rows, columns in ((short, long), (long, short)):
            x = whole_numbers(3, rows, columns, dtype=dtype, device=device)
            y, z = whole_numbers(2, 3, columns, rows, dtype=dtype, device=device).mT
            assert_agrees(torch.maximum, x, y)
            assert_agrees(torch.clamp, x, y, z)
            assert_agrees(torch.Tensor.contiguous, y)


@pytest.mark.parametrize(("rows", "dtype"), [(3, torch.float32), (2, torch.float64)])
def test_a_few_transposed_rows_that_outgrow_the_caches(rows, dtype, device):
    x = whole_numbers(4_000_001, rows, dtype=dtype, device=device)
    assert_agrees(torch.Tensor.contiguous, x.T)


@pytest.mark.parametrize("op", [torch.isinf, torch.isposinf, torch.isneginf])
def test_many_ints_are_not_read_to_find_infinities(op, device):
    x = whole_numbers(1 << 14, dtype=torch.int64, device=device)
    assert_agrees(op, x[1:])
    assert_agrees(op, x.float())
    with gemops.use():
        assert not op(x).any()
    assert "no int is infinite" in str(gemops.fallback_reasons())
