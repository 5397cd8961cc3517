"""Numbers, errors, fallbacks and the documented departures from PyTorch."""

import functools
import itertools

import pytest
import torch

import gemops
import oracle
from support import DTYPES, on_gemops, total

BINARY_OPS = [
    ("add", {"alpha": 3}),
    ("sub", {}),
    ("mul", {}),
    ("div", {}),
    ("div", {"rounding_mode": "trunc"}),
    ("div", {"rounding_mode": "floor"}),
    ("floor_divide", {}),
    ("remainder", {}),
]


@pytest.fixture
def tensor(device):
    return functools.partial(torch.tensor, device=device)


@pytest.fixture
def ones(device):
    return functools.partial(torch.ones, device=device)


@pytest.mark.parametrize(("op", "kwargs"), BINARY_OPS)
def test_numbers_keep_their_kind_and_precision(op, kwargs, tensor, device):
    numbers = [3, -7, 300, 2**40 + 1, 0.1, -2.5, 1e5, torch.tensor(0.1).double()]
    for dtype, number in itertools.product(DTYPES[1:], numbers):
        values = tensor([1, 7, 100], dtype=dtype)
        for args in ((values, number), (number, values)):
            right = oracle.expected(op, getattr(torch, op), args, kwargs)
            with on_gemops():
                actual = getattr(torch, op)(*args, **kwargs)
            oracle.assert_matches(op, actual, right, device)


def test_two_numbers():
    with on_gemops():
        quotient, truncated = torch.div(7, 2), torch.div(-7, 2, rounding_mode="trunc")
    assert (quotient.item(), quotient.dtype) == (3.5, torch.float32)
    assert (truncated.item(), truncated.dtype) == (-3, torch.int64)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (RuntimeError, lambda x, out: torch.div(x, x[:, :2], out=out)),
        (RuntimeError, lambda x, out: torch.div(x, x, rounding_mode="round", out=out)),
        (RuntimeError, lambda x, out: torch.div(x, 2, out=out)),
        (RuntimeError, lambda x, out: torch.floor_divide(x.long(), 0, out=out)),
        (RuntimeError, lambda x, out: x.long().div_(2)),
        (RuntimeError, lambda x, out: x[0].div_(x)),
        (NotImplementedError, lambda x, out: x.bool() // x.bool()),
        (RuntimeError, lambda x, out: x.long().mean()),
        (RuntimeError, lambda x, out: x.mean((1, -1))),
        (IndexError, lambda x, out: x.count_nonzero(2)),
        (IndexError, lambda x, out: x[:, :0].max(1)),
        (RuntimeError, lambda x, out: x[:0].max()),
        (RuntimeError, lambda x, out: torch.max(x.long(), 0, out=(out, x[:0].int()))),
        (RuntimeError, lambda x, out: torch.add(x.long(), 1, alpha=0.5, out=out)),
        (RuntimeError, lambda x, out: x.char().add(1, alpha=128)),
        (RuntimeError, lambda x, out: torch.neg(x.int(), out=out)),
        (RuntimeError, lambda x, out: torch.argmax(x.bool(), out=out)),
        (TypeError, lambda x, out: torch.cat([x, x], out=out)),
        (IndexError, lambda x, out: torch.cat([x, x], 2)),
    ],
)
def test_refusal_has_pytorchs_class_and_changes_nothing(error, call, ones):
    with pytest.raises(error) as theirs:
        call(torch.ones(2, 3), torch.ones(0, dtype=torch.int64))
    x, out = ones(2, 3), ones(0, dtype=torch.int64)
    with gemops.use(), pytest.raises(error) as ours:
        call(x, out)
    assert ours.type is theirs.type
    assert total("handled") + total("fallback") > 0
    assert out.shape == (0,)
    assert x.tolist() == [[1, 1, 1]] * 2


@pytest.mark.parametrize(
    ("call", "values"),
    [
        (lambda t: t([-60000]).half() + 70000.0, [10000]),
        (lambda t: 70000.0 - t([60000]).half(), [10000]),
        (lambda t: t([-1]).bfloat16() + 1.001, [float.fromhex("0x1.06p-10")]),
        (lambda t: torch.tensor(1e5) * t([0.01]).half(), [1000]),
        (lambda t: torch.tensor(2.0**18) * t([2**-9, -3 / 64]).half(), [512, -12288]),
        (lambda t: t([2**-9, -3 / 64]).half() * torch.tensor(2.0**18), [512, -12288]),
        (
            lambda t: t([2**-6]).half().add(t([2**15]).half(), alpha=2**-26),
            [2**-6 + 2**-11],
        ),
    ],
)
def test_numbers_are_not_rounded_to_a_half(call, values, tensor, device):
    with on_gemops():
        assert call(tensor).tolist() == values
    if device == "cuda":
        assert call(tensor).tolist() == values


def test_cat_of_nothing_is_refused(ones):
    out = ones(2)
    with gemops.use(), pytest.raises((RuntimeError, ValueError), match="non-empty"):
        torch.cat([], out=out)
    assert out.tolist() == [1, 1]


FLUSHING_OPS = """abs add all amax amin any argmax argmin count_nonzero div exp
floor_divide fmod logical_not max maximum mean min minimum mul neg reciprocal
remainder rsqrt sign sqrt sub sum tanh""".split()  # noqa: SIM905


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("op", FLUSHING_OPS)
def test_flushed_denormals_are_zeros(op, dtype, request):
    x = torch.full((2, 64), torch.finfo(dtype).tiny / 4, dtype=dtype)
    x[1, 1:] *= 2
    function = getattr(torch, op)
    args = (x, 1.0) if op in ("add", "sub", "mul", "div", "floor_divide") else (x,)
    if op in ("remainder", "fmod", "maximum", "minimum"):
        args = (x, torch.ones_like(x))
    request.addfinalizer(lambda: torch.set_flush_denormal(False))
    assert torch.set_flush_denormal(True)
    # PyTorch's maths library ignores the setting.
    right = torch.zeros_like(x) if op == "sqrt" else function(*args)
    with gemops.use():
        actual = function(*args)
    assert gemops.stats()
    assert (actual == right).all()


def test_out_may_grow_beside_an_input_in_one_storage(tensor):
    buffer = tensor([2.0, 4.0, 0.0])
    out = buffer[2:2]
    with on_gemops():
        torch.div(buffer[:2], 2, out=out)
    assert (out.tolist(), buffer.tolist()) == ([1, 2], [2, 4, 1])


def test_resizing_out_is_a_python_warning(ones):
    with on_gemops(), pytest.warns(UserWarning, match="was resized"):
        torch.div(ones(3), 2, out=ones(2))


def test_max_into_a_wider_dtype_is_left_to_pytorch():
    out = torch.zeros((), dtype=torch.float64)
    with gemops.use():
        assert torch.max(torch.tensor([1.0, 3.0]), out=out).item() == 3
    assert "dtype" in gemops.fallback_reasons()["aten::max.unary_out"]


@pytest.mark.parametrize(
    ("sizes", "strides"),
    [
        ((3, 1), (1, 3)),
        ((2, 0, 3), (1, 6, 2)),
        ((0, 3), (2, 2)),
        ((0, 1, 3), (3, 3, 1)),
    ],
)
def test_strides_that_are_never_taken_are_pytorchs(sizes, strides, ones, device):
    x = ones(9).as_strided(sizes, strides)
    for args in ((x, x), (x, 2), (ones(sizes), x)):
        right = oracle.expected("div", torch.div, args, {})
        with on_gemops():
            actual = torch.div(*args)
        oracle.assert_matches("div", actual, right, device)


def test_in_place_spares_a_lazy_clone(tensor):
    original = tensor([2.0, 4.0])
    clone = original._lazy_clone()
    with on_gemops():
        clone.div_(2)
    assert (original.tolist(), clone.tolist()) == ([2, 4], [1, 2])


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_least_integer_by_minus_one(dtype, tensor):
    least = torch.iinfo(dtype).min
    a, b = tensor([9, least], dtype=dtype), tensor([-2, -1], dtype=dtype)
    with on_gemops():
        assert a.div(b, rounding_mode="trunc").tolist() == [-4, least]


def test_remainder_is_exact_where_the_quotient_overflows(tensor):
    with on_gemops():
        assert (tensor([2.0**126] * 64) % (3 / 1024)).tolist() == [1 / 1024] * 64


