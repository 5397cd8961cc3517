"""gemops.generate against transformers' own loop, on tiny models."""

import functools
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

import gemops
from gemops._torch.generation import decoder, kv_cache, loop, tracing
from generating import (
    EOS,
    KINDS,
    PAD,
    VOCABULARY,
    check_against_transformers,
    check_alone_and_in_a_batch,
    generate,
    generate_and_log,
    prompts,
    tiny_model,
)

_shared_model = functools.cache(tiny_model)


@pytest.fixture
def model(device):
    """A model that tests must not change, so that it compiles once for all."""
    return _shared_model("llama", device)


@pytest.fixture(autouse=True)
def _queue_ahead(monkeypatch):
    """The CPU queues steps ahead here, to test what a GPU depends on."""
    monkeypatch.setitem(loop._AHEAD, "cpu", loop._AHEAD["cuda"])


@pytest.fixture
def compiled(monkeypatch):
    """Gains an item for each graph that is compiled."""
    graphs, backend = [], tracing.backend

    def counting(*arguments, **options):
        graphs.append(None)
        return backend(*arguments, **options)

    monkeypatch.setattr(tracing, "backend", counting)
    return graphs


class Recorder(transformers.generation.BaseStreamer):
    def __init__(self, interrupt_at=None):
        self.calls, self._interrupt_at = [], interrupt_at

    def put(self, value):
        if len(self.calls) == self._interrupt_at:
            raise KeyboardInterrupt
        self.calls.append(value)

    def end(self):
        self.calls.append(None)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lengths", [(5, 3), (20, 13)], ids=["short", "past_window"])
def test_models_give_transformers_tokens(device, kind, lengths):
    model = _shared_model(kind, device)
    check_against_transformers(model, **prompts(device, *lengths))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_prompts_logits_do_not_depend_on_its_batch(device, kind, monkeypatch):
    model = tiny_model(kind, device).bfloat16()
    check_alone_and_in_a_batch(model, prompts(device, 9)["input_ids"], monkeypatch)


def test_eager_attention(device):
    model = tiny_model("gemma2", device, attn_implementation="eager")
    check_against_transformers(model, **prompts(device, 11, 4))


_SAMPLED = {"do_sample": True, "top_k": 0}
_SETTINGS = {
    "plain_result": {"return_dict_in_generate": False},
    "no_scores": {"output_scores": False},
    "one_token": {"max_new_tokens": 1},
    "static_cache": {"cache_implementation": "static", "disable_compile": True},
    "sampled": _SAMPLED,
    "usual_sampling": {"do_sample": True, "temperature": 0.7, "top_k": 9, "top_p": 0.8},
    "top_k_past_vocabulary": {"do_sample": True, "top_k": 500},
    "top_p": {**_SAMPLED, "top_p": 0.6},
    "min_p": {**_SAMPLED, "min_p": 0.2},
    "typical": {**_SAMPLED, "typical_p": 0.7},
    "cutoffs": {**_SAMPLED, "epsilon_cutoff": 0.01, "eta_cutoff": 0.2},
    "repetition": {"repetition_penalty": 1.7, "max_new_tokens": 30},
    "ngrams": {"no_repeat_ngram_size": 2, "suppress_tokens": list(range(6, 96))},
    "unigrams": {"no_repeat_ngram_size": 1},
    "min_length": {"min_length": 12, "eos_token_id": list(range(1, 90))},
    "min_new_tokens": {"min_new_tokens": 4, "eos_token_id": list(range(1, 90))},
    "begin_suppress": {"begin_suppress_tokens": list(range(90))},
    "forced_eos": {"forced_eos_token_id": EOS},
    "phrases": {
        "sequence_bias": [[[7], 9.0], [[7, 8], 30.0], [[7, 8, 9], 30.0]],
        "bad_words_ids": [[5], [9, 7]],
    },
    "only_a_stop_word": {"bad_words_ids": [[EOS]], "eos_token_id": EOS},
    "cleaned": {"remove_invalid_values": True, "renormalize_logits": True},
}


