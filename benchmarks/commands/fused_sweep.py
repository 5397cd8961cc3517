"""Times fused formulas beside eager, on shapes and layouts that a seed draws.

It looks for cliffs: short and odd dims, slices, steps, permutations and broadcasts.
"""

import argparse
import math
import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

import gemops
from benchmarks import torch_device
from benchmarks.methods import Contender, Method

# Of two tensors that broadcast, and a dim along which the first has over one element.
Formula = Callable[[Tensor, Tensor, int], Tensor]


def _shifted(x: Tensor, dim: int, start: int, less: int) -> Tensor:
    return x.narrow(dim, start, x.shape[dim] - less)


def _standardize(x: Tensor, y: Tensor, dim: int) -> Tensor:
    centred = x - x.mean(dim, keepdim=True)
    return centred * torch.rsqrt((centred * centred).mean(dim, keepdim=True) + 1) * y


def _stencil(x: Tensor, y: Tensor, dim: int) -> Tensor:
    value = (x * y).sin().exp()
    return _shifted(value, dim, 1, 1) - _shifted(value, dim, 0, 1)


def _look_up(x: Tensor, y: Tensor, dim: int) -> Tensor:
    index = torch.arange(x.shape[dim], device=x.device) * 7 % x.shape[dim]
    return x.index_select(dim, index) * y


def _others(x: Tensor, dim: int) -> list[int]:
    return [each for each in range(x.ndim) if each != dim]


_FORMULAS: dict[str, Formula] = {
    "affine": lambda x, y, dim: (x * y + 1).relu(),
    "gate": lambda x, y, dim: torch.where(x > y, x.sigmoid(), x * y),
    "squared error": lambda x, y, dim: (x - y).pow(2).mean(),
    "distance": lambda x, y, dim: (x - y).pow(2).sum(dim).sqrt(),
    "peak": lambda x, y, dim: (x + y).abs().amax(dim),
    "channel mean": lambda x, y, dim: (x * y).mean(_others(x, dim)),
    "share": lambda x, y, dim: (x * y).exp() / (x * y).exp().sum(dim, keepdim=True),
    "standardize": _standardize,
    "variation": lambda x, y, dim: (
        (_shifted(x, dim, 1, 1) - _shifted(x, dim, 0, 1)).abs().mean()
    ),
    "stencil": _stencil,
    "roll": lambda x, y, dim: (x.roll(1, dim) + x.roll(-1, dim)) * y,
    "pad": lambda x, y, dim: functional.pad(x, (1, 2)).tanh() * 2,
    "join": lambda x, y, dim: torch.cat((x + y, x - y), dim),
    "look up": _look_up,
}
_DTYPES = (torch.float32, torch.float32, torch.bfloat16, torch.float16)
_SIZES = (range(2, 9), range(2, 9), range(9, 34), range(34, 600), (16, 64, 256, 1024))
_LAYOUTS = ("dense", "dense", "sliced", "stepped", "permuted")
# A case counts as a loss from this many times eager's time.
_LOSS = 1.2


@dataclass(frozen=True)
class Case:
    formula: str
    x: Tensor
    y: Tensor
    dim: int

    def __str__(self) -> str:
        layouts = (f"{list(t.shape)} by {list(t.stride())}" for t in (self.x, self.y))
        dtype = str(self.x.dtype).removeprefix("torch.")
        return f"{self.formula} along {self.dim}, {dtype} {' and '.join(layouts)}"


def _draw_sizes(draw: random.Random) -> list[int]:
    """One dim takes what the others leave of 2^16 to 2^22 elements."""
    count = 2 ** draw.uniform(16, 22)
    while True:
        sizes = [draw.choice(draw.choice(_SIZES)) for _ in range(draw.randint(1, 3))]
        if (rest := int(count / math.prod(sizes))) > 1:
            sizes.insert(draw.choice([0, 0, draw.randint(0, len(sizes))]), rest)
            return sizes


def _draw_tensor(draw: random.Random, sizes: list[int], like: Tensor) -> Tensor:
    layout, dim = draw.choice(_LAYOUTS), draw.randrange(len(sizes))
    if layout == "permuted":
        order = draw.sample(range(len(sizes)), len(sizes))
        stored = like.new_empty([sizes[each] for each in order]).uniform_()
        return stored.permute([order.index(each) for each in range(len(sizes))])
    step = 2 if layout == "stepped" else 1
    start = draw.randint(1, 3) if layout == "sliced" else 0
    whole = [*sizes[:dim], start + step * sizes[dim], *sizes[dim + 1 :]]
    index = (*[slice(None)] * dim, slice(start, None, step))
    return like.new_empty(whole).uniform_()[index]


def draw_case(seed: str, device: str) -> Case:
    draw = random.Random(seed)
    like = torch.empty(0, dtype=draw.choice(_DTYPES), device=device)
    sizes = _draw_sizes(draw)
    broadcast = [size if draw.random() < 0.7 else 1 for size in sizes]
    return Case(
        draw.choice(list(_FORMULAS)),
        _draw_tensor(draw, sizes, like),
        _draw_tensor(draw, broadcast, like),
        draw.randrange(len(sizes)),
    )


def time_case(case: Case, method: Method) -> list[float]:
    """Returns the seconds of the fused formula, and of eager's."""
    torch.compiler.reset()
    formula, inputs = _FORMULAS[case.formula], (case.x, case.y, case.dim)
    fused = torch.compile(formula, backend="gemops", dynamic=False)
    expected = formula(*inputs)
    # Sums run in another order, and a formula may subtract values of up to 3.
    tolerance = max(8 * torch.finfo(expected.dtype).eps, 1e-4)
    for _ in range(2):
        torch.testing.assert_close(
            fused(*inputs), expected, rtol=tolerance, atol=tolerance, msg=str(case)
        )
        gemops.wait_for_kernels()
    contenders = [lambda _: fused(*inputs), lambda _: formula(*inputs)]
    return method.time(list(map(Contender, contenders)), 1)


def add_flags(parser: argparse.ArgumentParser) -> None:
    torch_device.add_device_flag(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200, help="of the cases")
    parser.add_argument("--all", action="store_true", help="list more than the losses")


def main(options: argparse.Namespace) -> None:
    method = torch_device.make_method(options.device, 0)
    print(f"On {torch_device.hardware(options.device)}:\n")
    print("| Case | back end, µs | eager, µs | Speed-up |\n|---|--:|--:|--:|")
    ratios = []
    for number in range(options.count):
        case = draw_case(f"{options.seed}/{number}", options.device)
        ours, eager = time_case(case, method)
        ratios.append(eager / ours)
        if options.all or ours > _LOSS * eager:
            figures = f"{ours * 1e6:.0f} | {eager * 1e6:.0f} | {eager / ours:.2f}"
            print(f"| {number}: {case} | {figures} |", flush=True)
    losses = sum(ratio * _LOSS < 1 for ratio in ratios)
    print(
        f"\nThe back end is {statistics.geometric_mean(ratios):.2f}x as fast as eager. "
        f"In {losses} of {len(ratios)} cases it takes over {_LOSS} times as long, "
        f"and at worst {1 / min(ratios):.2f} times."
    )
