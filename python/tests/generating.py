"""Tiny language models with random weights, and generation on both loops."""

import dataclasses
import logging

import torch
import transformers

import gemops
from gemops._torch.generation import decoder, dispatch

VOCABULARY = 96
PAD, EOS = 0, 2

_ATTENTION = {"intermediate_size": 128, "num_key_value_heads": 2, "head_dim": 16}
_ALTERNATING = {
    **_ATTENTION,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention"],
}
KINDS = {
    "llama": _ATTENTION,
    "qwen2": _ATTENTION,
    "qwen3": _ATTENTION,
    "mistral": {**_ATTENTION, "sliding_window": 8},
    "gemma2": _ALTERNATING,
    "gemma3_text": _ALTERNATING,
    "gpt2": {},
}


def tiny_model(kind, device, **settings):
    config = transformers.AutoConfig.for_model(
        kind,
        **{
            "hidden_size": 64,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "vocab_size": VOCABULARY,
            "pad_token_id": PAD,
            "bos_token_id": 1,
            "eos_token_id": None,
            # With small or tied weights, a random model repeats one token.
            "initializer_range": 0.2,
            "tie_word_embeddings": False,
            **KINDS.get(kind, {}),
            **settings,
        },
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config).to(device).eval()


def prompts(device, *lengths):
    """generate()'s arguments for random prompts, which are padded on the left."""
    mask = torch.arange(max(lengths), 0, -1) <= torch.tensor(lengths)[:, None]
    ids = torch.randint(EOS + 1, VOCABULARY, mask.shape).where(mask, PAD)
    return {"input_ids": ids.to(device), "attention_mask": mask.long().to(device)}


class _Lines(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        self.lines.append(record.getMessage())


def generate_and_log(model, **arguments):
    """Returns the result of gemops.generate, and the warnings that it logged."""
    logger, handler = logging.getLogger("gemops"), _Lines()
    logger.addHandler(handler)
    try:
        result = model.generate(**arguments, custom_generate=gemops.generate)
    finally:
        logger.removeHandler(handler)
    return result, handler.lines


def generate(model, **arguments):
    """Fails if the call runs on transformers' loop, or without a CUDA graph."""
    dispatch._logged.pop(model, None)  # Or a shared model would log a reason only once.
    result, lines = generate_and_log(model, **arguments)
    assert lines == []
    return result


def check_against_transformers(model, **arguments):
    """Compares the tokens, the scores, the logits, and the generator's next draw."""
    arguments = {
        "max_new_tokens": 12,
        "return_dict_in_generate": True,
        "output_scores": True,
        "output_logits": True,
    } | arguments
    torch.manual_seed(1)
    expected = model.generate(**arguments)
    expected_draw = torch.rand(4, device=model.device)
    torch.manual_seed(1)
    actual = generate(model, **arguments)
    assert torch.equal(torch.rand(4, device=model.device), expected_draw)
    if not arguments["return_dict_in_generate"]:
        assert torch.equal(actual, expected)
        return actual
    assert torch.equal(actual.sequences, expected.sequences)
    for name in ("scores", "logits"):
        ours, theirs = getattr(actual, name), getattr(expected, name)
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    return actual.sequences


def check_alone_and_in_a_batch(model, prompt, monkeypatch):
    """A prompt's logits have the same bits beside seven others, given its cache.

    PyTorch's sums over the prompts depend on the batch, so here each runs alone.
    """
    run_prompt = decoder._run_prompt

    def run_each_alone(request):
        logits, caches = zip(
            *(run_prompt(_row_of(request, i)) for i in range(len(request.input_ids))),
            strict=True,
        )
        for layers in zip(*(each.layers for each in caches), strict=True):
            layers[0].keys = torch.cat([each.keys for each in layers])
            layers[0].values = torch.cat([each.values for each in layers])
        return torch.cat(logits), caches[0]

    def logits_of(ids, row):
        result = generate(
            model,
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            eos_token_id=None,
            max_new_tokens=12,
            return_dict_in_generate=True,
            output_logits=True,
        )
        return torch.stack(result.logits)[:, row]

    monkeypatch.setattr(decoder, "_run_prompt", run_each_alone)
    batch = torch.randint_like(prompt.repeat(8, 1), model.config.vocab_size)
    batch[5] = prompt
    assert torch.equal(logits_of(batch, 5), logits_of(prompt, 0))


def _row_of(request, row):
    inputs = {
        name: value[row, None] if isinstance(value, torch.Tensor) else value
        for name, value in request.model_kwargs.items()
    }
    ids = request.input_ids[row, None]
    return dataclasses.replace(request, input_ids=ids, model_kwargs=inputs)
