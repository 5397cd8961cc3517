"""Reads the cases, whose format cases.txt describes, as PyTorch calls."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

Operands = list[torch.Tensor | int | float]
Call = Callable[..., Any]

# The CPU draws numbers more slowly than any op reads them, so its inputs
# repeat. A prime, so that the period lines up with no row.
_CPU_RANDOM_PERIOD = 262_147


@dataclass(frozen=True)
class Case:
    """An op, its keyword arguments, and the words that describe each operand."""

    name: str
    op: str
    arguments: dict[str, Any]
    operands: list[list[str]]

    def make_call(self) -> Call:
        """Returns the op as a function of the operands."""
        op, arguments = getattr(torch, self.op), self.arguments
        if self.op in ("cat", "stack"):
            return lambda *operands: op(operands, **arguments)
        return lambda *operands: op(*operands, **arguments)

    def make_operands(self, device: str, seed: int = 0) -> Operands:
        """Returns random operands in fresh memory."""
        generator = torch.Generator(device).manual_seed(seed)
        return [_make_operand(words, generator) for words in self.operands]


def read_cases(path: Path) -> list[Case]:
    """Returns the cases of a file, with each series written out."""
    lines = (line.partition("#")[0].strip() for line in path.read_text().splitlines())
    return [_parse_case(case) for line in lines if line for case in _expand(line)]


def distinct_bytes(values: Any) -> int:
    """Returns the bytes in a tensor or in several; expanded elements count once."""
    if isinstance(values, list | tuple):
        return sum(map(distinct_bytes, values))
    if not isinstance(values, torch.Tensor) or values.numel() == 0:
        return 0
    dims = zip(values.shape, values.stride(), strict=True)
    return values.element_size() * math.prod(size for size, stride in dims if stride)


def _expand(line: str) -> list[str]:
    series = re.fullmatch(r"(.*?)\{(.*?)\}(.*)", line)
    if not series:
        return [line]
    prefix, words, rest = series.groups()
    return [prefix + word + rest.replace("$", word) for word in words.split()]


def _parse_case(line: str) -> Case:
    (name, op, *keywords), *fields = (field.split() for field in line.split("|"))
    arguments = dict(map(_parse_argument, keywords))
    return Case(name, op, arguments, [w for field in fields for w in _repeat(field)])


def _parse_argument(word: str) -> tuple[str, Any]:
    match word.split("="):
        case ["dim", value]:
            dims = _parse_integers(value)
            return "dim", dims[0] if len(dims) == 1 else tuple(dims)
        case ["size", value]:
            return "size", _parse_integers(value)
        case ["alpha", value]:
            return "alpha", _parse_integer(value)
        case ["dtype", value]:
            return "dtype", getattr(torch, value)
        case ["keepdim", "true" | "false" as value]:
            return "keepdim", value == "true"
        case ["rounding_mode", value]:
            return "rounding_mode", value
    raise ValueError(f"cannot read '{word}'")


def _repeat(words: list[str]) -> Iterator[list[str]]:
    count = dict(word.partition("=")[::2] for word in words).get("repeat", "1")
    for _ in range(_parse_integer(count)):
        yield [word for word in words if not word.startswith("repeat=")]


def _parse_integer(word: str) -> int:
    total, slash, parts = word.rpartition("/")
    if slash:
        return _parse_integer(total) // _parse_integer(parts)
    shift = {"K": 10, "M": 20}.get(word[-1:])
    return int(word[:-1]) << shift if shift else int(word)


def _parse_integers(text: str) -> list[int]:
    return [_parse_integer(word) for word in text.split(",") if word]


def _make_operand(
    words: list[str], generator: torch.Generator
) -> torch.Tensor | int | float:
    head, *steps = words
    dtype, bracket, size_list = head.removesuffix("]").partition("[")
    if not bracket:
        return int(head) if head.lstrip("+-").isdigit() else float(head)

    sizes = _parse_integers(size_list)
    count = math.prod(sizes)
    on_cpu = generator.device.type == "cpu"
    drawn = min(count, _CPU_RANDOM_PERIOD) if on_cpu else count
    tensor = _draw(getattr(torch, dtype), drawn, generator)
    if "half_zero" in steps:
        tensor.masked_fill_(_toss_coins(drawn, generator), 0)
    if drawn < count:
        tensor = tensor.repeat(math.ceil(count / drawn))[:count]
    tensor = tensor.view(sizes)
    if "channels_last" in steps:
        batch, channels, height, width = sizes
        tensor = tensor.view(batch, height, width, channels).permute(0, 3, 1, 2)
    for step in steps:
        if step not in ("half_zero", "channels_last"):
            tensor = _apply_view_step(tensor, step)
    return tensor


def _toss_coins(count: int, generator: torch.Generator) -> torch.Tensor:
    coins = torch.empty(count, dtype=torch.bool, device=generator.device)
    return coins.random_(generator=generator)


def _draw(dtype: torch.dtype, count: int, generator: torch.Generator) -> torch.Tensor:
    values = torch.empty(count, dtype=dtype, device=generator.device)
    if dtype.is_floating_point:
        return values.normal_(generator=generator)
    if dtype == torch.bool:
        return values.fill_(True)
    values.random_(1, min(1000, torch.iinfo(dtype).max) + 1, generator=generator)
    if not dtype.is_signed:
        return values
    return torch.where(_toss_coins(count, generator), values, -values)


def _apply_view_step(tensor: torch.Tensor, step: str) -> torch.Tensor:
    key, _, value = step.partition("=")
    match key, _parse_integers(value):
        case "permute", dims:
            return tensor.permute(dims)
        case "expand", sizes:
            return tensor.expand(sizes)
        case "reshape", sizes:
            return tensor.view(sizes)
        case "slice", [dim, *bounds]:
            index = [slice(None)] * tensor.dim()
            index[dim] = slice(*bounds)
            return tensor[tuple(index)]
    raise ValueError(f"cannot read '{step}'")
