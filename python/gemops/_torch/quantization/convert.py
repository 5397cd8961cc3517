"""Finds a model's linear layers, and replaces them."""

import sys
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import nn

from gemops._torch.quantization.formats import FORMATS, encode
from gemops._torch.quantization.layer import QuantizedLinear

_GROUP_SIZES = (128, 64, 32)
_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def convert(
    model: Any, weights: str, group_size: int | str | None, exclude: list[str]
) -> None:
    """See `gemops.quantize`."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"the model must be a Module, not {type(model).__name__}")
    if weights not in FORMATS:
        raise ValueError(f"weights must be one of {list(FORMATS)}, not {weights!r}")
    dtype, default_group_size = FORMATS[weights]
    group_size = default_group_size if group_size is None else group_size
    if group_size not in (*_GROUP_SIZES, "row"):
        raise ValueError(f"group_size must be 32, 64, 128 or 'row', not {group_size!r}")

    # Only names are kept, so that each weight is freed when its layer is replaced.
    places = _places(model, exclude)
    for name, *_ in places:
        _check(name, model.get_submodule(name), dtype)
    for names in places:
        layer: Any = model.get_submodule(names[0])
        weight = _weight_of(layer)
        codes, scales = encode(weight, dtype, _groups(weight.shape[1], group_size))
        quantized = QuantizedLinear(codes, scales, layer.bias).train(layer.training)
        for name in names:
            model.set_submodule(name, quantized)
    _untie_head(model)


def _is_linear(module: nn.Module) -> bool:
    """Subclasses do not count, since they may do more than the product."""
    conv1d = getattr(sys.modules.get("transformers.pytorch_utils"), "Conv1D", None)
    return type(module) in (nn.Linear, conv1d)


def _weight_of(layer: Any) -> torch.Tensor:
    """As [outputs, inputs]."""
    weight: torch.Tensor = layer.weight
    return weight if isinstance(layer, nn.Linear) else weight.T


def _places(model: nn.Module, exclude: list[str]) -> list[list[str]]:
    """For each layer to convert, all the names under which the model holds it."""
    modules = dict(model.named_modules(remove_duplicate=False))
    excluded = set()
    for pattern in exclude:
        matches = [each for name, each in modules.items() if fnmatchcase(name, pattern)]
        if not matches:
            raise ValueError(f"exclude names {pattern!r}, but no module is called so")
        excluded |= {inner for each in matches for inner in each.modules()}
    places: dict[nn.Module, list[str]] = {}
    for name, module in modules.items():
        if name and _is_linear(module) and module not in excluded:
            places.setdefault(module, []).append(name)
    if not places:
        raise ValueError(
            "the model holds no nn.Linear or Conv1D to convert."
            " A layer by itself must be wrapped, as in nn.Sequential(layer)"
        )
    return list(places.values())


def _check(name: str, layer: nn.Module, dtype: torch.dtype) -> None:
    weight = _weight_of(layer)
    if layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer):
        problem = "is in a layer with hooks, which its replacement would lose"
    elif weight.dtype not in _DTYPES or weight.numel() == 0:
        problem = f"is {weight.dtype} of sizes {list(weight.shape)}"
    elif weight.is_meta:
        problem = "is on the meta device"
    elif dtype == torch.uint8 and weight.shape[1] % 2:
        problem = "has an odd number of inputs, and int4 packs pairs"
    elif not (weight.max().isfinite() and weight.min().isfinite()):
        problem = "has an infinity or a NaN"
    else:
        return
    raise ValueError(f"the weight of {name} {problem}; exclude={name!r} leaves it")


def _groups(width: int, group_size: int | str) -> int:
    if isinstance(group_size, str):
        return 1
    sizes = (x for x in _GROUP_SIZES if x <= group_size and width % x == 0)
    return width // next(sizes, width)


def _untie_head(model: Any) -> None:
    """Tells a transformers model that a converted head has left its embedding."""
    find_head = getattr(model, "get_output_embeddings", None)
    if find_head is not None and isinstance(find_head(), QuantizedLinear):
        # Other models may share the config, so only this one's lists change.
        model._tied_weights_keys = None
        model.all_tied_weights_keys = {}
