"""Times gemops. Each command has a --help of its own."""

import argparse
import importlib
import sys

_COMMANDS = {
    "native": "the C++ API's ops against the limit of memory; //benchmarks runs it",
    "ops": "ops under PyTorch: gemops, eager and, on a GPU, torch.compile",
    "op-sweep": "every op beside eager, on shapes, layouts and dtypes from a seed",
    "programs": "whole programs: eager, enable(), the gemops back end and Inductor",
    "first-steps": "those programs' first two compiled steps, cold or warm",
    "tokens": "a token of generate(): gemops.generate and transformers' own loop",
    "headline": "tokens and programs in one run, for the README's chart",
    "perplexity": "what each format of quantized weights costs a pretrained model",
    "chains": "fused chains of pointwise steps against the limit of memory",
    "fused-sweep": "fused formulas beside eager, on shapes and layouts from a seed",
    "adamw": "an AdamW step over 100 million parameters",
    "scaling": "compiling and running large graphs, and calls with new sizes",
    "calls": "the cost of a call on a small tensor, beside PyTorch's",
    "array-calls": "the cost of a call of gemops.arrays, beside NumPy's",
    "numpy-programs": "five NumPy programs under fuse, beside NumPy and numexpr",
    "chart": "tables and charts from the --output of ops, programs or headline",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    # A command may also be spelled as its module is.
    chosen = [word.replace("_", "-") for word in sys.argv[1:2]]
    for name, summary in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary)
        # Only the chosen command is imported, since the others may need packages
        # that are not installed.
        if [name] == chosen:
            module = f"benchmarks.commands.{name.replace('-', '_')}"
            command = importlib.import_module(module)
            subparser.description = command.__doc__
            subparser.set_defaults(main=command.main)
            command.add_flags(subparser)
    options = parser.parse_args(chosen + sys.argv[2:])
    options.main(options)


if __name__ == "__main__":
    main()
