"""New results have the strides that PyTorch gives them on the same device."""

import random

import pytest
import torch

import gemops
from support import any_layout, on_gemops, tensors_in

DTYPES = [torch.bool, torch.int32, torch.float32, torch.float32]


def operands(rng, device, *, broadcast):
    sizes = rng.choices([0, 1, 2, 3], [1, 9, 9, 9], k=rng.randint(1, 5))
    a = any_layout(rng, sizes, rng.choice(DTYPES), device)
    if rng.random() < 0.3:
        return a, a
    if broadcast and rng.random() < 0.5:
        sizes = [rng.choice([size, 1]) for size in sizes[rng.randint(0, len(sizes)) :]]
    return a, any_layout(rng, sizes, rng.choice(DTYPES), device)


def signed(x):
    return x if x.dtype != torch.bool else x.view(torch.int8)


CALLS = {
    "mul": lambda a, b, dim: b * a,
    "add": lambda a, b, dim: torch.add(a, b),
    "div": lambda a, b, dim: a / b,
    "floor_divide": lambda a, b, dim: signed(a) // b,
    "remainder": lambda a, b, dim: b % signed(a),
    "maximum": lambda a, b, dim: a.maximum(b),
    "by_number": lambda a, b, dim: (a * 2, a + 0.5, torch.div(3, a), 7 % signed(a)),
    "with_parameter": lambda a, b, dim: (
        a.float().lerp(b.float(), 0.25),
        a.float().addcmul(b.float(), b.float(), value=2),
        a.float().pow(3),
    ),
    "unary": lambda a, b, dim: (a.exp(), a.sqrt(), -signed(a), signed(a).abs()),
    "resized_out": lambda a, b, dim: torch.div(a, b, out=a.new_empty(0).float()),
    "sum": lambda a, b, dim: (a.sum(dim), a.sum(dim, True), a.any(dim, True)),
    "mean": lambda a, b, dim: a.mean(dim, True, dtype=torch.float32),
    "count_nonzero": lambda a, b, dim: a.count_nonzero(dim),
    "max": lambda a, b, dim: (
        (a.max(dim), a.min(dim, True), a.amax(dim, True), signed(a).argmax(dim, True))
        if a.size(dim)
        else a.sum()
    ),
    "cat": lambda a, b, dim: torch.cat([a, b], dim),
    "stack": lambda a, b, dim: (torch.stack([a, b], dim), torch.stack([a, b], -1)),
}


@pytest.mark.parametrize("name", CALLS)
def test_strides_are_pytorchs(name, device):
    rng = random.Random(name)
    inputs = [
        operands(rng, device, broadcast=name not in ("cat", "stack"))
        for _ in range(1500)
    ]
    inputs = [(a, b, rng.randrange(a.dim())) for a, b in inputs]

    def strides():
        return [
            [result.stride() for result in tensors_in(CALLS[name](*arguments))]
            for arguments in inputs
        ]

    rights = strides()
    with on_gemops():
        actuals = strides()
    for (a, b, dim), actual, right in zip(inputs, actuals, rights, strict=True):
        assert actual == right, [(x.dtype, x.shape, x.stride()) for x in (a, b)] + [dim]


def test_roll_has_pytorchs_strides(device):
    rng = random.Random(0)
    calls = []
    for _ in range(5000):
        rank = rng.choice([1, 2, 3, 4, 4, 4, 4, 5, 5])
        sizes = rng.choices([0, 1, 2, 3, 4], [1, 9, 9, 9, 9], k=rank)
        x = any_layout(rng, sizes, torch.float32, device)
        dims = rng.choices(range(-rank, rank), k=rng.randint(0, 3))
        # Many of these are multiples of their dim's size.
        shifts = rng.choices(range(-4, 5), k=max(len(dims), 1))
        calls.append((x, shifts, dims))
    rights = [torch.roll(*call).stride() for call in calls]
    with on_gemops():
        actuals = [torch.roll(*call).stride() for call in calls]
    for (x, *arguments), actual, right in zip(calls, actuals, rights, strict=True):
        assert actual == right, (x.shape, x.stride(), arguments)


@pytest.mark.parametrize(
    ("shifts", "dims"), [(0, 2), (4, 2), (-5, 3), ((1, 0), (2, 3)), (1, ())]
)
def test_roll_of_channels_last_that_leaves_a_dim_in_place(shifts, dims, device):
    x = torch.randn(2, 3, 4, 5, device=device).to(memory_format=torch.channels_last)
    right = x.roll(shifts, dims)
    with on_gemops():
        actual = x.roll(shifts, dims)
    assert actual.stride() == right.stride() == (60, 20, 5, 1)
    assert torch.equal(actual, right)


def test_converted_expanded_operand():
    expanded = torch.ones(3, 1, dtype=torch.bool).expand(3, 4)
    with on_gemops():
        assert (expanded * torch.ones(4, 3).t()).stride() == (4, 1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("sizes", [(1, 4, 3, 5), (2, 4, 1, 5), (2, 4, 1, 1)])
def test_group_norms_gradient_on_dims_of_size_1(sizes, layout, device):
    dense = torch.randn(sizes, device=device).contiguous(memory_format=layout)
    odd = [s * 3 if n == 1 else s for n, s in zip(sizes, dense.stride(), strict=True)]
    grad = torch.randn_like(dense)

    def gradient(x):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(torch.nn.functional.group_norm(x, 2), x, grad)[0]

    # PyTorch's versions disagree on the second, which is therefore left to it.
    for x, scope in ((dense, on_gemops), (dense.as_strided(sizes, odd), gemops.use)):
        right = gradient(x)
        with scope():
            actual = gradient(x)
        assert actual.stride() == right.stride()
        torch.testing.assert_close(actual, right, rtol=1e-3, atol=1e-3)
