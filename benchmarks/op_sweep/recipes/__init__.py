"""A recipe for each row of the op table. Importing a module registers its own."""

from benchmarks.op_sweep.recipes import (  # noqa: F401
    indexing,
    normalize,
    pointwise,
    products,
    reductions,
    selecting,
    shapes,
    training,
    windows,
)
from benchmarks.op_sweep.recipes.registry import RECIPES, Recipe

__all__ = ["RECIPES", "Recipe"]
