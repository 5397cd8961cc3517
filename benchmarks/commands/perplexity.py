"""Measures the perplexity of a pretrained model under each format of gemops.quantize.

The text is cut into windows, each of which the model reads from its start.
"""

import argparse
import copy
from pathlib import Path
from typing import Any

import torch
import transformers

import gemops
from benchmarks.language_models import DTYPE, weight_bytes
from benchmarks.races import positive
from benchmarks.torch_device import add_device_flag

# The arguments of gemops.quantize, for each of its calls.
_FORMATS: dict[str, list[dict[str, Any]]] = {
    "bfloat16": [],
    "int8, by row": [{"weights": "int8"}],
    "int8, groups of 32": [{"weights": "int8", "group_size": 32}],
    "float8, by row": [{"weights": "float8"}],
    "int4, groups of 32": [{"weights": "int4"}],
    "int4, groups of 32, head in int8": [
        {"weights": "int4", "exclude": "lm_head"},
        {"weights": "int8"},
    ],
    "int4, groups of 128": [{"weights": "int4", "group_size": 128}],
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", type=Path, help="a file of plain text")
    add_device_flag(parser)
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="name or folder")
    add("--windows", type=positive, default=8, help="spread evenly over the text")
    add("--length", type=positive, default=512, help="the tokens of a window")


@torch.no_grad()
def main(options: argparse.Namespace) -> None:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(options.model)
    ids = torch.tensor(tokenizer(options.text.read_text(), verbose=False).input_ids)
    if len(ids) < options.windows * options.length:
        raise SystemExit(f"The text has only {len(ids)} tokens.")
    parts = ids.to(options.device).tensor_split(options.windows)
    windows = [each[None, -options.length :] for each in parts]
    kind: Any = transformers.AutoModelForCausalLM
    original = kind.from_pretrained(options.model, dtype=DTYPE).to(options.device)

    print("| Weights | MB a token | Perplexity |\n|---|--:|--:|")
    for name, calls in _FORMATS.items():
        model = copy.deepcopy(original)
        for arguments in calls:
            gemops.quantize(model, **arguments)
        loss = torch.stack([model(each, labels=each).loss for each in windows]).mean()
        size = weight_bytes(model) / 1e6
        print(f"| {name} | {size:.0f} | {loss.exp():.2f} |", flush=True)
