"""The sweep's points: a few for each row, each decided by the seed and its name."""

import math
import random
from dataclasses import dataclass
from typing import Any

import torch

import gemops
from benchmarks.op_sweep.call import Call
from benchmarks.op_sweep.draw import Draw
from benchmarks.op_sweep.recipes import RECIPES
from benchmarks.selection import Row
from gemops import _core

_DTYPE_WEIGHTS = {
    **{"float32": 10, "bfloat16": 6, "float16": 4, "float64": 2},
    **{"int64": 2, "int32": 2, "bool": 2, "uint8": 1, "int8": 0.5, "int16": 0.5},
}


@dataclass(frozen=True)
class Scale:
    """The bytes of a point's main operand. Their logarithm is uniform in a range."""

    small: tuple[float, float]
    large: tuple[float, float]
    large_share: float
    # Bounds the int64 results and indices that go with narrow operands.
    max_elements: int


SCALES = {
    "cuda": Scale((1e5, 1.5e7), (5.2e7, 1.3e8), 0.52, 64 << 20),
    "cpu": Scale((3e4, 6e6), (2.6e7, 5.5e7), 0.06, 14 << 20),
}


@dataclass(frozen=True)
class Point:
    name: str
    row: Row


def taken_over_rows() -> list[Row]:
    taken_over = gemops.ops()
    return [dict(row) for row in _core.table()["ops"] if row["name"] in taken_over]


def list_points(rows: list[Row], count: int, device: str) -> list[Point]:
    """Returns `count` points of each row. Raises LookupError if one has no recipe."""
    if missing := sorted({row["name"] for row in rows} - RECIPES.keys()):
        raise LookupError(f"op_sweep/recipes has no recipe for {', '.join(missing)}")
    by_name: dict[str, list[Row]] = {}
    for row in rows:
        if device == "cuda" or not RECIPES[row["name"]].cuda_only:
            by_name.setdefault(row["name"], []).append(row)
    return [
        Point(f"{name}/{number}", row)
        for name, namesakes in by_name.items()
        for number, row in enumerate(namesakes * count)
    ]


def draw_call(point: Point, seed: int, device: str, scale: Scale) -> tuple[Call, Any]:
    """Returns the point's call, and eager's result on a copy of its operands."""
    key, name = f"{seed}/{point.name}", point.row["name"]
    choices, recipe = random.Random(f"{key}/scale"), RECIPES[name]
    low, high = scale.large if choices.random() < scale.large_share else scale.small
    size = math.exp(choices.uniform(math.log(low), math.log(high)))
    # A race of exponential times orders the dtypes by their weights.
    times = {each: choices.expovariate(rate) for each, rate in _DTYPE_WEIGHTS.items()}
    taken = set(point.row["dtypes"]).intersection(recipe.dtypes or times)
    for dtype in (
        getattr(torch, each) for each in sorted(taken, key=times.__getitem__)
    ):
        elements = min(int(size / dtype.itemsize), scale.max_elements)
        try:
            call = recipe.make(Draw(key, point.row, device, dtype, elements), name)
            return call, call.copy()()
        except RuntimeError as error:
            if "not implemented for" not in str(error):
                raise
    raise ValueError("PyTorch takes none of the row's dtypes")
