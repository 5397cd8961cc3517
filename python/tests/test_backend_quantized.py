"""The back end on weights that a program unpacks before a skinny product."""

import pytest
import torch
from torch.nn import functional

from compiling import compiled, explained, peak_bytes

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
OUTPUTS, INPUTS, GROUPS = 48, 128, 4


def interleaved(first, second):
    return torch.stack((first, second), -1).flatten(-2)


def by_groups(w, scales):
    grouped = w.view(len(w), scales.shape[1], -1) * scales[..., None]
    return grouped.view(w.shape)


def cast(codes, dtype):
    return codes.to(dtype)


def low_first(codes, dtype):
    return interleaved(codes & 15, codes >> 4).to(dtype) - 8


def high_first(codes, dtype):
    high, low = codes // 16, codes % 16
    both = torch.cat((high[..., None], low[..., None]), 2).view(len(codes), -1)
    return (both.to(torch.int8) - 8).to(dtype)


def by_shifts(codes, dtype):
    return interleaved((codes << 4) >> 4, codes >> 4).to(dtype)


def by_comparing(codes, dtype):
    halves = interleaved(codes & 15, codes >> 4).int()
    return torch.where(halves > 7, halves - 16, halves).to(dtype)


def each_half_alone(codes, dtype):
    return interleaved((codes & 0x0F).to(dtype) - 3, (codes >> 4).to(dtype) - 3)


def grouped(unpack):
    return lambda codes, scales, dtype: by_groups(unpack(codes, dtype), scales)


def stored(dtype, per_byte, device):
    if dtype.is_floating_point:
        return torch.randn(OUTPUTS, INPUTS).to(dtype).to(device)
    sizes = (OUTPUTS, INPUTS // per_byte)
    return torch.randint(256, sizes, dtype=torch.uint8, device=device).view(dtype)


def check(weight_of, codes, scales, dtype, is_fused, capfd):
    """Rows of the identity show each weight's own value, with no sum to blur it."""

    def function(x, codes, scales):
        return functional.linear(x, weight_of(codes, scales, x.dtype))

    identity = torch.eye(INPUTS, dtype=dtype, device=codes.device)
    fused = compiled(function, options={"explain": True})
    found = torch.cat(
        [fused(rows.clone(), codes, scales) for rows in identity.split(16)]
    )
    assert ("1 of quantized_linear" in capfd.readouterr().err) == is_fused
    assert torch.equal(found.T, weight_of(codes, scales, dtype))


def some_scales(device, dtype, groups=GROUPS):
    return torch.randn(OUTPUTS, groups, device=device).to(dtype)


@pytest.mark.parametrize(
    ("unpack", "code_dtype", "per_byte", "dtype"),
    [
        (cast, torch.int8, 1, torch.bfloat16),
        (cast, torch.float8_e4m3fn, 1, torch.float16),
        (cast, torch.float8_e5m2, 1, torch.bfloat16),
        (lambda c, dtype: c.to(dtype) - 128, torch.uint8, 1, torch.float32),
        (lambda c, dtype: (c.short() - 100).to(dtype), torch.uint8, 1, torch.bfloat16),
        (lambda c, dtype: c.view(torch.int8).to(dtype), torch.uint8, 1, torch.float16),
        (low_first, torch.uint8, 2, torch.bfloat16),
        (high_first, torch.uint8, 2, torch.float16),
        (by_shifts, torch.int8, 2, torch.float32),
        (by_comparing, torch.uint8, 2, torch.bfloat16),
        (each_half_alone, torch.uint8, 2, torch.bfloat16),
    ],
)
def test_codes(unpack, code_dtype, per_byte, dtype, device, capfd):
    codes, scales = stored(code_dtype, per_byte, device), some_scales(device, dtype)
    check(grouped(unpack), codes, scales, dtype, True, capfd)


HALF, SINGLE = torch.bfloat16, torch.float32


@pytest.mark.parametrize(
    ("weight_of", "scale_dtype", "groups"),
    [
        (lambda c, s, t: c * s, HALF, 1),
        (lambda c, s, t: s[:, 0].unsqueeze(1) * c.to(t), HALF, 1),
        (lambda c, s, t: c.to(t) * s[0, 0], HALF, 1),
        (lambda c, s, t: c.to(t), HALF, 1),
        (lambda c, s, t: c.to(t) * s.repeat_interleave(32, 1), HALF, 4),
        (lambda c, s, t: c.to(t) * s.repeat_interleave(64, 1).to(t), SINGLE, 2),
        (lambda c, s, t: (c.view(-1, 32) * s.view(-1, 1)).view(c.shape), HALF, 4),
        (lambda c, s, t: by_groups(c.float(), s).to(t), SINGLE, 4),
        (lambda c, s, t: by_groups(c.float(), s.float()).to(t), torch.float16, 4),
        (lambda c, s, t: by_groups(c, s.view(4, -1).T), HALF, 4),
        (lambda c, s, t: (c.view(INPUTS, -1) * s.T).T, HALF, 1),
    ],
)
def test_scales(weight_of, scale_dtype, groups, device, capfd):
    codes, scales = (
        stored(torch.int8, 1, device),
        some_scales(device, scale_dtype, groups),
    )
    check(weight_of, codes, scales, HALF, True, capfd)


@pytest.mark.parametrize(
    ("weight_of", "per_byte"),
    [
        # The subtraction wraps.
        (grouped(lambda c, t: (interleaved(c & 15, c >> 4) - 8).to(t)), 2),
        (grouped(lambda c, t: torch.cat((c & 15, c >> 4), 1).to(t)), 2),
        (grouped(lambda c, t: interleaved(c & 7, c >> 4).to(t)), 2),
        (grouped(lambda c, t: interleaved((c & 15).to(t), (c.flip(0) >> 4).to(t))), 2),
        (grouped(lambda c, t: c.to(t) - 7.5), 1),
        # These round twice.
        (lambda c, s, t: by_groups(c.half(), s.half()).to(t), 1),
        (lambda c, s, t: by_groups(c.to(t), s) * 3, 1),
        # These scales are not for runs of inputs.
        (lambda c, s, t: c.to(t) * s.repeat(1, 32), 1),
        (lambda c, s, t: c.to(t) * s.flatten()[:INPUTS], 1),
    ],
)
def test_what_means_something_else_is_left(weight_of, per_byte, device, capfd):
    codes, scales = stored(torch.uint8, per_byte, device), some_scales(device, HALF)
    check(weight_of, codes, scales, HALF, False, capfd)


def layer(x, codes, scales, bias):
    weight = by_groups(low_first(codes, x.dtype), scales)
    return functional.linear(x.sin(), weight, bias).relu()


def layer_inputs(rows, device, outputs=OUTPUTS):
    codes = torch.randint(256, (outputs, INPUTS // 2), dtype=torch.uint8, device=device)
    x, scales, bias = (
        torch.randn(sizes, device=device) / 8
        for sizes in ((rows, 1, INPUTS), (outputs, GROUPS), (outputs,))
    )
    return x, codes, scales, bias


def test_it_is_a_step_and_the_weight_is_never_stored(device, capfd):
    inputs = layer_inputs(3, device, outputs=4096)
    text = explained(layer, inputs, capfd)
    assert " in 1 fused functions" in text
    assert "unfused:" not in text
    fused = compiled(layer, options={"replay": False})
    torch.testing.assert_close(fused(*inputs), layer(*inputs))
    assert peak_bytes(fused, *inputs, device=device) < inputs[1].numel()


def test_a_vector_may_be_on_the_right(device, capfd):
    def function(x, codes, scales):
        return by_groups(low_first(codes, x.dtype), scales) @ x.flatten()

    inputs = layer_inputs(1, device)[:3]
    assert "1 of quantized_linear" in explained(function, inputs, capfd)
    torch.testing.assert_close(compiled(function)(*inputs), function(*inputs))


def test_more_rows_in_a_later_call_get_their_own_graph(device, capfd):
    fused = compiled(layer, options={"explain": True})
    for rows, kind in ((2, "quantized_linear"), (16, None), (17, "aten.addmm")):
        inputs = layer_inputs(rows, device)
        torch._dynamo.mark_dynamic(inputs[0], 0)
        torch.testing.assert_close(fused(*inputs), layer(*inputs))
        text = capfd.readouterr().err
        assert f"1 of {kind}" in text if kind else "a graph has" not in text
