"""Convolutions, group norms, upsampling and pixels, with the steps around them."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

import gemops
from compiling import (
    assert_same,
    check_against_float64,
    check_bits,
    compiled,
    explained,
    gradients,
    passes,
)
from gemops._torch.backend import layouts

pytestmark = pytest.mark.usefixtures("no_graphs_yet", "rewrites_everywhere")
LAYOUTS = [torch.contiguous_format, torch.channels_last]


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.shrink = nn.Conv2d(3, 12, 3, 1, 1), nn.Conv2d(12, 8, 3, 2, 1)
        self.norm, self.head = nn.GroupNorm(2, 20), nn.Conv2d(20, 5, 1)
        for each in self.norm.parameters():
            nn.init.normal_(each)

    def forward(self, x):
        fine = functional.silu(self.stem(x))
        grown = functional.interpolate(self.shrink(fine), scale_factor=2)
        return self.head(functional.silu(self.norm(torch.cat((fine, grown), 1))))


def residual_net():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.SiLU()),
        *(nn.AvgPool2d(2), nn.Conv2d(8, 8, 3, 1, 1, groups=8), nn.Tanh()),
        *(nn.ConvTranspose2d(8, 4, 2, 2), nn.ZeroPad2d(1), nn.Conv2d(4, 6, 3)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("network", [UNet, residual_net])
def test_a_network_runs_channels_last(network, layout, dynamic, device):
    dtype = torch.float16 if device == "cuda" else torch.float32
    model = network().to(device, dtype, memory_format=layout)
    x = torch.randn(3, 3, 12, 10, device=device).to(dtype, memory_format=layout)
    function = compiled(model, dynamic=dynamic)
    with torch.backends.cudnn.flags(True, deterministic=True):
        check_against_float64(model, x, function)
        runs = [gradients(each, model, x) for each in (function, model)]
    for ours, theirs in zip(*runs, strict=True):
        assert_same(torch.zeros_like(ours), torch.zeros_like(theirs))


def test_each_convolution_gets_a_channels_last_image(device, monkeypatch):
    seen, rewrite = [], layouts.prefer_channels_last

    def watched(graph):
        rewrite(graph)
        seen.extend(
            node.args[0].meta["val"].stride(1)
            for node in graph.nodes
            if "convolution" in str(node.target)
        )

    monkeypatch.setattr(layouts, "prefer_channels_last", watched)
    model, x = UNet().to(device).bfloat16(), torch.randn(2, 3, 6, 14, device=device)
    gradients(compiled(model), model, x.bfloat16())
    assert seen == [1] * 6


def test_what_depends_on_a_layout_sees_eagers(device):
    def function(x, weight):
        y = functional.conv2d(x, weight).relu()
        part = y[:, 1:]
        noise = functional.dropout(y, 0.5)
        return y, part, y.view(2, -1) * 2, noise, y.as_strided((5,), (3,)) + 1

    x = torch.randint(-3, 4, (2, 4, 6, 6), device=device).half()
    weight = torch.randint(-3, 4, (4, 4, 3, 3), device=device).half()
    runs = []
    for each in (compiled(function), function):
        torch.manual_seed(0)
        runs.append(each(x, weight))
    assert_same(*runs)
    y, part, *_ = runs[0]
    assert part.data_ptr() == y[:, 1:].data_ptr()


@pytest.mark.parametrize("is_masked", [False, True])
def test_pooling_has_eagers_indices_and_gradients(is_masked, device):
    def function(x, weight, mask):
        y = functional.conv2d(x, weight)
        peaks = functional.max_pool2d(
            y.masked_fill(mask, -torch.inf) if is_masked else y.relu(),
            2,
            return_indices=True,
        )
        return functional.avg_pool2d(y, 3, 1, 1, divisor_override=1), *peaks

    x = torch.randint(-2, 3, (2, 4, 10, 10), device=device).half().requires_grad_()
    weight = torch.randint(-1, 2, (4, 4, 3, 3), device=device).half()
    mask, runs = torch.arange(8, device=device) > 3, []
    for each in (compiled(function), function):
        sums, peaks, indices = each(x, weight, mask)
        upstream = sums.detach().remainder(3), torch.ones_like(peaks)
        runs.append((peaks, indices, torch.autograd.grad((sums, peaks), x, upstream)))
    assert_same(*runs)


@pytest.mark.parametrize("writes_inside", [False, True])
def test_the_source_of_a_row_major_copy_may_change(writes_inside, device):
    def function(x, weight):
        y = functional.conv2d(x.contiguous(), weight)
        if writes_inside:
            x.zero_()
        return y

    image = torch.randint(-3, 4, (2, 4, 6, 7), device=device).half()
    weight = torch.ones(4, 4, 3, 3, device=device).half().requires_grad_()
    runs = []
    for each in (compiled(function), function):
        x = image.clone(memory_format=torch.channels_last)
        y = each(x, weight)
        x.zero_()
        runs.append(torch.autograd.grad(y.sum(), weight))
    assert_same(*runs)


def test_a_bias_joins_the_activation(device, capfd):
    model = nn.Sequential(nn.Conv2d(8, 8, 1), nn.SiLU()).to(device)
    x = torch.randn(2, 8, 5, 5, device=device).to(memory_format=torch.channels_last)
    with torch.no_grad():
        (only,) = passes(explained(model, [x], capfd))
    assert ": add silu;" in only


class Normed(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.norm = nn.GroupNorm(3, 18, **options)
        for each in self.parameters():
            nn.init.normal_(each)

    def forward(self, x):
        return functional.silu(self.norm(x * 2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("sizes", [(3, 18, 9, 7), (1, 18, 300), (2, 18, 1, 1)], ids=str)
@pytest.mark.parametrize("affine", [False, True])
def test_a_group_norm_is_steps_both_ways(affine, sizes, dtype, device, capfd):
    model = Normed(affine=affine).to(device, dtype)
    x = torch.randn(sizes, device=device).to(dtype)
    check_against_float64(model, x, options={"explain": True})
    assert "group_norm" not in capfd.readouterr().err


@pytest.mark.parametrize(("mean", "spread"), [(3e4, 1), (0, 2.0**70), (1e38, 0)])
def test_a_group_norm_of_large_values(mean, spread, device):
    model = Normed(affine=False).to(device)
    x = torch.randn(2, 18, 40, device=device) * spread + mean
    right = copy.deepcopy(model).double()(x.double())
    torch.testing.assert_close(compiled(model)(x).double(), right, rtol=0, atol=3e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("factor", [2, (1, 2), 4])
def test_nearest_upsampling_scatters_nothing(factor, layout, dtype, device, capfd):
    def function(x):
        return functional.interpolate(x * 2, scale_factor=factor) * 3

    x = torch.randint(-9, 9, (2, 5, 3, 4), device=device).to(
        dtype, memory_format=layout
    )
    runs = []
    for each in (compiled(function, options={"explain": True}), function):
        y = each(x.requires_grad_())
        runs.append((y, torch.autograd.grad(y, x, y.detach().remainder(4))))
    assert_same(*runs)
    assert "index" not in capfd.readouterr().err


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_a_costly_function_of_pixels_is_looked_up(layout, device, capfd):
    def function(pixels, gain):
        x = pixels.flip(2).float() / 255
        return (x.pow(0.45) - x.tanh()) * gain, x

    pixels = torch.randint(256, (2, 3, 20, 30), dtype=torch.uint8, device=device)
    inputs = pixels.to(memory_format=layout), torch.rand(3, 1, 1, device=device)
    check_bits(function, *inputs, options={"explain": True})
    (costly,) = (each for each in passes(capfd.readouterr().err) if "pow" in each)
    assert costly.startswith("map [256]")


def test_a_table_stops_where_the_sizes_change(device):
    def function(pixels, x):
        return torch.func.vjp(lambda x: x[1], x)[1]((pixels / 255).pow(2.2))

    pixels = torch.randint(256, (20, 30), dtype=torch.uint8, device=device)
    check_bits(function, pixels, torch.rand(2, 20, 30, device=device))


@pytest.mark.parametrize("reduce", [torch.mean, torch.amax])
def test_a_reduction_of_three_channels_stays_inside_a_map(reduce, device, capfd):
    def function(x):
        return (x - reduce(x, 1, keepdim=True)).abs()

    x = torch.randint(-99, 99, (2, 3, 8, 16), device=device) * 3.0
    check_bits(function, x, options={"explain": True})
    assert len(passes(capfd.readouterr().err)) == 1


def values_and_gradients(function, x):
    y = function(x.requires_grad_())
    return y, torch.autograd.grad(y, x, y.detach().round().remainder(4))


RESIZINGS = [
    {"scale_factor": 2, "mode": "bilinear"},
    {"scale_factor": 1.7, "mode": "bilinear", "recompute_scale_factor": True},
    {"size": (9, 5), "mode": "bilinear", "align_corners": True},
    {"scale_factor": (3, 1.5)},
    {"size": 11, "mode": "nearest-exact"},
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("options", RESIZINGS, ids=str)
def test_resizing_stays_one_op(options, layout, dynamic, device, capfd):
    resize = nn.Upsample(**options)

    def function(x):
        return resize(x * 2) * 3

    fused = compiled(function, options={"explain": True})
    for height in (6, 7):
        x = torch.randn(2, 5, height, 4, device=device).to(memory_format=layout)
        if dynamic:
            torch._dynamo.mark_dynamic(x, 2)
        ours = values_and_gradients(fused, x)
        with gemops.use():
            assert_same(ours, values_and_gradients(function, x))
    assert "index" not in capfd.readouterr().err


def test_resizing_follows_autocast_and_another_tensors_size(device):
    def function(x, like):
        with torch.autocast(device, torch.bfloat16):
            return functional.interpolate(x, like.shape[-1:], mode="linear")

    x = torch.randn(2, 3, 5, device=device, dtype=torch.bfloat16)
    fused = compiled(function, dynamic=True)
    for length in (8, 13):
        like = torch.empty(2, length)
        ours = fused(x, like)
        assert ours.dtype == function(x, like).dtype
        with gemops.use():
            assert_same(ours, function(x, like))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("window", [2, (1, 2), (4, 1)], ids=str)
@pytest.mark.parametrize("pool", [functional.max_pool2d, functional.avg_pool2d])
def test_small_windows_fuse(pool, window, layout, dtype, device, capfd):
    def function(x):
        return pool((x * 3).relu(), window) + 1

    x = torch.randn(2, 8, 12, 6, device=device).to(dtype, memory_format=layout)
    x[0, 0, 1, 1] = torch.nan
    check_bits(function, x, options={"explain": True})
    assert len(passes(capfd.readouterr().err)) == 1
    x = x.nan_to_num()
    assert_same(*(values_and_gradients(f, x) for f in (compiled(function), function)))


def test_max_pooling_without_gradients_writes_no_indices(device):
    x = torch.randn(2, 8, 12, 6, device=device)
    gemops.reset_stats()
    check_bits(lambda x: functional.max_pool2d(x * 2, 3, 2, 1), x)
    assert {name for name in gemops.stats() if "pool" in name} == {"aten::max_pool2d"}