@pytest.mark.parametrize("name", _SETTINGS)
def test_settings_give_transformers_results(model, device, name):
    check_against_transformers(model, **prompts(device, 7, 4), **_SETTINGS[name])


def test_a_phrase_that_starts_with_the_whole_prompt(model, device):
    arguments = prompts(device, 2, 2)
    phrase = [*arguments["input_ids"][0].tolist(), 7]
    check_against_transformers(model, **arguments, sequence_bias=[[phrase, 30.0]])


@pytest.mark.parametrize("ignored", [3, 9])
def test_a_repetition_penalty_that_ignores_the_first_tokens(model, device, ignored):
    penalty = transformers.RepetitionPenaltyLogitsProcessor(1.7, ignored)
    check_against_transformers(
        model, **prompts(device, 7, 4), logits_processor=[penalty]
    )


def test_a_forced_first_token_and_several_sequences(model, device):
    check_against_transformers(
        model,
        **prompts(device, 1),
        do_sample=True,
        num_return_sequences=2,
        forced_bos_token_id=5,
    )


@pytest.mark.parametrize("samples", [False, True])
def test_rows_stop_apart_and_are_padded(model, device, samples):
    arguments = prompts(device, 7, 4) | {"do_sample": samples, "max_new_tokens": 30}
    free = check_against_transformers(model, **arguments)
    first, second = free[:, 7:].tolist()
    # Each row stops at a token that neither has had, and the first does so earlier.
    early, late = next(
        (i, j)
        for i in range(26)
        for j in range(i + 4, 30)
        if not {first[i], second[j]} & {*first[:i], *second[:j]}
    )
    stops = [first[early], second[late]]
    stopped = check_against_transformers(model, **arguments, eos_token_id=stops)
    padded = first[: early + 1] + [PAD] * (late - early)
    assert stopped[:, 7:].tolist() == [padded, second[: late + 1]]


def test_a_pad_token_outside_the_vocabulary(model, device):
    arguments = prompts(device, 7, 4) | {"max_new_tokens": 8}
    arguments["eos_token_id"] = int(generate(model, **arguments)[0, 8])
    expected = model.generate(**arguments)[:, 7:]
    actual = generate(model, **arguments, pad_token_id=1000)[:, 7:]
    assert actual[0, -1] == 1000
    assert torch.equal(actual % 1000, expected)


def test_a_streamer_gets_transformers_calls(model, device):
    arguments = prompts(device, 7, 4) | {"max_new_tokens": 20}
    arguments["eos_token_id"] = generate(model, **arguments)[:, 12].tolist()
    ours, theirs = Recorder(), Recorder()
    generate(model, **arguments, streamer=ours)
    model.generate(**arguments, streamer=theirs)
    assert len(ours.calls) > 2
    torch.testing.assert_close(ours.calls, theirs.calls)


@pytest.mark.parametrize("eos", [None, EOS])
def test_criteria_on_the_host(model, device, eos):
    def staggered(ids, scores):
        assert len(scores) == ids.shape[1] - 7
        return ids.shape[1] >= torch.tensor([9, 13], device=ids.device)

    sequences = check_against_transformers(
        model,
        **prompts(device, 7, 4),
        do_sample=True,
        eos_token_id=eos,
        stopping_criteria=transformers.StoppingCriteriaList([staggered]),
    )
    assert sequences.shape[1] == 13


def test_a_time_limit(model, device):
    arguments = prompts(device, 7, 4) | {"do_sample": True, "max_time": 1e-9}
    assert check_against_transformers(model, **arguments).shape[1] == 8


@pytest.mark.parametrize("kind", ["llama", "gemma3_text"])
def test_the_returned_cache_continues_a_generation(device, kind):
    model, arguments = _shared_model(kind, device), prompts(device, 7, 7)
    expected = model.generate(**arguments, max_new_tokens=16)
    first = generate(model, **arguments, max_new_tokens=8, return_dict_in_generate=True)
    generate(model, **prompts(device, 9, 9), max_new_tokens=4)
    actual = model.generate(
        first.sequences,
        attention_mask=torch.ones_like(first.sequences),
        past_key_values=first.past_key_values,
        max_new_tokens=8,
    )
    assert torch.equal(actual, expected)


