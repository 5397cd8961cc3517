"""Generates text with a pretrained language model, on gemops's kernels.

Needs the transformers package, and downloads the model on first use.
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import gemops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The fastest way to learn is")
    parser.add_argument(
        "--model", default="distilbert/distilgpt2", help="a hub name or a folder"
    )
    parser.add_argument("--beams", type=int, default=3, help="1 is greedy")
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model).to(device)

    gemops.enable()  # The only change to the program.

    tokens = model.generate(
        **tokenizer(options.prompt, return_tensors="pt").to(device),
        max_new_tokens=20,
        num_beams=options.beams,
        pad_token_id=tokenizer.eos_token_id,
    )
    print(tokenizer.decode(tokens[0]))
    for overload, counts in gemops.stats().items():
        print(overload, counts)


if __name__ == "__main__":
    main()
