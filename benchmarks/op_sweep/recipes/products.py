"""Recipes for the products of a weight with few rows."""

from benchmarks.op_sweep.call import Call, call
from benchmarks.op_sweep.draw import Draw
from benchmarks.op_sweep.recipes.registry import recipe


@recipe("addmm mm mv")
def _product(d: Draw, name: str) -> Call:
    widths = (64, 256, 576, 768, 1000, 2048, 3072, 4096, 4099, 8192, 14336)
    fitting = [width for width in widths if width * width <= 8 * d.elements]
    inputs = d.pick(*fitting[-6:] or [8])
    outputs = max(d.elements // inputs, 8)
    if d.chance(0.7):
        outputs -= outputs % 8
    layout = d.pick("dense", "dense", "dense", "permuted", "sliced")
    weight = d.tensor([outputs, inputs], layout=layout)
    if name == "mv":
        return call(name, weight, d.dense([inputs]))
    bias = [d.dense([outputs])] if name == "addmm" else []
    return call(name, *bias, d.dense([d.between(1, 16), inputs]), weight.T)
