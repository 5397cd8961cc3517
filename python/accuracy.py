"""Prints the worst error of each unary float op, in ULP, on each device present.

The inputs are every 16-bit float, and every `--stride`-th float32. The reference is
PyTorch's float64 on that device.
"""

import argparse
import math
from collections.abc import Callable, Iterator

import torch
from torch.nn import functional

import gemops
from gemops import arrays

Function = Callable[[torch.Tensor], torch.Tensor]

NAMES = """rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh
cosh tanh asinh acosh atanh erf erfc erfinv sigmoid""".split()  # noqa: SIM905
# Each with a reference that does not cancel.
COMPOSITES: dict[str, tuple[Function, Function]] = {
    "gelu": (functional.gelu, lambda x: x * (torch.erfc(-x / math.sqrt(2)) / 2)),
    "gelu, tanh form": (
        lambda x: functional.gelu(x, approximate="tanh"),
        lambda x: x * torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    ),
    **{
        name: (getattr(functional, name),) * 2
        for name in (
            "silu",
            "softplus",
            "elu",
            "mish",
            "logsigmoid",
            "hardsigmoid",
            "hardswish",
        )
    },
}
CHUNK = 1 << 24


def inputs(dtype: torch.dtype, stride: int, device: str) -> Iterator[torch.Tensor]:
    if dtype != torch.float32:
        yield torch.arange(-(2**15), 2**15, device=device).short().view(dtype)
        return
    for start in range(-(2**31), 2**31, CHUNK * stride):
        stop = min(start + CHUNK * stride, 2**31)
        yield torch.arange(start, stop, stride, device=device).int().view(dtype)


def worst_ulps(actual: torch.Tensor, exact: torch.Tensor) -> float:
    limits = torch.finfo(actual.dtype)
    _, exponent = exact.abs().clamp(limits.tiny, limits.max).frexp()
    error = (
        (actual.double() - exact).abs() / (exponent - 1).double().exp2() / limits.eps
    )
    rounded = exact.to(actual.dtype)
    agrees = ~rounded.isfinite() & (
        (actual == rounded) | (actual.isnan() & rounded.isnan())
    )
    return float(error.masked_fill(agrees, 0).nan_to_num(math.inf, math.inf).max())


def measure(
    pair: tuple[Function, Function], dtypes: list[torch.dtype], stride: int, device: str
) -> float:
    function, reference = pair
    worst = 0.0
    for dtype in dtypes:
        for x in inputs(dtype, stride, device):
            with gemops.use():
                actual = function(x)
            worst = max(worst, worst_ulps(actual, reference(x.double())))
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stride", type=int, default=257, help="on the CPU")
    parser.add_argument("--gpu-stride", type=int, default=7)
    options = parser.parse_args()
    strides = {"cpu": options.stride}
    if torch.cuda.is_available():
        strides["cuda"] = options.gpu_stride
    kinds = {"float32": [torch.float32], "halves": [torch.float16, torch.bfloat16]}
    columns = [(device, kind) for device in strides for kind in kinds]
    print("| Op |", " | ".join(f"{device}: {kind}" for device, kind in columns), "|")
    print("|---|" + "--:|" * len(columns))
    # enable() would leave some of these to PyTorch.
    pairs = {name: (getattr(arrays, name), getattr(torch, name)) for name in NAMES}
    pairs |= COMPOSITES
    for name, pair in pairs.items():
        errors = (measure(pair, kinds[k], strides[d], d) for d, k in columns)
        print(
            f"| `{name}` |",
            " | ".join(f"{error:.2f}" for error in errors),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
