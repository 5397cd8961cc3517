"""Pretrained models, unchanged, with the takeover on and off."""

import re

import pytest
import torch
import transformers
from torch.profiler import profile

import gemops
from pretrained import DECODER, RESNET, load, require
from support import on_gemops, total


@pytest.mark.parametrize("beams", [1, 3], ids=["greedy", "beam"])
def test_decoder_gives_the_same_tokens(beams, device, record_property):
    tokenizer = transformers.AutoTokenizer.from_pretrained(require(DECODER))
    model = load(DECODER, device)
    prompt = tokenizer("The history of computing begins", return_tensors="pt")
    options = {"num_beams": beams, "max_new_tokens": 20, "min_new_tokens": 20}

    right = model.generate(**prompt.to(device), **options, use_cache=True)
    with on_gemops("aten::cat"):
        tokens = model.generate(**prompt, **options, use_cache=True)
    assert torch.equal(tokens, right)
    # Each step appends a key and a value to the cache of each layer.
    assert total("handled") >= 20 * 2 * model.config.n_layer
    record_property(f"Calls handled, {beams} beam(s) on {device}", total("handled"))


def is_free(name):
    """Whether an op only makes a view or memory, or here returns its argument."""
    packet = getattr(torch.ops.aten, name.removeprefix("aten::"))
    is_view = any(getattr(packet, each).is_view for each in packet.overloads())
    return is_view or re.search("empty|resize_|view|as_strided|detach|dropout", name)


def test_sampling_leaves_pytorch_only_attention_and_random_numbers(device):
    model = load(DECODER, device)
    prompt = torch.tensor([[464, 2106, 286, 14492]], device=device)

    def sample():
        torch.manual_seed(3)
        options = {"do_sample": True, "top_k": 50, "top_p": 0.9, "temperature": 0.8}
        return model.generate(prompt, max_new_tokens=12, **options)

    right = sample()
    with on_gemops("aten::embedding", "aten::topk", "aten::mm"), profile() as profiler:
        tokens = sample()
    assert torch.equal(tokens, right)
    ours = {name.partition(".")[0] for name in gemops.stats()}
    # An op that calls others does its work through those.
    innermost = {
        event.name
        for event in profiler.events()
        if event.name.startswith("aten::")
        and not any(
            child.name.startswith("aten::") and not is_free(child.name)
            for child in event.cpu_children
        )
    }
    left = {name for name in innermost - ours if not is_free(name)}
    expected = r"attention|exponential_|isin|_assert_async|_local_scalar_dense"
    assert {name for name in left if not re.search(expected, name)} == set()
    assert any("attention" in name for name in left)


def test_resnet_gives_the_same_labels(device, record_property):
    model = load(RESNET, device)
    blobs = torch.rand(4, 3, 7, 7, device=device)
    pixels = (torch.nn.functional.interpolate(blobs, 224, mode="bilinear") * 255).byte()

    @torch.inference_mode()
    def classify():
        logits = model((pixels / 255 - 0.45) / 0.225).logits
        return logits.max(1).indices

    right = classify()
    # The model's global average pool is a mean.
    with on_gemops("aten::div.Tensor", "aten::mean.dim", "aten::max.dim"):
        labels = classify()
    assert torch.equal(labels, right)
    record_property(f"Calls handled, ResNet on {device}", total("handled"))


def decoder_and_batch(device):
    tokenizer = transformers.AutoTokenizer.from_pretrained(require(DECODER))
    text = "A row is read once, kept on the chip, reduced, and then written back."
    ids = tokenizer(text, return_tensors="pt").input_ids.to(device)
    model = load(DECODER, device)
    return model, {"input_ids": ids, "labels": ids}


def resnet_and_batch(device):
    blobs = torch.rand(4, 3, 5, 5, device=device) * 4 - 2
    return load(RESNET, device), {
        "pixel_values": torch.nn.functional.interpolate(blobs, 64, mode="bilinear"),
        "labels": torch.tensor([1, 20, 300, 999], device=device),
    }


MODELS = pytest.mark.parametrize("make", [decoder_and_batch, resnet_and_batch])


@MODELS
@torch.no_grad()
def test_outputs_are_as_near_to_float64_as_pytorchs(make, device):
    model, batch = make(device)
    eager = model(**batch).logits
    with on_gemops("aten::_log_softmax"):
        ours = model(**batch).logits
    wide = {k: v.double() if v.is_floating_point() else v for k, v in batch.items()}
    exact = model.double()(**wide).logits
    assert (ours - exact).abs().max() <= 2 * (eager - exact).abs().max()


def resnet_in_float64(device):
    """In float32, rounding alone parts PyTorch's own curves on so small a batch."""
    model, batch = resnet_and_batch(device)
    return model.double(), {**batch, "pixel_values": batch["pixel_values"].double()}


def resnet_and_larger_batch(device):
    model, _ = resnet_and_batch(device)
    blobs = torch.rand(8, 3, 24, 24, device=device) * 4 - 2
    return model, {
        "pixel_values": torch.nn.functional.interpolate(blobs, 128, mode="bilinear"),
        "labels": torch.arange(8, device=device) * 125,
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [decoder_and_batch, resnet_in_float64, resnet_and_larger_batch]
)
def test_fine_tuning_follows_pytorchs_loss(make, device):
    def losses(model, batch):
        optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5)
        for _ in range(50):
            loss = model(**batch).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            yield loss.item()

    torch.manual_seed(0)
    right = list(losses(*make(device)))
    torch.manual_seed(0)
    # Loading copies misaligned weights, which would count as a fallback.
    loaded = make(device)
    # PyTorch is faster at this on the CPU, and so keeps it.
    left = {"aten::max_pool2d_with_indices_backward"} if device == "cpu" else set()
    with on_gemops("aten::nll_loss_backward", may_fall_back=left):
        ours = list(losses(*loaded))
    assert right[-1] < 0.9 * right[0]
    assert ours == pytest.approx(right, abs=0.01 * right[0])