def test_half_floor_division_rounds_once(tensor):
    with on_gemops():
        assert (tensor([5000, 5000]).half() // tensor([3, 3])).tolist() == [1666] * 2


def test_division_by_a_number_is_correctly_rounded(tensor):
    with on_gemops():
        assert (tensor([41.0]) / 41).item() == 1


def test_mean_is_accurate_in_any_layout(ones):
    with on_gemops():
        assert ones(8_000_000, 2, 3).mean((0, 2)).tolist() == [1, 1]


def test_any_and_all_over_an_empty_list_reduce_nothing(tensor):
    x = tensor([[1.0, 0.0]])
    with on_gemops():
        assert x.any(dim=()).tolist() == x.all(dim=()).tolist() == [[True, False]]


def test_maximum_keeps_the_first_of_two_zeros(tensor):
    a, b = tensor([-0.0] * 64), tensor([0.0] * 64)
    with on_gemops():
        assert torch.maximum(a, b).signbit().all()


def test_cat_size_cannot_wrap(ones):
    with on_gemops(), pytest.raises(RuntimeError, match="overflow"):
        torch.cat([ones(0, 2**62, dtype=torch.int8)] * 4, 1)


def test_zero_in_a_cpu_divisor_raises():
    with on_gemops(), pytest.raises(RuntimeError, match="ZeroDivisionError"):
        torch.tensor([1, 2]) // torch.tensor([1, 0])


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x: torch.cat([x.to(torch.float8_e5m2fnuz)] * 2).float(), "Float8"),
        (lambda x: torch.cat([x.to(torch.uint16)] * 2).float(), "UInt16"),
        (lambda x: x / 2j, "Complex"),
        (lambda x: x / (2**63 + 1), "UInt64"),
        (lambda x: x.mean(dtype=torch.complex64), "Complex"),
    ],
)
def test_unsupported_call_falls_back_with_a_reason(call, reason, tensor):
    x = tensor([1.0, 2.0, 6.0])
    right = call(x)
    with gemops.use():
        actual = call(x)
    assert torch.equal(actual, right)
    assert total("handled") == 0
    assert any(reason in text for text in gemops.fallback_reasons().values())


@pytest.mark.parametrize(
    "view", [torch._neg_view, lambda x: (x * 1j).conj(), lambda x: (x * 1j).conj().imag]
)
def test_negative_and_conjugate_views(view, tensor):
    def compute():
        x = view(tensor([1.0, 2.0, 6.0]))
        return x / 2, x.mean(), torch.cat([x, x]), x.div_(2)

    right = compute()
    with gemops.use():
        torch.testing.assert_close(compute(), right)
    assert total("handled") + total("fallback") >= len(right)


def test_zero_tensor(ones, device):
    zeros = torch._efficientzerotensor(2, device=device)
    with on_gemops():
        assert torch.cat([zeros, ones(1)]).tolist() == [0, 0, 1]


@pytest.mark.skipif(
    not hasattr(torch.Tensor, "refine_names"), reason="this PyTorch has no names"
)
@pytest.mark.filterwarnings("ignore:Named tensors")
def test_named_tensors_keep_their_names(ones):
    x = ones(2, 3).refine_names("row", "column")
    with gemops.use():
        assert (x / 2).names == ("row", "column")
        assert x.mean("row").names == ("column",)
    assert "Named" in gemops.fallback_reasons()["aten::div.Tensor"]


def test_default_dtype_is_honoured(tensor, request):
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    with gemops.use():
        assert (tensor([1]) / tensor([3])).item() == 1 / 3
        assert (tensor([1]) % 0.3).dtype == torch.float64
    assert total("fallback") > 0
    with on_gemops():
        assert (tensor([1]).float() / 3).dtype == torch.float32


def test_out_of_memory_is_pytorchs_error(ones):
    huge = ones(1).expand(2**50)
    with pytest.raises(RuntimeError) as theirs:
        huge / 2
    with on_gemops(), pytest.raises(RuntimeError) as ours:
        huge / 2
    assert ours.type is theirs.type


def test_pytorchs_own_kernels_may_copy_a_number():
    with gemops.use(include="copy_"):
        assert (torch.ones(2) / 2).tolist() == [0.5, 0.5]
    assert total("handled") == 1
