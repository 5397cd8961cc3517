"""Pooling, upsampling and padding, beside PyTorch's kernels on the same device."""

import random

import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import gemops
from accuracy import assert_as_accurate, cloned, in_float64, outcome
from arguments import of_families
from gemops import arrays as ga
from support import any_layout, copy_to_cpu, on_gemops

FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
WINDOWS = of_families("window")
CHANNELS = (1, 2, 3, 8, 16, 40, 72)
MAX_GRADIENT = "aten::max_pool2d_with_indices_backward"


def draw_image(rng, dims, device):
    sizes = [rng.choice([1, 2, 5]), rng.choice(CHANNELS)]
    sizes += rng.choices([1, 2, 5, 8, 13, 32, 45], k=dims)
    x = any_layout(rng, sizes, rng.choice(FLOATS), device)
    x.new_empty(0).set_(x.untyped_storage()).normal_()
    return x.requires_grad_(rng.random() < 0.7)


def draw_window(rng, x, dims):
    kernel = [rng.randint(1, min(size, 7)) for size in x.shape[-dims:]]
    return {
        "kernel_size": kernel,
        "stride": [rng.randint(1, 4) for _ in kernel],
        "padding": [rng.randint(0, size // 2) for size in kernel],
        "ceil_mode": rng.random() < 0.5,
    }


def max_pool(rng, x, dims):
    options = draw_window(rng, x, dims)
    fits = zip(x.shape[-dims:], options["kernel_size"], strict=True)
    options["dilation"] = [rng.randint(1, min(size // k, 3)) for size, k in fits]
    options["return_indices"] = rng.random() < 0.5
    return f"max_pool{dims}d", options


def avg_pool(rng, x, dims):
    options = draw_window(rng, x, dims)
    options["count_include_pad"] = rng.random() < 0.5
    if dims == 2 and rng.random() < 0.2:
        options["divisor_override"] = rng.choice([1, 3, -4])
    return f"avg_pool{dims}d", options


def adaptive_avg_pool(rng, x, dims):
    sizes = [rng.randint(2, 2 * size) for size in x.shape[-dims:]]
    return f"adaptive_avg_pool{dims}d", {"output_size": sizes}


def resize(rng, x, dims):
    mode = rng.choice(["nearest", "nearest-exact", "linear", "linear"])
    options = {"mode": "bilinear" if (mode, dims) == ("linear", 2) else mode}
    if mode == "linear":
        options["align_corners"] = rng.random() < 0.5
    if rng.random() < 0.5:
        options["scale_factor"] = rng.choices([1, 2, 2, 1.5, 3, 2.75], k=dims)
    else:
        options["size"] = [rng.randint(1, 3 * size) for size in x.shape[-dims:]]
    return "interpolate", options


def pad(rng, x, dims):
    mode = rng.choice(["reflect", "replicate"])
    widths = [
        rng.randint(-(size // 3), size - 1 if mode == "reflect" else 6)
        for size in x.shape[: -dims - 1 : -1]
        for _ in range(2)
    ]
    return "pad", {"pad": widths, "mode": mode}


def check_window(function, x, options):
    """The CPU judges the values, since some of PyTorch's GPU kernels misplace them.

    But each device's own kernel says which pixel is the nearest.
    """

    def run(x):
        return outcome(function, cloned([x]), options)[:-1]

    eager, exact = run(x), run(in_float64(x))
    gemops.reset_stats()
    with gemops.use(WINDOWS):
        ours = run(x)
    reasons = [
        reason
        for op, reason in gemops.fallback_reasons().items()
        if not (op == MAX_GRADIENT and x.is_cpu and "is faster" in reason)
    ]
    assert all("PyTorch's kernels differ" in reason for reason in reasons)
    on_cpu = copy_to_cpu(x.detach()).requires_grad_(x.requires_grad)
    first = int("nearest" in options.get("mode", ""))
    for results, judge in ((eager, run(on_cpu)), (exact, run(in_float64(on_cpu)))):
        for result, right in zip(results[first:], judge[first:], strict=True):
            if not reasons:
                result.copy_(right)
    for each in zip(ours, eager, exact, strict=True):
        if x.dtype == torch.float64 and "linear" in options.get("mode", ""):
            # Nothing is wider to judge by, and eager's coordinates round too.
            torch.testing.assert_close(*each[:2], rtol=0, atol=1e-12, check_stride=True)
        else:
            assert_as_accurate(*each, x.dtype)


@pytest.mark.parametrize("dims", [1, 2])
@pytest.mark.parametrize("draw", [max_pool, avg_pool, adaptive_avg_pool, resize, pad])
def test_any_layout(draw, dims, device):
    rng = random.Random(f"{draw.__name__}{dims}")
    for _ in range(120):
        x = draw_image(rng, dims, device)
        name, options = draw(rng, x, dims)
        try:
            check_window(getattr(functional, name), x, options)
        except AssertionError as error:
            case = f"{name} {options} of {x.dtype} {x.shape} by {x.stride()}"
            raise AssertionError(case) from error


LARGE = {
    "max": lambda x: functional.max_pool2d(x, 3, 2, 1),
    "average": lambda x: functional.avg_pool2d(x, (3, 4), 2, (1, 0)),
    "adaptive": lambda x: functional.adaptive_avg_pool2d(x, (3, 2)),
    "nearest": lambda x: functional.interpolate(x, scale_factor=2),
    "bilinear": lambda x: functional.interpolate(x, scale_factor=2, mode="bilinear"),
    "reflect": lambda x: functional.pad(x, (3, 5, 2, 1), "reflect"),
    "replicate": lambda x: functional.pad(x, (3, 5, 2, 1), "replicate"),
}


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "sizes", [(2, 24, 150, 131), (3, 3, 9, 9001), (3, 520, 9, 20), (2, 576, 9, 600)]
)
@pytest.mark.parametrize("name", LARGE)
def test_images_of_many_blocks(name, sizes, layout, device):
    """Whole numbers keep sums exact, so that a misplaced pixel cannot hide."""
    x = torch.randint(-8, 8, sizes).float().contiguous(memory_format=layout)
    grad = torch.randint_like(LARGE[name](x), -8, 8)

    def both(x, grad):
        y = LARGE[name](x.requires_grad_())
        return y, *torch.autograd.grad(y, x, grad)

    def ours(x, grad):
        if name != "max" or not x.is_cpu:
            return both(x, grad)
        # enable() leaves this gradient to PyTorch, so call gemops's by name.
        y, indices = functional.max_pool2d(x, 3, 2, 1, return_indices=True)
        return y, ga.max_pool2d_with_indices_backward(grad, x, 3, 2, 1, indices=indices)

    right = both(x, grad)
    with on_gemops():
        first, second = (ours(x.detach().to(device), grad.to(device)) for _ in range(2))
    torch.testing.assert_close(first, right, check_device=False)
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_max_pooling_keeps_the_first_tie_and_the_last_nan(dtype, layout, device):
    special = torch.tensor([0.0, -0.0, -torch.inf, -torch.inf, -1, torch.nan])
    draws = torch.tensor([3, 3, 20, 20, 3, 1.0]).multinomial(4 * 16 * 81, True)
    x = special[draws].view(4, 16, 9, 9).to(dtype)
    values, indices = functional.max_pool2d(x, 3, 2, 1, return_indices=True)
    x = x.to(device, memory_format=layout)
    with on_gemops("aten::max_pool2d", "aten::max_pool2d_with_indices"):
        alone = functional.max_pool2d(x, 3, 2, 1)
        ours, places = functional.max_pool2d(x, 3, 2, 1, return_indices=True)
    assert torch.equal(places.cpu(), indices)
    for each in (alone.cpu(), ours.cpu()):
        torch.testing.assert_close(each, values, rtol=0, atol=0, equal_nan=True)
        assert (each.signbit() == values.signbit())[values == 0].all()


@pytest.mark.parametrize("scope", [torch.no_grad, torch.inference_mode])
def test_max_pooling_without_gradients_writes_no_indices(scope, device):
    x = torch.randn(2, 3, 8, 8, device=device, requires_grad=True)
    with scope(), on_gemops():
        functional.max_pool2d(x, 2)
    assert set(gemops.stats()) == {"aten::max_pool2d"}


def test_max_pooling_keeps_its_derivatives(device):
    x = torch.randn(2, 3, 8, 8, device=device)

    def pool(x):
        return functional.max_pool2d(x, 2)

    def derivatives():
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(pool(forward_ad.make_dual(x, x))).tangent
        return (
            tangent,
            torch.func.grad(lambda x: pool(x).sum())(x),
            torch.func.vmap(pool)(x),
            torch.autograd.functional.vjp(pool, x, pool(x)),
        )

    right = derivatives()
    with gemops.use():
        torch.testing.assert_close(derivatives(), right, rtol=0, atol=0)
    torch.testing.assert_close(derivatives(), right, rtol=0, atol=0)


def test_a_dispatch_mode_sees_the_same_ops(device):
    class Seen(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **(kwargs or {}))

    seen = []
    x = torch.randn(2, 3, 8, 8, device=device)
    with gemops.use(), Seen():
        functional.max_pool2d(x, 2)
    assert seen == [torch.ops.aten.max_pool2d_with_indices.default]


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_nearest_reads_eagers_pixels_and_returns_their_gradients(mode, dtype, device):
    of_signals = {op for op in WINDOWS if "nearest" in op and "1d" in op}
    sizes = [{"size": size} for size in range(1, 90)]
    scales = [{"scale_factor": factor} for factor in (1.05, 1.3, 2.1, 0.7, 3.3)]
    for length in (2, 4, 6, 14, 22, 26, 39):
        x = torch.arange(length, dtype=dtype, device=device).view(1, 1, -1)
        for options in sizes + scales:
            right = functional.interpolate(x, mode=mode, **options)
            gemops.reset_stats()
            with gemops.use(of_signals):
                y = functional.interpolate(x.requires_grad_(), mode=mode, **options)
                (counts,) = torch.autograd.grad(y.sum(), x)
            assert torch.equal(y, right), (length, options)
            if not gemops.fallback_reasons():
                reads = y.flatten().long().bincount(minlength=length)
                assert torch.equal(counts.flatten().long(), reads), (length, options)


def test_resizing_to_the_same_size_keeps_infinities(device):
    x = torch.tensor([[[[1, torch.inf], [3, 4]]]], device=device)
    with on_gemops():
        assert torch.equal(functional.interpolate(x, (2, 2), mode="bilinear"), x)


def test_a_long_linear_upsampling_keeps_float64_positions(device):
    """PyTorch's CPU gradient is off by 2e-3 here, so whole numbers give the weights."""
    inputs, outputs = 48001, 24000
    grad = torch.randn(outputs, dtype=torch.float64)
    scaled = torch.arange(outputs) * (inputs - 1)
    pixel, weight = scaled // (outputs - 1), scaled % (outputs - 1)
    share = grad * weight / (outputs - 1)
    expected = grad.new_zeros(inputs + 1).index_add_(0, pixel, grad - share)
    expected.index_add_(0, pixel + 1, share)
    grad = grad.to(device)[None, None]
    with on_gemops("aten::upsample_linear1d_backward"):
        actual = torch.ops.aten.upsample_linear1d_backward(
            grad, [outputs], [1, 1, inputs], True
        )
    torch.testing.assert_close(actual.cpu().flatten(), expected[:-1], rtol=0, atol=1e-9)


def ops_left_to_pytorch(function, x):
    """Returns the ops left to PyTorch in a step of training, which must be eager's."""

    def gradient():
        y = function(x.requires_grad_())
        return torch.autograd.grad(y, x, y.detach().round())

    right = gradient()
    gemops.reset_stats()
    with gemops.use(WINDOWS):
        torch.testing.assert_close(gradient(), right)
    return set(gemops.fallback_reasons())


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("width", "left"), [(31, set()), (32, {MAX_GRADIENT})])
def test_the_cpu_leaves_a_large_max_poolings_gradient_to_pytorch(width, left, layout):
    x = torch.randn(2, 8, 32, width).contiguous(memory_format=layout)
    assert ops_left_to_pytorch(LARGE["max"], x) == left


def test_a_dilated_window_in_the_padding_has_no_gradient():
    """Its index is past its plane, and PyTorch's kernel would write there."""
    x = torch.randn(1, 4096, 2, 2, requires_grad=True)
    with on_gemops(MAX_GRADIENT):
        y = functional.max_pool2d(x, 2, stride=1, padding=1, dilation=3)
        y.backward(torch.ones_like(y))
    assert not x.grad.any()


@pytest.mark.parametrize(
    ("sizes", "dtype", "is_left"),
    [
        ((1, 7, 96), torch.float32, True),
        ((1, 8, 96), torch.float32, False),
        ((1, 7, 95), torch.float32, False),
        ((1, 7, 96), torch.float64, False),
        ((1, 7, 4, 96), torch.float32, False),
    ],
)
def test_the_cpu_leaves_the_gradient_of_a_few_long_signals_to_pytorch(
    sizes, dtype, is_left
):
    def double(x):
        mode = "linear" if x.dim() == 3 else "bilinear"
        return functional.interpolate(x, scale_factor=2, mode=mode)

    left = ops_left_to_pytorch(double, torch.randint(-8, 8, sizes).to(dtype))
    assert any("backward" in op for op in left) == is_left
