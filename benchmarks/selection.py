"""The flags that choose cases, which `native` and `ops` both have."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.case_file import Case, parse_cases

# A row of the op table, as table/table.h describes it.
Row = dict[str, Any]

_MATRIX = "float32[4096,4096]"
# What a default case passes for each type of parameter.
_OPERANDS = {
    "tensor": _MATRIX,
    "operand": _MATRIX,
    "tensors": f"{_MATRIX} repeat=2",
    "condition": "bool[4096,4096] half_zero",
}
# No such arguments suit these, nor an op that is only ever in place.
_WITHOUT_DEFAULT = {
    "_embedding_bag",
    "_embedding_bag_dense_backward",
    "_embedding_bag_forward_only",
    "_foreach_max",
    "_foreach_norm",
    "_prelu_kernel",
    "_prelu_kernel_backward",
    "arange",
    "binary_cross_entropy",
    "binary_cross_entropy_backward",
    "binary_cross_entropy_with_logits",
    "bincount",
    "bucketize",
    "elu_backward",
    "glu",
    "glu_backward",
    "isin",
    "leaky_relu_backward",
    "log_sigmoid_backward",
    "log_sigmoid_forward",
    "logsumexp",
    "masked_scatter",
    "masked_select",
    "nonzero",
    "repeat_interleave",
    "searchsorted",
}


def add_switch(parser: argparse.ArgumentParser, name: str, help: str) -> None:
    """Adds --NAME, which may also be spelled --NAME=false or --noNAME."""

    def truth(word: str) -> bool:
        return ("false", "true", "f", "t", "no", "yes", "n", "y", "0", "1").index(
            word.lower()
        ) % 2 == 1

    add = parser.add_argument
    add(f"--{name}", nargs="?", type=truth, const=True, default=False, help=help)
    add(f"--no{name}", dest=name, action="store_false", help=argparse.SUPPRESS)


def add_flags(parser: argparse.ArgumentParser, under_pytorch: bool = False) -> None:
    add = parser.add_argument
    add("--filter", default="", help="a regex that a case's name must contain")
    add("--cases", type=Path, help="runs this file instead of cases.txt")
    add_switch(parser, "models", "runs models.txt")
    add_switch(parser, "neighbours", "runs the ops that cases.txt leaves out")
    add_switch(parser, "sweep", "runs sweep.txt")
    if under_pytorch:
        add_switch(parser, "tokens", "runs tokens.txt")
    else:
        parser.set_defaults(tokens=False)
    parser.set_defaults(under_pytorch=under_pytorch)
    add(
        "--repetitions",
        type=int,
        default=0,
        help="timings behind a median: 9 on a GPU and 7 on the CPU",
    )


def select_cases(options: argparse.Namespace, rows: list[Row]) -> list[Case]:
    """Returns the cases that the flags ask for, or exits with the reason."""
    lists = bool(options.cases) + options.models + options.neighbours + options.sweep
    if lists + options.tokens > 1:
        raise SystemExit(
            "Give only one of --cases, --models, --neighbours, --sweep and --tokens."
        )
    if options.repetitions < 0:
        raise SystemExit("--repetitions is negative.")

    def matching(cases: list[Case]) -> list[Case]:
        return [case for case in cases if re.search(options.filter, case.name)]

    try:
        if options.cases:
            cases = matching(parse_cases(options.cases.read_text()))
        elif options.models:
            cases = matching(_built_in("models"))
        elif options.tokens:
            cases = matching(_built_in("tokens"))
        elif options.sweep:
            cases = matching(_built_in("sweep"))
        else:
            cases = [] if options.neighbours else matching(_built_in("cases"))
            cases = cases or matching(_neighbours(rows))
            if options.under_pytorch and not options.neighbours:
                cases = cases or matching(_built_in("windows"))
    except (OSError, ValueError) as error:
        raise SystemExit(f"Error: {error}") from error
    except re.error as error:
        raise SystemExit(f"--filter: {error}") from error
    if not cases:
        raise SystemExit("No case matches --filter.")
    return cases


def _built_in(name: str) -> list[Case]:
    return parse_cases(Path(__file__).with_name(f"{name}.txt").read_text())


def _neighbours(rows: list[Row]) -> list[Case]:
    cases = _built_in("neighbours")
    covered = {case.op for case in cases + _built_in("cases")}
    others = (row for row in rows if row["name"] not in covered)
    return cases + parse_cases("\n".join(_default_cases(others)))


def _default_cases(rows: Iterator[Row]) -> Iterator[str]:
    for row in rows:
        if row["name"] in _WITHOUT_DEFAULT or row["name"].endswith("_"):
            continue
        # models.txt and windows.txt have these.
        if row["family"] in ("index", "normalize", "window"):
            continue
        needed = [p for p in row["parameters"] if not p["has_default"]]
        ints = [
            f"{p['name']}={int(p['name'] != 'reduction')}"
            for p in needed
            if p["type"] == "int"
        ]
        numbers = [f"{p['name']}=2" for p in needed if p["type"] == "number"]
        operands = [_OPERANDS[p["type"]] for p in needed if p["type"] in _OPERANDS]
        suffix = "f32"
        if "float32" not in row["dtypes"]:
            operands, suffix = [x.replace("float32", "int32") for x in operands], "i32"
        head = " ".join(
            [f"{row['name']}/default_{suffix}", row["name"], *ints, *numbers]
        )
        yield " | ".join([head, *operands])