def test_padding_or_none_compiles_nothing(model, device, compiled):
    check_against_transformers(model, **prompts(device, 7, 4))
    compiled.clear()
    check_against_transformers(model, **prompts(device, 7, 7))
    check_against_transformers(model, input_ids=prompts(device, 5, 5)["input_ids"])
    assert not compiled


def test_new_lengths_and_numbers_compile_nothing(model, device, compiled):
    def run(length, count, number):
        check_against_transformers(
            model,
            **prompts(device, length, 1),
            max_new_tokens=count,
            min_new_tokens=count // 2,
            eos_token_id=list(range(1, count)),
            do_sample=True,
            temperature=number,
            top_k=count,
            top_p=number,
            min_p=number / 10,
            repetition_penalty=1 + number,
            no_repeat_ngram_size=3,
        )

    run(5, 6, 0.9)
    compiled.clear()
    run(1, 9, 0.7)
    run(1100, 12, 0.5)
    assert compiled == []


def test_a_full_cache_grows(device, monkeypatch, compiled):
    monkeypatch.setattr(kv_cache, "_SHORTEST", 16)
    monkeypatch.setattr(decoder, "_FIRST_ROOM", 4)
    model = tiny_model("llama", device)
    # The first call ends just as the cache is full.
    for count in (10, 11, 40):
        check_against_transformers(model, **prompts(device, 7, 4), max_new_tokens=count)
    assert len(compiled) == 2  # The model, and the choice.


def test_a_table_of_positions_ends_the_generation(device):
    model = tiny_model("gpt2", device, max_position_embeddings=16)
    with pytest.raises(ValueError, match="17 tokens, but the model has only 16"):
        generate(model, **prompts(device, 17, 4), max_new_tokens=1)
    for length in (16, 9):
        arguments = prompts(device, length, 4)
        actual, lines = generate_and_log(model, **arguments, max_new_tokens=50)
        assert torch.equal(actual, model.generate(**arguments, max_length=17))
        assert ["last position" in each for each in lines] == [True]


def test_rotary_positions_go_past_the_models_length(device):
    model = tiny_model("llama", device, max_position_embeddings=8)
    check_against_transformers(model, **prompts(device, 9, 4))


@pytest.mark.parametrize("at", [1, 2, 3, 7])
def test_an_interrupt_leaves_the_model_usable(model, device, at):
    arguments = prompts(device, 7, 4) | {"max_new_tokens": 12}
    with pytest.raises(KeyboardInterrupt):
        generate(model, **arguments, streamer=Recorder(interrupt_at=at))
    assert torch.is_grad_enabled()
    check_against_transformers(model, **arguments)


def test_nan_is_an_error_and_spoils_no_later_call(device):
    model, arguments = tiny_model("llama", device), prompts(device, 7, 4)
    weight = model.model.layers[0].self_attn.v_proj.weight.data
    saved = weight.clone()
    weight.fill_(torch.nan)
    with pytest.raises(RuntimeError, match="NaN"):
        generate(model, **arguments, max_new_tokens=9, do_sample=True)
    generate(model, **arguments, max_new_tokens=30)
    weight.copy_(saved)
    check_against_transformers(model, **arguments)


def test_changes_to_the_model_are_seen(device):
    model, arguments = tiny_model("llama", device), prompts(device, 7, 4)
    layer = model.model.layers[0].mlp
    results = [check_against_transformers(model, **arguments)]
    for change in (
        lambda: layer.up_proj.weight.data.normal_(),
        lambda: setattr(layer.up_proj.weight, "data", -layer.up_proj.weight.data),
        lambda: setattr(layer, "up_proj", torch.nn.Linear(64, 128, device=device)),
        lambda: layer.register_forward_hook(lambda _, __, output: -output),
    ):
        change()
        results.append(check_against_transformers(model, **arguments))
        assert not torch.equal(results[-1], results[-2])
    check_against_transformers(model.double(), **arguments)
    check_against_transformers(model.cpu(), **prompts("cpu", 7, 4))


