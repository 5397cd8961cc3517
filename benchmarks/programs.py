"""Whole PyTorch programs, written as their users write them.

They are a sample. Weights are random, so nothing is downloaded. On the CPU the
sizes are smaller, and all is float32.
"""

import argparse
import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import transformers
from torch.nn import functional

Step = Callable[[], object]
# It is applied where a user would apply torch.compile.
Wrap = Callable[[Any], Any]
Program = Callable[[str, Wrap], Step]
Size = TypeVar("Size")


def _by_device(device: str, gpu: Size, cpu: Size) -> Size:
    return gpu if device == "cuda" else cpu


def _training(model: Any, loss: Callable[[], Any], *, autocast: bool) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> object:
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return value.detach()

    return step


def _model(kind: Any, device: str, dtype: torch.dtype, name: str, **sizes: Any) -> Any:
    with torch.device(device):
        model = kind.from_config(transformers.AutoConfig.for_model(name, **sizes))
    return model.to(_by_device(device, dtype, torch.float32))


def _llama(device: str) -> Any:
    width, layers, words = _by_device(device, (2048, 4, 128256), (512, 2, 32000))
    return _model(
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


def _tokens(device: str, words: int, gpu: list[int], cpu: list[int]) -> torch.Tensor:
    return torch.randint(words, _by_device(device, gpu, cpu), device=device)


def llama_train(device: str, wrap: Wrap) -> Step:
    model = _llama(device)
    run, ids = wrap(model), _tokens(device, 32000, [4, 2048], [2, 256])
    return _training(
        model, lambda: run(ids, labels=ids, use_cache=False).loss, autocast=False
    )


def llama_prefill(device: str, wrap: Wrap) -> Step:
    run, ids = wrap(_llama(device).eval()), _tokens(device, 32000, [8, 2048], [2, 512])
    return torch.no_grad()(lambda: run(ids, logits_to_keep=1).logits)


def llama_generate(device: str, wrap: Wrap) -> Step:
    model, ids = _llama(device).eval(), _tokens(device, 32000, [8, 64], [8, 64])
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
    kind, layers = transformers.AutoModelForCausalLM, _by_device(device, 4, 1)
    model = _model(
        kind, device, torch.float32, "gpt2", n_layer=layers, vocab_size=50304
    )
    run, ids = wrap(model), _tokens(device, 50257, [16, 1024], [2, 256])
    return _training(
        model,
        lambda: run(ids, labels=ids, use_cache=False).loss,
        autocast=device == "cuda",
    )


def bert_infer(device: str, wrap: Wrap) -> Step:
    kind, layers = transformers.AutoModel, _by_device(device, 6, 2)
    model = _model(kind, device, torch.float16, "bert", num_hidden_layers=layers)
    run, ids = wrap(model.eval()), _tokens(device, 30000, [128, 256], [8, 128])
    return torch.no_grad()(
        lambda: functional.normalize(run(ids).last_hidden_state.mean(1))
    )


def _classifier(name: str, batch: int, **sizes: Any) -> Program:
    def program(device: str, wrap: Wrap) -> Step:
        kind = transformers.AutoModelForImageClassification
        model = _model(kind, device, torch.float32, name, num_labels=1000, **sizes)
        run = wrap(model.to(memory_format=torch.channels_last))
        labels = _tokens(device, 1000, [batch], [4])
        images = torch.randn(len(labels), 3, 224, 224, device=device)
        images = images.to(memory_format=torch.channels_last)
        return _training(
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

    run, count = wrap(price), _by_device(device, 1 << 26, 1 << 23)
    inputs = [torch.rand(count, device=device) + 0.5 for _ in range(3)]
    return lambda: run(*inputs)


def token_statistics(device: str, wrap: Wrap) -> Step:
    def measure(logits: torch.Tensor, chosen: torch.Tensor, mask: torch.Tensor) -> Any:
        scores = (logits.float() / 0.7).log_softmax(-1)
        entropy = -(scores.exp() * scores).sum(-1)
        picked = scores.gather(-1, chosen[..., None])[..., 0]
        return (picked * mask).sum() / mask.sum(), (entropy * mask).mean()

    run, chosen = wrap(measure), _tokens(device, 151936, [4, 1024], [2, 128])
    logits = torch.randn(*chosen.shape, 151936, device=device).bfloat16()
    mask = torch.rand(chosen.shape, device=device) < 0.9
    return lambda: run(logits, chosen, mask)


PROGRAMS: dict[str, Program] = {
    "llama_train": llama_train,
    "llama_prefill": llama_prefill,
    "llama_generate": llama_generate,
    "gpt2_train": gpt2_train,
    "bert_infer": bert_infer,
    "vit_train": _classifier("vit", 128, num_hidden_layers=4),
    "resnet_train": _classifier("resnet", 256, depths=[2, 2, 2, 2]),
    "option_prices": option_prices,
    "token_statistics": token_statistics,
}
# The programs that are one expression, and no model.
FORMULAS = ("option_prices", "token_statistics")


def add_programs_argument(parser: argparse.ArgumentParser) -> None:
    """Adds the names of programs. An empty list stands for them all."""

    def known(name: str) -> str:
        if name not in PROGRAMS:
            raise argparse.ArgumentTypeError(f"no program is called {name}")
        return name

    names = f"of {', '.join(PROGRAMS)}"
    parser.add_argument(
        "programs", nargs="*", type=known, metavar="PROGRAM", help=names
    )
