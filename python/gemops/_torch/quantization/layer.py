"""A linear layer that unpacks its weight from codes and scales."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


class QuantizedLinear(nn.Module):
    """`F.linear` with a weight of [out_features, in_features] in 8 or 4 bits.

    Attributes:
        codes: int8 or float8, one for each weight; or uint8, with an even column's
            code in the low four bits and the next column's in the high four.
        scales: [out_features, groups], for equal groups of consecutive columns.
    """

    codes: Tensor
    scales: Tensor

    def __init__(self, codes: Tensor, scales: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.out_features = codes.shape[0]
        self.in_features = codes.shape[1] * (2 if codes.dtype == torch.uint8 else 1)
        self.register_buffer("codes", codes)
        self.register_buffer("scales", scales)
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self._unpack(x.dtype), self.bias)

    @property
    def weight(self) -> Tensor:
        """An unpacked copy, for code that reads a layer's weight itself."""
        return self._unpack(self.scales.dtype)

    def _unpack(self, dtype: torch.dtype) -> Tensor:
        codes, scales = self.codes, self.scales.to(dtype)
        if codes.dtype == torch.uint8:
            w = torch.stack((codes & 15, codes >> 4), -1).flatten(-2).to(dtype) - 8
        else:
            w = codes.to(dtype)
        n, k = w.shape
        return (w.view(n, scales.shape[1], -1) * scales[..., None]).view(n, k)

    def extra_repr(self) -> str:
        name = "int4" if self.codes.dtype == torch.uint8 else str(self.codes.dtype)
        return (
            f"in_features={self.in_features}, out_features={self.out_features},"
            f" bias={self.bias is not None}, weights={name.removeprefix('torch.')},"
            f" group_size={self.in_features // self.scales.shape[1]}"
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Moves float8 codes as bytes, since `to(dtype)` would widen any float."""
        dtype = self.codes.dtype
        self.codes = self.codes.view(torch.uint8)
        try:
            return super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        finally:
            self.codes = self.codes.view(dtype)

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, *arguments: Any
    ) -> None:
        """Refuses codes of another format, which copying would convert in silence."""
        codes = state.get(f"{prefix}codes")
        if isinstance(codes, Tensor) and codes.dtype != self.codes.dtype:
            errors = arguments[-1]
            errors.append(f"{prefix}codes are {codes.dtype}, not {self.codes.dtype}")
        else:
            super()._load_from_state_dict(state, prefix, *arguments)
