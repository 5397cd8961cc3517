"""gemops.quantize, and the layers that it makes."""

import copy
import io

import pytest
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

import gemops
from generating import check_against_transformers, prompts, tiny_model

FORMATS = ["int8", "float8", "int4"]
_BITS = {"int8": 8, "float8": 8, "int4": 4}


def one_layer(device, width=256, dtype=torch.float32):
    return nn.Sequential(nn.Linear(width, 24, device=device, dtype=dtype))


@pytest.mark.parametrize("weights", FORMATS)
@pytest.mark.parametrize("group_size", [32, 128, "row"])
def test_weights_round_to_the_nearest_code(device, weights, group_size):
    model = one_layer(device)
    original = model[0].weight.data
    # Only scales of their own keep the small groups and the small row.
    original[:, 128:] *= 100
    original[3] /= 1000
    original[4] = 0
    (layer,) = gemops.quantize(model, weights, group_size=group_size)

    groups = 1 if group_size == "row" else 256 // group_size
    assert layer.scales.shape == (24, groups)
    assert layer.codes.nbytes * 8 == 24 * 256 * _BITS[weights]
    exact = original.view(24, groups, -1)
    largest = exact.abs().amax(-1, keepdim=True)
    allowed = {
        "int8": largest / 127 / 2,
        "float8": (exact.abs() / 16).maximum(largest / 448 / 1024),
        # The side that has 7 codes ends one step short of the largest weight.
        "int4": (largest / 8 / 2).maximum(exact.abs() - largest * 7 / 8),
    }[weights]
    assert ((layer.weight.view_as(exact) - exact).abs() <= allowed * 1.001).all()


def test_int4_has_the_even_column_in_the_low_bits(device):
    model = one_layer(device, 32)
    model[0].weight.data[:] = torch.arange(32) % 16 - 8
    (layer,) = gemops.quantize(model, "int4")
    assert layer.codes[0, :3].tolist() == [0x10, 0x32, 0x54]
    assert layer.scales.unique().tolist() == [1]


