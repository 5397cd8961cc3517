"""mm, addmm and mv under enable(): the skinny ones are ours, and the rest PyTorch's."""

import pytest
import torch
from torch.nn import functional
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map_only

import gemops
from arguments import PRODUCTS
from support import HALVES, on_gemops, total

MODEL_DTYPES = [torch.float32, *HALVES]
INFOS = [pytest.param(i, id=i.full_name) for i in op_db if i.name in PRODUCTS]


def assert_rounded_once(function, args, kwargs, ours):
    """The error is at most that of a float32 sum in any order, and one rounding."""

    def in_float64(change):
        given = tree_map_only(
            torch.Tensor, lambda t: change(t.double()), (args, kwargs)
        )
        return function(*given[0], **given[1])

    exact, terms = in_float64(lambda t: t), in_float64(torch.abs)
    count = max(size for each in args for size in (*each.shape, 1))
    rounding = torch.finfo(ours.dtype)
    allowed = terms * (count + 1) * torch.finfo(torch.float32).eps / 2
    allowed += (exact.abs() + allowed + rounding.smallest_normal) * rounding.eps / 2
    assert ((ours - exact).abs() <= allowed).all()


def check(function, *args, **kwargs):
    """Returns whether gemops took the call. If not, the bits are PyTorch's."""
    right = function(*args, **kwargs)
    gemops.reset_stats()
    with gemops.use(PRODUCTS):
        ours = function(*args, **kwargs)
    assert total("fallback") == 0, gemops.fallback_reasons()
    assert (ours.dtype, ours.shape) == (right.dtype, right.shape)
    assert ours.stride() == right.stride()
    if total("handled"):
        assert_rounded_once(function, args, kwargs, ours)
    else:
        torch.testing.assert_close(ours, right, rtol=0, atol=0, equal_nan=True)
    return total("handled") > 0


def noise(device, *sizes, dtype=torch.float32):
    return torch.randn(sizes, device=device).to(dtype)


def test_only_the_functional_forms_are_taken_over():
    assert {op: gemops.ops()[op] for op in PRODUCTS} == {
        op: [f"aten::{op}"] for op in ("mm", "addmm", "mv")
    }


@pytest.mark.parametrize("dtype", [*MODEL_DTYPES, torch.float64, torch.cfloat], ids=str)
@pytest.mark.parametrize("info", INFOS)
def test_reference_inputs(info, dtype, device, record_property):
    samples = list(info.reference_inputs(device, dtype))
    taken = sum(check(info, s.input, *s.args, **s.kwargs) for s in samples)
    # None of these weights is aligned as a GPU needs, and plain addmm's are scaled.
    if device == "cpu" and info.full_name != "addmm":
        assert (taken > 0) == (dtype in MODEL_DTYPES)
    record_property(f"OpInfo inputs of products on {device}, passed", len(samples))


@pytest.mark.parametrize("dtype", MODEL_DTYPES, ids=str)
@pytest.mark.parametrize("rows", [1, 3, 16])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_skinny_products_are_taken(is_transposed, rows, dtype, device):
    x, bias = noise(device, rows, 136, dtype=dtype), noise(device, 72, dtype=dtype)
    weight = noise(device, 72, 136, dtype=dtype)
    if is_transposed:
        weight = weight.T.contiguous().T
    is_ours = device == "cpu" or not is_transposed
    assert check(functional.linear, x, weight) == is_ours
    assert check(functional.linear, x[None], weight, bias) == is_ours
    assert check(torch.mm, weight, x.T) == is_ours
    assert check(torch.addmm, bias[:, None], weight, x.T) == is_ours
    assert check(torch.mv, weight, x[0]) == is_ours


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: x.repeat(17, 1) @ w,
        lambda x, w: x[:0] @ w,
        lambda x, w: x[:, :0] @ w[:0],
        lambda x, w: x[:, ::2] @ w[::2, ::2],
        lambda x, w: x.double() @ w.double(),
        lambda x, w: torch.addmm(x, x, w, alpha=2),
        lambda x, w: torch.addmm(x * torch.nan, x, w, beta=0),
        lambda x, w: torch.mm(x, w, out=torch.empty_like(x)),
        lambda x, w: x.clone().addmm_(x, w),
    ],
)
def test_other_products_are_left_and_not_counted(function, device):
    assert not check(function, noise(device, 1, 64), noise(device, 64, 64).T)


@pytest.mark.cuda
def test_a_gpu_leaves_weights_that_are_misaligned_narrow_or_huge():
    x, memory = noise("cuda", 1, 512), noise("cuda", 64, 520)
    assert check(functional.linear, x, memory[:, :512])
    assert not check(functional.linear, x, memory[:, 1:513])
    assert not check(functional.linear, x[:, :510], memory[:, :510])
    assert not check(functional.linear, x, memory[:8, :512])
    assert not check(functional.linear, x, noise("cuda", (1 << 18) + 1, 512))


def test_a_rows_bits_do_not_depend_on_its_batch(device):
    x, weight = noise(device, 16, 512), noise(device, 64, 512)
    with on_gemops("aten::mm", include=PRODUCTS):
        assert torch.equal(x[5:6] @ weight.T, (x @ weight.T)[5:6])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: torch.mm(x[:, :8], w),
        lambda x, w: torch.mm(x, w[0]),
        lambda x, w: torch.mm(x, w.half()),
        lambda x, w: torch.mm(x[0], w),
        lambda x, w: torch.mv(w, x),
        lambda x, w: torch.mv(w, x[0, :8]),
        lambda x, w: torch.addmm(w, x, w),
        lambda x, w: torch.addmm(x[None], x, w),
        lambda x, w: torch.addmm(x.half(), x, w),
    ],
)
def test_errors_are_pytorchs(function, device):
    inputs = noise(device, 2, 64), noise(device, 64, 64).T
    with pytest.raises(RuntimeError) as theirs:
        function(*inputs)
    with gemops.use(PRODUCTS), pytest.raises(theirs.type) as ours:
        function(*inputs)
    assert str(ours.value) == str(theirs.value)


def test_gradients_and_autocast(device):
    layer, x = torch.nn.Linear(64, 32, device=device), noise(device, 4, 64)

    def gradients():
        return torch.autograd.grad(layer(x).sin().sum(), [x, *layer.parameters()])

    x.requires_grad_()
    right = gradients()
    # The backward pass reads the weight by columns, which a GPU leaves to cuBLAS.
    ours = ["aten::addmm", "aten::mm"] if device == "cpu" else ["aten::addmm"]
    with on_gemops(*ours, include=PRODUCTS):
        torch.testing.assert_close(gradients(), right)
    with on_gemops(include=PRODUCTS), torch.autocast(device, torch.bfloat16):
        result = layer(x)
    narrow = [each.bfloat16() for each in (x, *layer.parameters())]
    assert result.dtype == torch.bfloat16
    assert_rounded_once(functional.linear, narrow, {}, result)
