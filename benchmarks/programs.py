"""Whole PyTorch programs, written as their users write them.

They are a sample. Weights are random, so nothing is downloaded. On the CPU the
sizes are smaller, and all is float32.
"""

import argparse
import math
from typing import Any

import torch
import transformers
from torch.nn import functional

from benchmarks import further_programs
from benchmarks.program_parts import (
    Footprint,
    Program,
    Step,
    Wrap,
    by_device,
    random_ids,
    random_model,
    training,
)


def _bert(device: str) -> Any:
    kind, layers = transformers.AutoModel, by_device(device, 6, 2)
    return random_model(
        kind, device, torch.float16, "bert", num_hidden_layers=layers
    ).eval()


def _llama(device: str) -> Any:
    width, layers, words = by_device(device, (2048, 4, 128256), (512, 2, 32000))
    return random_model(
        transformers.AutoModelForCausalLM,
        device,
        torch.bfloat16,
        "llama",
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        vocab_size=words,
        num_attention_heads=width // 64,
        num_key_value_heads=width // 256,
        tie_word_embeddings=True,
    )


def _padded(device: str, rows: int, length: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns a tokenizer's ids and mask. Rows shrink evenly to half of `length`."""
    ids = torch.randint(30000, (rows, length), device=device)
    ends = torch.linspace(length, length // 2, rows, device=device).long()
    return ids, (torch.arange(length, device=device) < ends.unsqueeze(1)).long()


def llama_train(device: str, wrap: Wrap) -> Step:
    model = _llama(device)
    run, ids = wrap(model), random_ids(device, 32000, [4, 2048], [2, 256])
    return training(
        model, lambda: run(ids, labels=ids, use_cache=False).loss, autocast=False
    )


def llama_prefill(device: str, wrap: Wrap) -> Step:
    run, ids = (
        wrap(_llama(device).eval()),
        random_ids(device, 32000, [8, 2048], [2, 512]),
    )
    return torch.no_grad()(lambda: run(ids, logits_to_keep=1).logits)


def llama_generate(device: str, wrap: Wrap) -> Step:
    model, ids = _llama(device).eval(), random_ids(device, 32000, [8, 64], [8, 64])
    model.forward = wrap(model.forward)
    return lambda: model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        min_new_tokens=16,
        max_new_tokens=16,
        do_sample=False,
        pad_token_id=0,
    )


def gpt2_train(device: str, wrap: Wrap) -> Step:
    kind, layers = transformers.AutoModelForCausalLM, by_device(device, 4, 1)
    model = random_model(
        kind, device, torch.float32, "gpt2", n_layer=layers, vocab_size=50304
    )
    run, ids = wrap(model), random_ids(device, 50257, [16, 1024], [2, 256])
    return training(
        model,
        lambda: run(ids, labels=ids, use_cache=False).loss,
        autocast=device == "cuda",
    )


def bert_infer(device: str, wrap: Wrap) -> Step:
    run, ids = wrap(_bert(device)), random_ids(device, 30000, [128, 256], [8, 128])
    return torch.no_grad()(
        lambda: functional.normalize(run(ids).last_hidden_state.mean(1))
    )


def _classifier(name: str, batch: int, **sizes: Any) -> Program:
    def program(device: str, wrap: Wrap) -> Step:
        kind = transformers.AutoModelForImageClassification
        model = random_model(
            kind, device, torch.float32, name, num_labels=1000, **sizes
        )
        run = wrap(model.to(memory_format=torch.channels_last))
        labels = random_ids(device, 1000, [batch], [4])
        images = torch.randn(len(labels), 3, 224, 224, device=device)
        images = images.to(memory_format=torch.channels_last)
        return training(
            model,
            lambda: functional.cross_entropy(run(images).logits, labels),
            autocast=device == "cuda",
        )

    return program


def option_prices(device: str, wrap: Wrap) -> Step:
    def normal(z: torch.Tensor) -> torch.Tensor:
        return 0.5 * (1 + torch.erf(z / math.sqrt(2)))

    def price(spot: torch.Tensor, strike: torch.Tensor, years: torch.Tensor) -> object:
        spread = 0.2 * years.sqrt()
        upper = ((spot / strike).log() + 0.05 * years) / spread + 0.5 * spread
        discounted = strike * torch.exp(-0.05 * years)
        return spot * normal(upper) - discounted * normal(upper - spread)

    run, count = wrap(price), by_device(device, 1 << 26, 1 << 23)
    inputs = [torch.rand(count, device=device) + 0.5 for _ in range(3)]
    return lambda: run(*inputs)


def token_statistics(device: str, wrap: Wrap) -> Step:
    def measure(logits: torch.Tensor, chosen: torch.Tensor, mask: torch.Tensor) -> Any:
        scores = (logits.float() / 0.7).log_softmax(-1)
        entropy = -(scores.exp() * scores).sum(-1)
        picked = scores.gather(-1, chosen[..., None])[..., 0]
        return (picked * mask).sum() / mask.sum(), (entropy * mask).mean()

    run, chosen = wrap(measure), random_ids(device, 151936, [4, 1024], [2, 128])
    logits = torch.randn(*chosen.shape, 151936, device=device).bfloat16()
    mask = torch.rand(chosen.shape, device=device) < 0.9
    return lambda: run(logits, chosen, mask)


def bert_padded(device: str, wrap: Wrap) -> Step:
    run, rows = wrap(_bert(device)), by_device(device, 64, 4)
    batches = [_padded(device, rows, length) for length in (57, 128, 203, 96)]

    @torch.no_grad()
    def step() -> object:
        embeddings = []
        for ids, mask in batches:
            states = run(ids, attention_mask=mask).last_hidden_state
            mean = (states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
            embeddings.append(functional.normalize(mean))
        return torch.cat(embeddings)

    return step


def bert_one_query(device: str, wrap: Wrap) -> Step:
    run = wrap(_bert(device))
    ids, mask = _padded(device, 1, 32)
    return torch.no_grad()(lambda: run(ids, attention_mask=mask).pooler_output)


def llama_finetune(device: str, wrap: Wrap) -> Step:
    model = _llama(device).train()
    model.gradient_checkpointing_enable()
    ids, mask = _padded(device, *by_device(device, (6, 1100), (2, 200)))
    # The loss ignores the label -100.
    run, labels = wrap(model), torch.where(mask.bool(), ids, -100)
    return training(
        model,
        lambda: run(ids, attention_mask=mask, labels=labels, use_cache=False).loss,
        autocast=False,
    )


def small_gpt_train(device: str, wrap: Wrap) -> Step:
    model = random_model(
        transformers.AutoModelForCausalLM,
        device,
        torch.float32,
        "gpt2",
        n_layer=by_device(device, 6, 1),
        n_embd=384,
        n_head=6,
        vocab_size=30000,
        bos_token_id=0,
        eos_token_id=0,
    )
    run = wrap(model)
    ids, mask = _padded(device, *by_device(device, (8, 128), (2, 64)))
    return training(
        model,
        lambda: run(ids, attention_mask=mask, labels=ids, use_cache=False).loss,
        autocast=device == "cuda",
    )


FIFTEEN: dict[str, Program] = {
    "llama_train": llama_train,
    "llama_prefill": llama_prefill,
    "llama_generate": llama_generate,
    "gpt2_train": gpt2_train,
    "bert_infer": bert_infer,
    "vit_train": _classifier("vit", 128, num_hidden_layers=4),
    "resnet_train": _classifier("resnet", 256, depths=[2, 2, 2, 2]),
    "option_prices": option_prices,
    "token_statistics": token_statistics,
    "bert_padded": bert_padded,
    "bert_one_query": bert_one_query,
    "llama_finetune": llama_finetune,
    "small_gpt_train": small_gpt_train,
    "mobilenet_train": _classifier("mobilenet_v2", 128, depth_multiplier=1.0),
    "swin_train": _classifier("swin", 64, depths=[2, 2, 2], num_heads=[3, 6, 12]),
}
PROGRAMS = FIFTEEN | further_programs.PROGRAMS
# The programs that are one expression, and no model.
FORMULAS = ("option_prices", "token_statistics", *further_programs.FORMULAS)


# These decide how many programs share a GPU. The slowest to compile come first,
# and start first.
FOOTPRINTS = {
    "mobilenet_train": Footprint(0.2, 6, 9),
    "swin_train": Footprint(0.3, 3.5, 6),
    "resnet_train": Footprint(0.5, 8.5, 11),
    "small_gpt_train": Footprint(0.4, 0.5, 1),
    "bert_padded": Footprint(0.2, 0.5, 0.5),
    "llama_finetune": Footprint(3.2, 7, 15),
    "vit_train": Footprint(0.5, 4.5, 5),
    "llama_generate": Footprint(1.1, 1, 1),
    "llama_train": Footprint(3.2, 10.5, 20),
    "gpt2_train": Footprint(0.9, 6.5, 16),
    "llama_prefill": Footprint(1.1, 1.5, 2),
    "bert_infer": Footprint(0.2, 1, 1),
    "bert_one_query": Footprint(0.2, 0.2, 0.2),
    "token_statistics": Footprint(1.3, 2.5, 10),
    "option_prices": Footprint(0.9, 0.6, 2),
    **further_programs.FOOTPRINTS,
}


def add_programs_argument(parser: argparse.ArgumentParser) -> None:
    """Adds the names of programs. An empty list stands for the FIFTEEN."""

    def known(name: str) -> str:
        if name not in PROGRAMS:
            raise argparse.ArgumentTypeError(f"no program is called {name}")
        return name

    names = f"of {', '.join(PROGRAMS)}"
    parser.add_argument(
        "programs", nargs="*", type=known, metavar="PROGRAM", help=names
    )