@pytest.mark.parametrize("weights", FORMATS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_layer_multiplies_by_its_weight_eagerly_and_compiled(device, weights, dtype):
    model = one_layer(device, dtype=dtype)
    bias = model[0].bias
    (layer,) = gemops.quantize(model, weights)
    x = torch.randn(2, 1, 256, device=device, dtype=dtype)
    assert layer.bias is bias
    assert layer.scales.dtype == dtype
    torch.compiler.reset()
    with torch.no_grad():
        assert torch.equal(layer(x), nn.functional.linear(x, layer.weight, bias))
        exact = nn.functional.linear(x.double(), layer.weight.double(), bias.double())
        compiled = torch.compile(layer, backend="gemops", fullgraph=True)(x)
    torch.testing.assert_close(compiled, exact.to(dtype))


def test_conv1d_is_transposed(device):
    model = nn.Sequential(Conv1D(24, 64)).to(device)
    x = torch.randn(3, 64, device=device)
    expected = model(x)
    torch.testing.assert_close(gemops.quantize(model)(x), expected, rtol=0, atol=0.01)
    assert model[0].codes.shape == (24, 64)
    assert model[0].codes.is_contiguous()


@pytest.mark.parametrize(("width", "groups"), [(256, 2), (192, 3), (96, 3), (50, 1)])
def test_a_group_shrinks_to_divide_the_width(width, groups):
    (layer,) = gemops.quantize(one_layer("cpu", width), "int4", group_size=128)
    assert layer.scales.shape == (24, groups)


@pytest.mark.parametrize("weights", FORMATS)
def test_conversions_leave_the_codes(device, weights):
    model = gemops.quantize(one_layer("cpu"), weights)
    codes = model[0].codes.clone()
    (layer,) = copy.deepcopy(model).to(device, torch.bfloat16).half().float()
    assert (layer.codes.dtype, layer.codes.device.type) == (codes.dtype, device)
    assert torch.equal(layer.codes.cpu().float(), codes.float())
    assert model.half()[0].scales.dtype == torch.float16


@pytest.mark.parametrize("weights", FORMATS)
def test_a_state_dict_loads_into_the_same_format_only(device, weights):
    saved, file = gemops.quantize(one_layer(device), weights), io.BytesIO()
    torch.save(saved.state_dict(), file)
    state = torch.load(io.BytesIO(file.getvalue()))
    assert set(state) == {"0.bias", "0.codes", "0.scales"}
    loaded = gemops.quantize(one_layer(device), weights)
    loaded.load_state_dict(state)
    assert torch.equal(loaded[0].weight, saved[0].weight)
    other = gemops.quantize(one_layer(device), FORMATS[FORMATS.index(weights) - 1])
    with pytest.raises(RuntimeError, match=r"0\.codes are torch\."):
        other.load_state_dict(state)


def test_a_tied_head_gets_codes_and_the_embedding_stays(device, tmp_path):
    model = tiny_model("llama", device, tie_word_embeddings=True)
    embedding = model.model.embed_tokens.weight.clone()
    gemops.quantize(model, "int4")
    model.tie_weights()
    model.save_pretrained(tmp_path)
    assert model.lm_head.codes.shape == (96, 32)
    assert "lm_head.weight" not in model.state_dict()
    assert torch.equal(model.model.embed_tokens.weight, embedding)


def test_excluded_layers_stay_and_can_take_another_format():
    model = tiny_model("llama", "cpu")
    gemops.quantize(model, "int4", exclude=["lm_head", "*.self_attn"])
    block = model.model.layers[1]
    assert type(model.lm_head) is type(block.self_attn.q_proj) is nn.Linear
    gemops.quantize(model, "int8")
    assert block.mlp.up_proj.codes.dtype == torch.uint8
    assert block.self_attn.q_proj.codes.dtype == torch.int8


def test_shared_layers_stay_shared_and_subclasses_stay():
    shared, attention = nn.Linear(32, 32), nn.MultiheadAttention(32, 2)
    projection = attention.out_proj
    model = gemops.quantize(nn.ModuleList([shared, shared, attention]))
    assert model[0] is model[1] is not shared
    assert attention.out_proj is projection


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "int3"}, "weights must be one of"),
        ({"group_size": 48}, "group_size must be"),
        ({"exclude": "head"}, "no module is called so"),
        ({"exclude": "*"}, "no nn.Linear or Conv1D"),
        ({"weights": "int4", "exclude": "2"}, "weight of 1 has an odd number"),
        ({}, "weight of 2 has an infinity or a NaN"),
        ({"exclude": "2"}, "weight of 3 is on the meta device"),
    ],
)
def test_errors_leave_the_model_unchanged(arguments, message):
    layers = [nn.Linear(32, 33), nn.Linear(33, 8), nn.Linear(8, 8)]
    layers.append(nn.Linear(8, 8, device="meta"))
    layers[2].weight.data[1, 1] = torch.nan
    model = nn.Sequential(*layers)
    with pytest.raises(ValueError, match=message):
        gemops.quantize(model, **arguments)
    assert list(model) == layers


@pytest.mark.parametrize(
    ("kind", "weights"), [*(("llama", each) for each in FORMATS), ("gpt2", "int4")]
)
def test_generation_equals_transformers(device, kind, weights):
    model = gemops.quantize(tiny_model(kind, device), weights)
    check_against_transformers(model, **prompts(device, 7, 4))


def test_a_layer_with_hooks_is_refused():
    model = torch.nn.Sequential(torch.nn.Linear(32, 4), torch.nn.Linear(4, 4))
    model[1].register_forward_hook(lambda *_: None)
    with pytest.raises(ValueError, match=r"hooks.*exclude='1'"):
        gemops.quantize(model)
    assert type(model[0]) is torch.nn.Linear
