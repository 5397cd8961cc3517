"""A Llama that generates tokens, in a contender's process."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers

import gemops
from benchmarks.contenders import Contender
from benchmarks.methods import warm_heap
from benchmarks.torch_device import time_on_device
from benchmarks.warm_up import warm_up, without_spinning

_DTYPE = torch.bfloat16


class Sizes(NamedTuple):
    """In the words of transformers' LlamaConfig."""

    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    vocab_size: int


class Generation(NamedTuple):
    batch: int
    # The rest are numbers of tokens.
    prompt: int
    short: int
    long: int


MODELS = {
    "1B": Sizes(2048, 8192, 16, 32, 8, 128256),
    "135M": Sizes(576, 1536, 30, 9, 3, 49152),
}

# The short generation and the long one. Each returns its seconds.
_timers: list[Callable[[], float]] = []


def bytes_per_token(sizes: Sizes, generation: Generation) -> int:
    """The weights, and the cache as it is halfway through the timed tokens."""
    width, mlp_width, layers, heads, cache_heads, words = sizes
    cache_width = 2 * cache_heads * width // heads  # A key and a value.
    layer = width * (2 * width + cache_width + 3 * mlp_width + 2)
    weights = layers * layer + (words + 1) * width
    length = generation.prompt + (generation.short + generation.long) // 2
    cache = layers * generation.batch * length * cache_width
    return (weights + cache) * _DTYPE.itemsize


@without_spinning()
def prepare(
    sizes: Sizes, generation: Generation, device: str, contender: Contender
) -> None:
    warm_heap()
    if contender.on_gemops:
        gemops.enable()
    config = transformers.AutoConfig.for_model(
        "llama", tie_word_embeddings=True, **sizes._asdict()
    )
    kind: Any = transformers.AutoModelForCausalLM
    with torch.device(device):
        model = kind.from_config(config).to(_DTYPE).eval()
        ids = torch.randint(sizes.vocab_size, (generation.batch, generation.prompt))
    torch.cuda.empty_cache()
    short, long = (
        functools.partial(
            model.generate,
            ids,
            attention_mask=torch.ones_like(ids),
            min_new_tokens=count,
            max_new_tokens=count,
            do_sample=False,
            pad_token_id=0,
            **_compile_arguments(contender),
        )
        for count in (generation.short, generation.long)
    )
    # The long one comes first. A static cache then keeps that length, so the short
    # one does not compile again.
    warm_up(lambda: (long(), short()), device, steps=2)
    _timers[:] = (functools.partial(time_on_device, x, device) for x in (short, long))


def time_extra_tokens() -> float:
    """Returns the seconds by which the long generation outlasts the short one."""
    short, long = _timers
    short()  # Spares the timed ones the cost of taking turns.
    return long() - short()


def _compile_arguments(contender: Contender) -> dict[str, object]:
    if contender.backend is None:
        return {}
    # Its mode is reduce-overhead by default, for both back ends.
    config: Any = transformers.CompileConfig(backend=contender.backend)
    config._compile_all_devices = True  # Or it would not compile on a CPU.
    return {"cache_implementation": "static", "compile_config": config}
