"""Pretrained models, and batches for them whose sizes change."""

import huggingface_hub
import pytest
import tokenizers
import torch
import transformers
from huggingface_hub.utils import httpx

DECODER = "distilbert/distilgpt2"
ENCODER = "google-bert/bert-base-uncased"
RESNET = "microsoft/resnet-50"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"

_KINDS = {
    DECODER: transformers.AutoModelForCausalLM,
    ENCODER: transformers.AutoModelForMaskedLM,
    RESNET: transformers.AutoModelForImageClassification,
}
_TEXT = "A row is read once, kept on the chip, reduced, and then written back. " * 4


def require(model):
    """Skips the test if the model is not cached and the hub cannot be reached."""
    try:
        huggingface_hub.hf_hub_download(model, "config.json")
    except (huggingface_hub.errors.LocalEntryNotFoundError, httpx.TransportError):
        pytest.skip(f"{model} is not cached, and the model hub cannot be reached")
    return model


def save_tiny_llama(folder):
    """Saves a random model and a tokenizer of bytes, to stand in for CHAT."""
    level = tokenizers.pre_tokenizers.ByteLevel
    words = ["<pad>", *sorted(level.alphabet())]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({word: i for i, word in enumerate(words)}, merges=[])
    )
    tokenizer.pre_tokenizer = level()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>"
    ).save_pretrained(folder)
    config = transformers.LlamaConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.2,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def load(name, device):
    model = _KINDS[name].from_pretrained(require(name)).to(device)
    # Weights that are mapped from a file may be misaligned, and so fall back.
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.data = tensor.data.clone()
    return model


def batch_for(name, step, device):
    count = 2 + step % 3
    if name == RESNET:
        blobs = torch.rand(count, 3, 9, 9, device=device) * 4 - 2
        side = 64 + 32 * (step % 2)
        return {
            "pixel_values": torch.nn.functional.interpolate(
                blobs, side, mode="bilinear"
            ),
            "labels": torch.arange(count, device=device) * 125,
        }
    ids = torch.tensor(
        transformers.AutoTokenizer.from_pretrained(name)(_TEXT).input_ids
    )
    starts = torch.randint(20, (count, 1))
    ids = ids[starts + torch.arange(9 + 5 * (step % 4))].to(device)
    mask = torch.ones_like(ids)
    mask[0, -2:] = 0
    return {"input_ids": ids, "attention_mask": mask, "labels": ids}


def fine_tune(name, device, wrap, steps, seed=0):
    """Returns the losses. Dropout is on, and ResNet keeps its statistics."""
    model = load(name, device).train(name != RESNET)
    # Its gradients are so large that longer steps part eager's own curves.
    rate = 1e-6 if name == RESNET else 1e-4
    run, optimizer = wrap(model), torch.optim.SGD(model.parameters(), lr=rate)
    losses = []
    for step in range(steps):
        torch.manual_seed(1000 * seed + step)
        loss = run(**batch_for(name, step, device)).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses
