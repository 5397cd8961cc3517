"""gemops.arrays on PyTorch's tensors."""

import pytest
import torch
from torch.autograd import forward_ad

from gemops import arrays as ga


def test_results_are_tensors_on_the_same_device(device):
    x = torch.randn(5, 8, device=device).bfloat16()
    assert torch.equal(ga.add(x, x[0]), x + x[0])
    assert ga.sum(x, 0, dtype=torch.float64).equal(x.sum(0, dtype=torch.float64))
    out = torch.empty_like(x.T)
    assert ga.fuse(lambda a, b: a * b + 1)(x.T, 2, out=out) is out
    assert torch.equal(out, x.T * 2 + 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda y: ga.mul(y, 10, out=y),
        lambda y: ga.mul(y, 10),
        lambda y: ga.fill(0, out=y),
        lambda y: ga.cat([y.detach(), y]),
        lambda y: ga.add(y.detach(), 1, alpha=y[0]),
        lambda y: ga.fuse(lambda x: x * 10)(y),
    ],
)
def test_a_tensor_that_requires_grad_is_refused(device, call):
    w = torch.zeros(3, device=device, requires_grad=True)
    y = (w * 1).exp()
    with pytest.raises(BufferError, match="requires grad"):
        call(y)
    y.sum().backward()
    assert w.grad.tolist() == [1, 1, 1]


def test_a_tensor_with_a_tangent_is_refused():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(2), torch.ones(2))
        with pytest.raises(BufferError, match="tangent"):
            ga.neg(dual)


@pytest.mark.parametrize(
    "write",
    [
        lambda y: ga.mul(y, 10, out=y),
        lambda y: ga.fuse(lambda x: x * 10)(y, out=y),
        lambda y: ga.layer_norm(y, out=y),
        lambda y: ga.zero_(y[1:]),
        lambda y: ga.batch_norm_update_stats(y.expand(2, 3) * 2, y, y + 1, 0.5),
    ],
)
def test_autograd_notices_a_write(device, write):
    y = torch.zeros(3, device=device, requires_grad=True).exp()
    ga.mul(y.detach(), 10)
    y.sum().backward(retain_graph=True)
    write(y.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_the_negative_bit_is_read_and_never_written(device):
    negated = torch.tensor([1 + 2j], device=device).conj().imag
    assert ga.add(negated, 0).tolist() == [-2]
    with pytest.raises(BufferError, match="negative bit"):
        ga.fill(5, out=negated)
    assert negated.tolist() == [-2]


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: torch.tensor([1 + 2j]).conj(), "conjugate bit"),
        (lambda: torch.eye(2).to_sparse(), "layout"),
    ],
)
def test_pytorchs_refusals_to_export_hold(make, text):
    with pytest.raises(BufferError, match=text):
        ga.neg(make())


def test_a_subclass_that_redefines_its_ops_is_refused():
    class Scaled(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
            raise NotImplementedError

    with pytest.raises(TypeError, match="may not hold its values"):
        ga.neg(torch.Tensor._make_subclass(Scaled, torch.ones(2)))
    frozen = torch.nn.Parameter(torch.ones(2), requires_grad=False)
    assert ga.neg(frozen).tolist() == [-1, -1]


def test_results_of_any_shape_and_layout(device):
    x = torch.randn(3, 4, device=device)
    for ours, right in [
        (ga.neg(x.T), -x.T),
        (ga.max(x), x.max()),
        (ga.neg(x[:0]), -x[:0]),
        (ga.gt(x, 0), x > 0),
        (ga.sort(x)[1], x.sort().indices),
        (ga.fuse(lambda x: (-x).apply("flip", 0))(x[:1]), -x[:1]),
    ]:
        torch.testing.assert_close(ours, right, rtol=0, atol=0)
    assert ga.neg(x.T).stride() == (1, 4)


def test_a_norm_into_float8():
    x, out = torch.arange(4.0), torch.zeros(4).to(torch.float8_e4m3fn)
    ga.rms_norm(x, out=out)
    assert out.float().tolist() == [0, 0.5625, 1.125, 1.625]
    with pytest.raises(ValueError, match="sizes"):
        ga.rms_norm(x, out=out.repeat(2, 1))


def test_group_norms_backward_takes_any_stride_on_a_dim_of_size_1():
    x = torch.rand(3, 4, 6)[::3]
    mean, rstd = torch.zeros(1, 2), torch.ones(1, 2)
    strided, dense = (
        ga.native_group_norm_backward(a, a, mean, rstd, None, 1, 4, 6, 2, [1, 1, 1])
        for a in (x, torch.empty(1, 4, 6).copy_(x))
    )
    torch.testing.assert_close(strided, dense, rtol=0, atol=0)


def test_numpys_spellings_take_tensors(device):
    @ga.fuse
    def centred_steps(x, scale=2):
        assert x.dtype == torch.bfloat16
        steps = (x[:, 1:] - x[:, :-1]) * scale
        return steps - steps.max(axis=0)

    x = torch.randn(5, 8, device=device).bfloat16()
    steps = x.diff() * 2
    assert torch.equal(centred_steps(x), steps - steps.amax(0))
    with pytest.raises(BufferError, match="requires grad"):
        centred_steps(x.requires_grad_())


def test_defaults_are_those_of_pytorchs_functions():
    x, y = torch.randn(2, 4, 6) * 15
    p, q = torch.rand(2, 4, 6)
    for name, arguments in {
        "addcdiv": (x, y, p + 1),
        "addcmul": (x, y, p),
        "binary_cross_entropy": (p, q),
        "binary_cross_entropy_with_logits": (x, q),
        "cross_entropy": (x, torch.tensor([0, -100, 5, 2])),
        "constant_pad_nd": (x, [1, 2]),
        **dict.fromkeys(["elu", "glu", "hardtanh", "leaky_relu", "softplus"], (x,)),
        **dict.fromkeys(["tril", "triu"], (x,)),
        **dict.fromkeys(["huber_loss", "mse_loss", "smooth_l1_loss"], (x, y)),
    }.items():
        theirs = getattr(torch.nn.functional, name, None) or getattr(torch, name)
        is_loss = "loss" in name or "entropy" in name
        for options in [{}] + [
            {"reduction": each} for each in ("none", "sum")
        ] * is_loss:
            ours = getattr(ga, name)(*arguments, **options)
            torch.testing.assert_close(ours, theirs(*arguments, **options))
    target = torch.tensor([0, -100, 5, 2])
    right = torch.nn.functional.nll_loss(x, target)
    torch.testing.assert_close(ga.nll_loss_forward(x, target)[0], right)
