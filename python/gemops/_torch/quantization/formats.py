"""Rounds a weight to codes and scales."""

from typing import NamedTuple

import torch
from torch import Tensor


class Format(NamedTuple):
    dtype: torch.dtype
    default_group_size: int | str


FORMATS = {
    "int8": Format(torch.int8, "row"),
    "float8": Format(torch.float8_e4m3fn, "row"),
    "int4": Format(torch.uint8, 32),
}
# Rows are rounded about so many weights at a time, which bounds the temporaries.
_CHUNK = 1 << 24


def encode(weight: Tensor, dtype: torch.dtype, groups: int) -> tuple[Tensor, Tensor]:
    """Returns the codes of an [n, k] weight, and [n, groups] scales in its dtype."""
    chunks = torch.split(weight.detach(), max(1, _CHUNK // weight.shape[1]))
    codes, scales = zip(*(_encode(x, dtype, groups) for x in chunks), strict=True)
    return torch.cat(codes).view(dtype), torch.cat(scales)


def _encode(rows: Tensor, dtype: torch.dtype, groups: int) -> tuple[Tensor, Tensor]:
    """As `encode`, with the codes as bytes."""
    values = rows.float().contiguous().view(len(rows), groups, -1)
    if dtype == torch.uint8:
        # The codes stand for -8 to 7. The scale takes the sign that gives the
        # largest weight -8, so that all 16 are of use.
        low, high = -8.0, 7.0
        scales = values.gather(-1, values.abs().argmax(-1, keepdim=True)) / low
    else:
        high = 127.0 if dtype == torch.int8 else torch.finfo(dtype).max
        low = -high
        scales = values.abs().amax(-1, keepdim=True) / high
    # The codes are found for the scales as they are stored.
    scales = scales.to(rows.dtype)
    ratios = (values / scales).nan_to_num_(0.0).clamp_(low, high).flatten(1)
    if dtype == torch.uint8:
        nibbles = ratios.round_().add_(8).to(dtype)
        codes = nibbles[:, 0::2] | nibbles[:, 1::2] << 4
    else:
        codes = (ratios.round_() if dtype == torch.int8 else ratios).to(dtype)
    return codes.view(torch.uint8), scales.squeeze(-1)
