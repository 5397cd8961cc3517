"""The back end on skinny products."""

import pytest
import torch
from torch.nn import functional

import gemops
from compiling import check_bits, compiled, explained
from support import HALVES

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
MODEL_DTYPES = [torch.float32, *HALVES]


def gated_block(x, residual, norm, gate, up, down, bias):
    h = x + residual
    wide = h.float()
    normed = norm * (wide * torch.rsqrt(wide.pow(2).mean(-1, True) + 1e-6)).to(x.dtype)
    hidden = functional.silu(functional.linear(normed, gate)) * (normed @ up)
    return h + functional.linear(hidden, down, bias)


def block_inputs(rows, dtype, device):
    sizes = [(rows, 64), (rows, 64), (64,), (96, 64), (64, 96), (64, 96), (64,)]
    return [(torch.randn(each, device=device) / 4).to(dtype) for each in sizes]


@pytest.mark.parametrize("dtype", MODEL_DTYPES, ids=str)
@pytest.mark.parametrize("rows", [1, 16])
def test_products_are_steps_with_the_unfused_bits(rows, dtype, device, capfd):
    def function(x, w, bias, v, back):
        y = functional.linear(x.sin(), w, bias).relu()
        return (y @ back) * 2, torch.mv(w, v + 1).exp(), (w @ x.T).abs()

    sizes = [(rows, 32), (48, 32), (48,), (32,), (48, 32)]
    inputs = [(torch.randn(each, device=device) / 4).to(dtype) for each in sizes]
    assert "unfused:" not in explained(function, inputs, capfd)
    if device == "cuda":
        # There, enable() leaves a weight that is dense along its outputs to PyTorch.
        with gemops.use():
            torch.testing.assert_close(compiled(function)(*inputs), function(*inputs))
        inputs[-1] = inputs[-1].T.contiguous().T
    check_bits(function, *inputs)


def test_a_block_is_one_function(device, capfd):
    inputs = block_inputs(4, torch.float32, device)
    text = explained(gated_block, inputs, capfd)
    assert " in 1 fused functions" in text
    assert "unfused:" not in text
    torch.testing.assert_close(compiled(gated_block)(*inputs), gated_block(*inputs))


def test_a_block_has_eagers_gradients(device):
    inputs = [each.requires_grad_() for each in block_inputs(4, torch.float32, device)]
    ours, right = (
        torch.autograd.grad(function(*inputs).sum(), inputs)
        for function in (compiled(gated_block), gated_block)
    )
    torch.testing.assert_close(ours, right)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, w: x.repeat(9, 1) @ w, "it may have more than 16 rows and columns"),
        (lambda x, w: x @ w.sin(), "its weight is computed"),
        (lambda x, w: x[:, ::2] @ w[::2, ::2], "its layout suits PyTorch's kernel"),
        (lambda x, w: torch.addmm(x, x, w, beta=2), "it scales its terms"),
        (lambda x, w: x.double() @ w.double(), "it is not in float32 or a half"),
    ],
)
def test_other_products_are_not_steps(function, reason, device, capfd):
    inputs = torch.randn(2, 64, device=device), torch.randn(64, 64, device=device)
    assert reason in explained(function, inputs, capfd)
    check_bits(function, *inputs)


def test_changing_rows_compile_once_and_choose_at_each_call(device):
    function = compiled(lambda x, w: (x.sin() @ w).relu(), options={"replay": False})
    w = torch.randn(32, 32, device=device).T
    for rows in (2, 40, 16):
        x = torch.randn(rows, 32, device=device)
        torch._dynamo.mark_dynamic(x, 0)
        gemops.reset_stats()
        with torch.compiler.set_stance("default" if rows == 2 else "fail_on_recompile"):
            torch.testing.assert_close(function(x, w), (x.sin() @ w).relu())
        assert ("aten::mm" in gemops.stats()) == (rows <= 16)
