"""Chats with a pretrained language model, through gemops.generate.

After each answer it prints the tokens a second, and their share of the limit that the
speed of memory sets. Needs the transformers package, and downloads the model on first
use.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import torch
import transformers

import gemops


class TimingStreamer(transformers.TextStreamer):
    """Prints the answer, and notes when each of its tokens came."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self.times: list[float] = []

    def put(self, value: torch.Tensor) -> None:
        if not self.next_tokens_are_prompt:
            self.times.append(time.perf_counter())
        super().put(value)  # type: ignore[no-untyped-call]


def most_tokens_per_second(model: torch.nn.Module, device: str) -> float:
    """How often a second the weights can be read, at the rate of a large sum."""
    read = sum(
        tensor.nbytes
        for module in model.modules()
        if not isinstance(module, torch.nn.Embedding)  # A token reads one row of it.
        for tensor in (*module.parameters(False), *module.buffers(False))
    )
    data, seconds = torch.ones(1 << 28, device=device), []
    for _ in range(5):
        start = time.perf_counter()
        data.sum().item()
        seconds.append(time.perf_counter() - start)
    return data.nbytes / min(seconds) / read


def typed_lines() -> Iterator[str]:
    try:
        while line := input("> "):
            yield line
    except (EOFError, KeyboardInterrupt):
        print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompts", nargs="*", help="by default they are typed, until an empty line")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="name or folder")
    add("--weights", choices=["int8", "float8", "int4"], help="quantizes the model")
    add("--tokens", type=int, default=200, help="the most in one answer")
    add("--temperature", type=float, default=0, help="0 is greedy")
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(options.model)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(
        options.model, dtype=torch.bfloat16
    )
    model.to(device)
    if options.weights:
        gemops.quantize(model, options.weights)
    limit = most_tokens_per_second(model, device)
    settings = {
        "custom_generate": gemops.generate,
        "pad_token_id": tokenizer.eos_token_id,
        "do_sample": options.temperature > 0,
        "temperature": options.temperature or None,
    }
    # The first call compiles the step.
    greeting = tokenizer("Hello", return_tensors="pt").to(device)
    model.generate(**greeting, max_new_tokens=4, **settings)

    chat = []
    for prompt in options.prompts or typed_lines():
        chat.append({"role": "user", "content": prompt})
        if tokenizer.chat_template:
            inputs = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
        else:  # The model only continues a text.
            inputs = tokenizer(prompt, return_tensors="pt")
        streamer = TimingStreamer(tokenizer)
        (tokens,) = model.generate(
            **inputs.to(device),
            max_new_tokens=options.tokens,
            streamer=streamer,
            **settings,
        )
        times = streamer.times
        answer = tokenizer.decode(tokens[-len(times) :], skip_special_tokens=True)
        chat.append({"role": "assistant", "content": answer})
        if len(times) > 1:
            rate = (len(times) - 1) / (times[-1] - times[0])
            print(f"[{rate:.0f} tokens a second, {rate / limit:.0%} of the limit]")


if __name__ == "__main__":
    main()
