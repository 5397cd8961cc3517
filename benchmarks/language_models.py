"""The shapes of well-known language models, with random weights."""

import contextlib
from typing import Any

import torch
import transformers
from torch.nn.modules.module import register_module_module_registration_hook
from transformers.modeling_layers import GradientCheckpointingLayer

import gemops

DTYPE = torch.bfloat16
UNQUANTIZED = "bfloat16"


def _sizes(*numbers: int) -> dict[str, int]:
    names = (
        *("hidden_size", "intermediate_size", "num_hidden_layers"),
        *("num_attention_heads", "num_key_value_heads", "head_dim", "vocab_size"),
    )
    return dict(zip(names, numbers, strict=True))


# Each one's type and settings, in the words of transformers. Only 8B has its own head.
_SHAPES: dict[str, tuple[str, dict[str, Any]]] = {
    "SmolLM2-135M": ("llama", _sizes(576, 1536, 30, 9, 3, 64, 49152)),
    "Llama-1B": ("llama", _sizes(2048, 8192, 16, 32, 8, 64, 128256)),
    "Llama-8B": (
        "llama",
        _sizes(4096, 14336, 32, 32, 8, 128, 128256) | {"tie_word_embeddings": False},
    ),
    "Qwen3-0.6B": ("qwen3", _sizes(1024, 3072, 28, 16, 8, 128, 151936)),
    "Gemma3-1B": (
        "gemma3_text",
        _sizes(1152, 6912, 26, 4, 1, 256, 262144) | {"sliding_window": 512},
    ),
    "GPT-2": ("gpt2", {}),
}


def build(shape: str, device: str, weights: Any = UNQUANTIZED) -> Any:
    """Makes the model on the device. `weights` may name a format of gemops.quantize."""
    kind, settings = _SHAPES[shape]
    config = transformers.AutoConfig.for_model(
        kind, **{"tie_word_embeddings": True} | settings
    )

    def quantize_block(_: object, __: str, module: object) -> None:
        if isinstance(module, GradientCheckpointingLayer):
            gemops.quantize(module, weights)

    builder: Any = transformers.AutoModelForCausalLM
    with torch.device(device), contextlib.ExitStack() as hooks:
        if weights != UNQUANTIZED:
            # Block by block, so that the whole model is never held in bfloat16.
            hooks.enter_context(
                register_module_module_registration_hook(quantize_block)
            )
        model = builder.from_config(config, dtype=DTYPE).eval()
    return model if weights == UNQUANTIZED else gemops.quantize(model, weights)


def weight_bytes(model: torch.nn.Module) -> int:
    """What a token reads of the weights: all but the tables that it only indexes."""
    return sum(
        tensor.nbytes
        for module in model.modules()
        if not isinstance(module, torch.nn.Embedding)
        for tensor in (*module.parameters(False), *module.buffers(False))
    )


def cache_bytes(model: Any, length: int) -> int:
    """What a token reads of one sequence's cache, which has `length` positions."""
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = getattr(
        config, "head_dim", config.hidden_size // config.num_attention_heads
    )
    positions = sum(
        min(length, getattr(layer, "sliding_window", length))
        for layer in transformers.DynamicCache(config=config).layers
    )
    return int(positions * 2 * heads * width * DTYPE.itemsize)