def test_misaligned_weights_are_copied_once():
    model = tiny_model("llama", "cpu")
    weight = model.lm_head.weight
    shifted = torch.frombuffer(
        bytearray(1 + weight.nbytes), dtype=weight.dtype, offset=1
    ).view_as(weight)
    shifted.untyped_storage().copy_(weight.untyped_storage())
    weight.data = shifted
    check_against_transformers(model, **prompts("cpu", 7, 4))
    assert model.lm_head.weight is weight
    assert weight.data_ptr() % weight.itemsize == 0


def test_nothing_outlives_the_model(device):
    model = tiny_model("llama", device)
    generate(model, **prompts(device, 7), max_new_tokens=6, do_sample=True)
    replaced = weakref.ref(model.lm_head.weight)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    gc.collect()
    assert replaced() is None
    keys = decoder._kept[model].idle[0].cache.layers[0].keys
    references = [weakref.ref(each) for each in (model, keys, *model.parameters())]
    del model, keys
    gc.collect()
    assert [each() for each in references] == [None] * len(references)


def test_only_a_small_cache_is_kept(model, device, monkeypatch):
    arguments = prompts(device, 7, 4) | {"max_new_tokens": 6}
    generate(model, **arguments)
    (buffers,) = decoder._kept[model].idle
    replayer = buffers.replayer
    generate(model, **prompts(device, 9, 2), max_new_tokens=7)
    assert list(decoder._kept[model].idle) == [buffers]
    assert buffers.replayer is replayer
    monkeypatch.setattr(decoder, "_KEPT_BYTES", 1000)
    generate(model, **arguments)
    assert not decoder._kept[model].idle


def test_inference_mode_comes_and_goes(device):
    with torch.inference_mode():
        model = tiny_model("llama", device)
        check_against_transformers(model, **prompts(device, 7, 4), do_sample=True)
    check_against_transformers(model, **prompts(device, 7, 4), do_sample=True)


def test_threads_share_a_model(model, device):
    calls = [prompts(device, 3 + i, 2) | {"max_new_tokens": 20} for i in range(6)]
    expected = [model.generate(**each) for each in calls]
    with ThreadPoolExecutor(3) as threads:
        actual = list(threads.map(lambda each: generate(model, **each), calls))
    torch.testing.assert_close(actual, expected)


@pytest.mark.cuda
def test_a_token_is_one_graph(monkeypatch):
    model = _shared_model("llama", "cuda")
    arguments = prompts("cuda", 7, 4) | {"max_new_tokens": 10}
    generate(model, **arguments)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(
        torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph))
    )
    generate(model, **arguments)
    assert len(replays) == 9


def check_fallback(model, reason, **arguments):
    arguments["max_new_tokens"] = 6
    actual, lines = generate_and_log(model, **arguments)
    assert torch.equal(actual, model.generate(**arguments))
    assert len(lines) == 1
    assert reason in lines[0]
    assert "\n" not in lines[0]
    assert generate_and_log(model, **arguments)[1] == []


class Reversed(transformers.LogitsProcessor):
    def __call__(self, input_ids, scores):
        return -scores


def test_calls_that_fall_back(device):
    model = tiny_model("llama", device)
    check = functools.partial(check_fallback, model, **prompts(device, 7))
    check("beam search", num_beams=2)
    check("assisted", assistant_model=tiny_model("qwen2", device))
    check("know Reversed", logits_processor=[Reversed()])
    check("no cache", use_cache=False)
    check("inputs_embeds", inputs_embeds=torch.randn(1, 7, 64, device=device))


def test_a_fallback_keeps_the_streamer_and_the_users_cache(device):
    model, streamer = tiny_model("llama", device), Recorder()
    cache = transformers.DynamicCache()
    _, lines = generate_and_log(
        model,
        **prompts(device, 7),
        max_new_tokens=5,
        past_key_values=cache,
        streamer=streamer,
    )
    assert "its own cache" in lines[0]
    assert (cache.get_seq_length(), len(streamer.calls)) == (11, 7)


