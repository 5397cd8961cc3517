"""The recipes, each of which draws a valid call of a row of the op table."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from benchmarks.op_sweep.call import Call
from benchmarks.op_sweep.draw import Draw

FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = ("uint8", "int8", "int16", "int32", "int64", *FLOATS)

Maker = TypeVar("Maker", bound=Callable[[Draw, str], Call])


@dataclass(frozen=True)
class Recipe:
    # Takes the row's name.
    make: Callable[[Draw, str], Call]
    # Narrows the row's dtypes. PyTorch's "not implemented for" narrows them too.
    dtypes: Collection[str] | None
    cuda_only: bool


RECIPES: dict[str, Recipe] = {}


def recipe(
    names: str, dtypes: Collection[str] | None = None, cuda_only: bool = False
) -> Callable[[Maker], Maker]:
    """Makes a function the recipe of the rows in `names`, which spaces separate."""

    def register(make: Maker) -> Maker:
        for name in names.split():
            assert name not in RECIPES, f"{name} has two recipes"
            RECIPES[name] = Recipe(make, dtypes, cuda_only)
        return make

    return register
