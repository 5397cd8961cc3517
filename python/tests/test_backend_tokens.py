"""The back end on a whole step of generation, and on the small ops in it."""

import copy

import pytest
import torch
import transformers
from torch.nn import functional

from compiling import assert_same, calls_of, compiled, explained, heads

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
attend = functional.scaled_dot_product_attention


def test_a_constant_that_has_no_value_raises_eagers_error():
    function = compiled(lambda q: attend(q, q, q) + torch.arange(16) ** -1)
    with pytest.raises(RuntimeError, match=r"^Integers to negative integer powers"):
        function(heads("cpu", 1, 1, 1, 16))


def test_a_changing_batch_fuses_while_it_is_small(device, capfd):
    def function(x, w, kv):
        q = (x.sin() @ w).view(-1, 2, 1, 16)
        return attend(q, kv, kv).flatten(1).cos() @ w

    fused = compiled(function, options={"explain": True})
    w = torch.randn(32, 32, device=device) / 4
    for batch, compiles in ((2, True), (16, False), (17, True), (40, False)):
        x, kv = heads(device, batch, 32), heads(device, batch, 2, 8, 16)
        for each in (x, kv):
            torch._dynamo.mark_dynamic(each, 0)
        torch.testing.assert_close(fused(x, w, kv), function(x, w, kv))
        text = capfd.readouterr().err
        assert ("a graph has" in text) == compiles
        assert ("aten.mm" in text) == (batch == 17)


def test_equal_values_are_computed_once_but_returned_apart(device, capfd):
    def function(q, x):
        sums = [attend(q * x.cumsum(0), q, q) for _ in range(3)]
        return sum(sums), x.cummax(0)[0], x.cumprod(0), x.cumprod(0)

    inputs = heads(device, 1, 2, 1, 16), heads(device, 16)
    assert "1 of aten.cumsum" in explained(function, inputs, capfd)
    results = compiled(function)(*inputs)
    torch.testing.assert_close(results, function(*inputs))
    assert results[2].data_ptr() != results[3].data_ptr()


def test_constants_are_folded_unless_the_program_can_write_to_them(device, capfd):
    def function(q, kv, at):
        ranges = [torch.arange(n, device=device) for n in (8, 5, 6)]
        mask = ((ranges[0] * 2 - 3)[None] < at) & at.new_ones((), dtype=torch.bool)
        ranges[1].index_add_(0, at - 4, at)
        return attend(q, kv, kv, mask), ranges[1] + 1, ranges[2]

    at = torch.tensor([6], device=device)
    inputs = heads(device, 1, 2, 1, 16), heads(device, 1, 2, 8, 16), at
    text = explained(function, inputs, capfd)
    assert text.count("1 of aten.arange" if device == "cpu" else "whole: arange") == 1
    assert "new_ones" not in text
    fused = compiled(function)
    for _ in range(2):
        results = fused(*inputs)
        torch.testing.assert_close(results, function(*inputs))
        results[2].zero_()


def test_counters_advance_in_one_call(device):
    def function(q, a, b, c, read, copied, other):
        result = attend(q * a, q, q)
        other.copy_(copied)
        for counter in (a, b, c, read, copied):
            counter += 2
        return result * read

    counters = [torch.tensor([i], device=device) for i in range(6)]
    inputs = [heads(device, 1, 2, 1, 16), *counters]
    ours, theirs = copy.deepcopy(inputs), copy.deepcopy(inputs)
    fused = compiled(function, options={"replay": False})
    torch.testing.assert_close(fused(*ours), function(*theirs))
    assert_same(ours, theirs)
    assert calls_of(fused, *ours).count("aten::_foreach_add_") == 1


def test_an_outer_product_is_a_step_with_eagers_bits(device, capfd):
    def function(q, a, b):
        return attend(q, q, q), torch.bmm(a.mT, b) * 2

    inputs = heads(device, 1, 2, 1, 16), heads(device, 3, 1, 8), heads(device, 3, 1, 5)
    assert "bmm" not in explained(function, inputs, capfd)
    assert_same(compiled(function)(*inputs)[1], function(*inputs)[1])


SMALL = {
    "vocab_size": 128,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


def small_decoder(kind, layers, **options):
    sizes = {**SMALL, "head_dim": 16, "num_hidden_layers": layers, **options}
    if kind == "gpt2":
        sizes = {"vocab_size": 128, "n_embd": 64, "n_head": 4, "n_layer": layers}
    config = transformers.AutoConfig.for_model(kind, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(
    ("kind", "batch"),
    [("llama", 1), ("qwen3", 16), ("gemma2", 1), ("gpt2", 2)],
)
@torch.no_grad()
def test_a_decoders_layer_is_one_function_and_one_attention(kind, batch, device):
    def calls_in_a_step(layers):
        torch.compiler.reset()
        model = small_decoder(kind, layers).to(device)
        ids = torch.randint(128, (batch, 24), device=device)
        ours, theirs = (transformers.StaticCache(model.config, 32) for _ in range(2))
        for cache in (ours, theirs):
            model(ids[:, :20], past_key_values=cache)
        fused = compiled(model, options={"replay": False})
        for token in ids[:, 20:23].T.contiguous()[..., None]:
            torch.testing.assert_close(
                fused(token, past_key_values=ours).logits,
                model(token, past_key_values=theirs).logits,
            )
        calls = calls_of(fused, token, past_key_values=ours)
        return [each for each in calls if each.startswith("gemops::")]

    few, more = calls_in_a_step(2), calls_in_a_step(4)
    for name in few:
        more.remove(name)
    assert sorted(more) == ["gemops::append_and_attend"] * 2 + ["gemops::fused"] * 2


@torch.no_grad()
def test_a_sliding_window_that_fills_up(device):
    model = small_decoder("gemma3_text", 1, sliding_window=8).to(device)
    ids = torch.randint(128, (2, 11), device=device)
    ours, theirs = (transformers.StaticCache(model.config, 32) for _ in range(2))
    for cache in (ours, theirs):
        model(ids[:, :7], past_key_values=cache)
    fused = compiled(model)
    for token in ids[:, 7:].T.contiguous()[..., None]:
        torch.testing.assert_close(
            fused(token, past_key_values=ours).logits,
            model(token, past_key_values=theirs).logits,
        )


def test_a_deep_residual_stream_is_not_cut(device, capfd):
    """Each layer adds two steps to the stream, whose chain would pass the limit."""

    def function(x, kv, w):
        for _ in range(35):
            x = attend((x @ w).view(1, 1, 1, 16), kv, kv).view(1, 16) + x * 0.5
        return x

    inputs = heads(device, 1, 16), heads(device, 1, 1, 4, 16), heads(device, 16, 16)
    # The first product has no neighbour, and the last steps no product.
    text = explained(function, inputs, capfd)
    assert " in 35 fused functions" in text
    assert "unfused: 1 of aten.mm" in text
