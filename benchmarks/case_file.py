"""Reads the cases, whose format cases.txt describes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.inputs import ELEMENT_FORMATS, Input

_LISTS = {
    *("dim", "dims", "size", "shifts", "pad", "diagonal", "reduction"),
    *("normalized_shape", "output_mask"),
}


@dataclass(frozen=True)
class Case:
    """An op, its keyword arguments and its operands."""

    name: str
    op: str
    arguments: dict[str, Any]
    operands: list[Input | int | float | None]

    @property
    def bytes_read(self) -> int:
        return sum(x.distinct_bytes for x in self.operands if isinstance(x, Input))


def parse_cases(text: str) -> list[Case]:
    """Returns the cases, with each series written out. Raises ValueError."""
    cases: list[Case] = []
    for number, line in enumerate(text.splitlines(), 1):
        if line := line.partition("#")[0].strip():
            try:
                cases += map(_parse_case, _expand(line))
            except (ValueError, IndexError, ZeroDivisionError) as error:
                raise ValueError(f"line {number} of the cases: {error}") from error
    return cases


def _expand(line: str) -> list[str]:
    series = re.fullmatch(r"(.*?)\{(.*?)\}(.*)", line)
    if not series:
        return [line]
    prefix, words, rest = series.groups()
    return [prefix + word + rest.replace("$", word) for word in words.split()]


def _parse_case(line: str) -> Case:
    head, *fields = (field.split() for field in line.split("|"))
    if len(head) < 2 or not fields or not all(fields):
        raise ValueError(f"cannot read '{line}'")
    name, op, *keywords = head
    operands = [operand for words in fields for operand in _parse_operands(*words)]
    return Case(name, op, dict(map(_parse_argument, keywords)), operands)


def _parse_argument(word: str) -> tuple[str, Any]:
    match word.split("="):
        case [key, value] if key in _LISTS:
            return key, _parse_integers(value)
        case [key, "true" | "false" as value]:
            return key, value == "true"
        case [key, value]:
            return key, value if value[:1].isalpha() else _parse_number(value)
    raise ValueError(f"cannot read '{word}'")


def _parse_number(word: str) -> int | float:
    try:
        return _parse_integer(word)
    except ValueError:
        return float(word)


def _parse_integer(word: str) -> int:
    total, slash, parts = word.rpartition("/")
    if slash:
        return _parse_integer(total) // _parse_integer(parts)
    shift = {"K": 10, "M": 20}.get(word[-1:])
    return int(word[:-1]) << shift if shift else int(word)


def _parse_integers(text: str) -> list[int]:
    return [_parse_integer(word) for word in text.split(",") if word]


def _parse_operands(head: str, *steps: str) -> Iterator[Input | int | float | None]:
    dtype, bracket, size_list = head.removesuffix("]").partition("[")
    if not bracket:
        yield None if head == "none" else _parse_number(head)
        return
    sizes = _parse_integers(size_list)
    if dtype not in ELEMENT_FORMATS or min(sizes, default=0) < 0:
        raise ValueError(f"cannot read '{head}'")

    tensor = Input.dense(dtype, math.prod(sizes), half_zero="half_zero" in steps)
    tensor = replace(tensor, positive="positive" in steps)
    if "channels_last" in steps:
        batch, channels, height, width = sizes
        tensor = tensor.reshape([batch, height, width, channels]).permute([0, 3, 1, 2])
    else:
        tensor = tensor.reshape(sizes)
    repeat = 1
    for step in steps:
        key, _, value = step.partition("=")
        match key, _parse_integers(value):
            case "half_zero" | "channels_last" | "positive", []:
                pass
            case "repeat", [count] if count > 0:
                repeat = count
            case "below", [size] if size > 0 and dtype in ("int32", "int64"):
                tensor = replace(tensor, below=size)
            case "true_until", [count] if dtype == "bool" and 0 < count <= sizes[-1]:
                tensor = replace(tensor, runs=(count, sizes[-1] - count))
            case "permute" | "expand" | "reshape", numbers:
                tensor = getattr(tensor, key)(numbers)
            case "slice", [dim, start, stop, *every] if len(every) <= 1:
                tensor = tensor.slice(dim, range(start, stop, *every))
            case _:
                raise ValueError(f"cannot read '{step}'")
    yield from [tensor] * repeat
