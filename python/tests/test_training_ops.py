"""GradScaler's unscaling, the binary losses' range check, and the CPU's rms_norm."""

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import gemops
from support import on_gemops

UNSCALE = "aten::_amp_foreach_non_finite_check_and_unscale_"


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.float32, torch.float64], ids=str
)
@pytest.mark.parametrize("scale", [1, 0.3])
@pytest.mark.parametrize("bad", [None, (0, 0), (2, 70_000), (3, 5), (150, 2)], ids=str)
def test_unscaling(bad, scale, dtype, device):
    def unscaled():
        torch.manual_seed(0)
        sizes = [1, 0, 70_002, 40, *[3] * 200]
        wholes = [torch.randn(size, dtype=dtype, device=device) for size in sizes]
        grads = [*wholes[:2], wholes[2][1:], wholes[3][::2], *wholes[4:]]
        if bad is not None:
            grads[bad[0]][bad[1]] = torch.nan if bad[1] == 5 else -torch.inf
        found = torch.zeros((), device=device)
        factor = torch.full((), scale, dtype=torch.float32, device=device)
        torch._amp_foreach_non_finite_check_and_unscale_(grads, found, factor)
        return wholes, found

    right = unscaled()
    with on_gemops(UNSCALE, include=UNSCALE):
        ours = unscaled()
    torch.testing.assert_close(ours, right, rtol=0, atol=0, equal_nan=True)
    assert ours[1] == (bad is not None)


def test_a_grad_scaler_skips_the_same_steps(device):
    def train():
        weight = torch.ones(5, device=device, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.5)
        scaler = torch.amp.GradScaler(device, init_scale=8, growth_interval=2)
        for slope in (1, torch.inf, 2, 3, torch.nan):
            optimizer.zero_grad()
            scaler.scale((weight * slope).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
        return weight.tolist(), scaler.get_scale()

    with gemops.use():
        assert train() == ([-2] * 5, 4)
    assert gemops.stats()[UNSCALE] == {"handled": 5, "fallback": 0}


@pytest.mark.parametrize("bad", [1.5, -0.1, torch.nan])
@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_bad_probability_raises(bad, which, dtype):
    operands = torch.rand(2, 100_003, dtype=dtype)
    operands[which, -1] = bad
    with gemops.use(), pytest.raises(RuntimeError, match="between 0 and 1"):
        functional.binary_cross_entropy(*operands)


def test_a_certain_miss_costs_100(device):
    x = torch.tensor([0.0, 1, 0, 1], device=device, requires_grad=True)
    target = torch.tensor([1.0, 0, 0, 1], device=device)
    with on_gemops("aten::binary_cross_entropy_backward"):
        loss = functional.binary_cross_entropy(x, target, reduction="none")
        loss.sum().backward()
    assert loss.tolist() == [100, 100, 0, 0]
    torch.testing.assert_close(x.grad.cpu(), torch.tensor([-1e12, 1e12, 0, 0]))


@pytest.mark.parametrize("scope", [torch.enable_grad, torch.inference_mode])
def test_rms_norm_of_huge_values_is_finite(scope, device):
    x = torch.tensor([2.0**70, -(2.0**70)] * 24, device=device)
    with scope(), on_gemops("aten::_fused_rms_norm"):
        assert functional.rms_norm(x, [48]).tolist() == [1, -1] * 24


def test_a_residual_may_be_added_over_the_input_of_the_cpus_rms_norm():
    x, weight = torch.randn(4, 6), torch.randn(6, requires_grad=True)
    right = functional.rms_norm(x, [6]).sum(0)
    with gemops.use():
        x += functional.rms_norm(x, [6], weight)
        x.sum().backward()
    torch.testing.assert_close(weight.grad, right)


def test_the_tangent_of_the_cpus_rms_norm_has_its_dtype():
    x = torch.randn(4, 6, dtype=torch.bfloat16)
    with gemops.use():
        _, tangent = torch.func.jvp(lambda x: functional.rms_norm(x, [6]), (x,), (x,))
    assert tangent.dtype == torch.bfloat16


def test_a_checkpoint_of_rms_norm_may_be_recomputed_with_gemops_off(device):
    x = torch.randn(4, 6, device=device, requires_grad=True)
    grad = torch.randn_like(x)
    right = torch.autograd.grad(functional.rms_norm(x, [6]), x, grad)
    with gemops.use():
        y = checkpoint(functional.rms_norm, x, [6], use_reentrant=False)
    torch.testing.assert_close(torch.autograd.grad(y, x, grad), right)


def test_composites_are_exported_and_traced_as_without_gemops():
    model = torch.nn.Sequential(torch.nn.MaxPool2d(2), torch.nn.RMSNorm(3))
    x = torch.randn(1, 2, 6, 6, requires_grad=True)

    def exported():
        program = torch.export.export(model, (x.detach(),)).run_decompositions()
        return [node.target for node in program.graph.nodes]

    def gradient():
        with torch._dispatch.python.enable_python_dispatcher():
            return torch.autograd.grad(model(x).sin().sum(), x)

    right = exported(), gradient()
    with gemops.use():
        assert exported() == right[0]
        torch.testing.assert_close(gradient(), right[1])
        with torch.inference_mode(), torch._dispatch.python.enable_python_dispatcher():
            assert model(x).shape == (1, 2, 3, 3)
    torch.testing.assert_close(gradient(), right[1])