def test_models_that_fall_back(device):
    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=16, num_layers=1, decoder_start_token_id=0
    )
    translator = transformers.T5ForConditionalGeneration(config).to(device).eval()
    check_fallback(translator, "encoder", **prompts(device, 7))
    hybrid = tiny_model(
        "lfm2", device, num_key_value_heads=2, layer_types=["conv", "full_attention"]
    )
    check_fallback(hybrid, "transformers' loop", **prompts(device, 7))


def test_a_model_that_prepares_its_own_inputs(device):
    model, factor = tiny_model("llama", device), 1
    usual = model.prepare_inputs_for_generation

    def prepare(input_ids, **arguments):
        inputs = usual(input_ids, **arguments)
        return inputs | {"position_ids": inputs["position_ids"] * factor}

    model.prepare_inputs_for_generation = functools.wraps(usual)(prepare)
    check_against_transformers(model, **prompts(device, 7, 4))
    factor = 2
    check_fallback(model, "changes its inputs", **prompts(device, 7, 4))


@pytest.mark.parametrize(
    ("hook", "reason"),
    [
        (lambda _, output: output if output.sum() > 0 else -output, "does not compile"),
        (lambda kept, output: kept.append(output), "keeps tensors"),
        (lambda kept, _: kept.append(1), "changes an object"),
    ],
)
def test_a_model_that_does_not_trace(device, hook, reason):
    model, kept = tiny_model("llama", device), []
    handle = model.model.norm.register_forward_hook(lambda *args: hook(kept, args[2]))
    check_fallback(model, reason, **prompts(device, 7))
    handle.remove()
    check_against_transformers(model, **prompts(device, 7))


@pytest.mark.parametrize("cache", [None, "static"])
def test_a_late_fallback_runs_the_prompt_once(cache):
    model, lengths = tiny_model("llama", "cpu"), []
    model.model.norm.register_forward_hook(lambda *x: lengths.append(x[2].shape[1]))
    arguments = {
        "max_new_tokens": 3,
        "cache_implementation": cache,
        **prompts("cpu", 7),
    }
    actual, _ = generate_and_log(model, **arguments)
    assert lengths == [7, 1, 1]
    assert torch.equal(actual, model.generate(**arguments))


def test_a_static_cache_may_be_asked_for_twice(device):
    model, arguments = tiny_model("llama", device), prompts(device, 7)
    arguments |= {"max_new_tokens": 3, "cache_implementation": "static"}
    assert torch.equal(generate(model, **arguments), generate(model, **arguments))


def test_a_model_that_draws_keeps_its_seeds_tokens(device):
    model, results = tiny_model("llama", device), []
    model.model.norm.register_forward_hook(lambda *x: x[2] + torch.randn_like(x[2]))
    arguments = {"max_new_tokens": 8, "do_sample": True, **prompts(device, 7)}
    for each in (None, gemops.generate):
        torch.manual_seed(3)
        results.append(model.generate(**arguments, custom_generate=each))
    assert torch.equal(*results)


def test_a_window_holds_if_the_empty_cache_has_no_layers(device):
    sizes = {"head_dim": 16, "global_head_dim": 32, "hidden_size_per_layer_input": 8}
    model = tiny_model(
        "gemma4_text",
        device,
        intermediate_size=128,
        num_key_value_heads=2,
        sliding_window=6,
        vocab_size_per_layer_input=96,
        **sizes,
    )
    check_against_transformers(model, **prompts(device, 11))


def test_banned_ngrams_need_no_room_for_a_huge_length(device):
    model = tiny_model("llama", device)
    arguments = prompts(device, 7) | {
        "max_new_tokens": 10**12,
        "no_repeat_ngram_size": 2,
        "eos_token_id": list(range(40, 70)),
    }
    actual, _ = generate_and_log(model, **arguments)
    assert torch.equal(actual, model.generate(**arguments))


def test_a_direct_call_is_refused(model, device):
    with pytest.raises(TypeError, match=r"custom_generate=gemops\.generate"):
        gemops.generate(model, prompts(device, 7)["input_ids"], [], [], None)
