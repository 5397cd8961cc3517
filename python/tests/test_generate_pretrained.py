"""gemops.generate on pretrained models."""

import copy
import re
from pathlib import Path

import pytest
import torch
import transformers

from generating import check_alone_and_in_a_batch, generate
from pretrained import DECODER, require
from support import finish, start_python

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
_PROMPT = "The lighthouse keeper climbed the stairs, and from the top he saw"
_STEPS = 200
_WITH_LOGITS = {"return_dict_in_generate": True, "output_logits": True}


def load(name, device, dtype):
    """Returns the model, and the arguments of a greedy generation that never stops."""
    kind = transformers.AutoModelForCausalLM
    model = kind.from_pretrained(require(name), dtype=dtype).to(device)
    prompt = transformers.AutoTokenizer.from_pretrained(name)(
        _PROMPT, return_tensors="pt"
    )
    return model, {**prompt.to(device), "do_sample": False, "eos_token_id": None}


@pytest.mark.parametrize(
    ("name", "steps"),
    [(DECODER, 20), *(pytest.param(x, _STEPS, marks=pytest.mark.slow) for x in MODELS)],
)
def test_greedy_text_is_eagers_in_float32(device, name, steps):
    model, arguments = load(name, device, torch.float32)
    actual = generate(model, **arguments, max_new_tokens=steps)
    assert actual.shape[1] == arguments["input_ids"].shape[1] + steps
    assert torch.equal(actual, model.generate(**arguments, max_new_tokens=steps))


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_logits_are_as_close_to_float64_as_eagers(device, name, dtype):
    model, arguments = load(name, device, dtype)
    # In bfloat16, a few steps shift all of GPT-2's logits by tens. One prompt's mean
    # error then differs by a third even between two of PyTorch's attention kernels.
    (prompt,) = arguments["input_ids"]
    prompts = torch.stack([prompt.roll(shift) for shift in range(len(prompt))])
    arguments |= {"input_ids": prompts, "attention_mask": torch.ones_like(prompts)}
    arguments |= {"max_new_tokens": _STEPS, **_WITH_LOGITS}
    ours = generate(model, **arguments)
    tokens = ours.sequences
    eager = model.generate(
        **arguments,
        prefix_allowed_tokens_fn=lambda row, ids: [int(tokens[row, len(ids)])],
    )
    assert torch.equal(eager.sequences, tokens)
    wide, sizes = copy.deepcopy(model).double(), ([], [])
    for row, text in enumerate(tokens):
        with torch.no_grad():
            exact = wide(text[None, :-1]).logits[0, -_STEPS:]
        for run, found in zip((ours, eager), sizes, strict=True):
            error = torch.stack([step[row] for step in run.logits]) - exact
            # The second leaves out that shift, which changes no probability.
            found.append(torch.stack((error.square().mean(-1).sqrt(), error.std(-1))))
    for errors, allowed in zip(*(torch.cat(each, 1) for each in sizes), strict=True):
        # Rounding errors are random, so eager's own vary severalfold between steps.
        assert errors.mean() <= 1.1 * allowed.mean()
        assert (errors <= 2 * allowed.max()).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_prompts_logits_do_not_depend_on_its_batch(device, name, dtype, monkeypatch):
    model, arguments = load(name, device, dtype)
    check_alone_and_in_a_batch(model, arguments["input_ids"], monkeypatch)


def test_example(tmp_path):
    example = Path(__file__).parents[2] / "examples/generate_text.py"
    flags = "--model", require(DECODER), "--tokens=8", "--weights=int8"
    stdout, stderr = finish(start_python(example, "Hello", *flags, cwd=tmp_path))
    assert re.fullmatch(r"(?s).+\n\[\d+ tokens a second, \d+% of the limit]\n", stdout)
    assert "transformers' loop" not in stderr
