"""`gemops.quantize`, which stores linear layers' weights in 8 or 4 bits.

convert  finds a model's layers, and replaces them
formats  rounds a weight to codes and scales
layer    the layer that unpacks them

`import gemops` imports this file, which must not import PyTorch.
"""

from collections.abc import Iterable
from typing import Literal, TypeVar

_Model = TypeVar("_Model")


def quantize(
    model: _Model,
    weights: Literal["int8", "float8", "int4"] = "int8",
    *,
    group_size: int | Literal["row"] | None = None,
    exclude: str | Iterable[str] = (),
) -> _Model:
    """Converts a model's linear layers in place, for inference, and returns the model.

    Each `nn.Linear`, and each `Conv1D` of transformers, becomes a layer that unpacks
    its weight in plain PyTorch. The back end fuses that into the product, so under
    `gemops.generate` or `torch.compile` the unpacked weight is never stored.

    Args:
        model: A `torch.nn.Module`.
        weights: The format. "float8" is e4m3, and "int4" packs two weights in a byte.
        group_size: How many weights of a row share a scale: 32, 64, 128 or "row". The
            default is "row" for 8 bits, and 32 for 4. A layer whose width it does not
            divide gets the largest smaller size that does, or else "row".
        exclude: The names of layers to leave, or of modules that hold them, as
            `named_modules()` gives them. Shell wildcards are allowed.

    Raises:
        ValueError: An argument is invalid, a name matches nothing, no layer can be
            converted, or a weight is not finite. The model is unchanged.
    """
    from gemops._torch.quantization import convert

    patterns = [exclude] if isinstance(exclude, str) else list(exclude)
    convert.convert(model, weights, group_size, patterns)
    return model
