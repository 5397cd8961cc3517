"""Times fused chains of pointwise steps against the time of their bytes."""

import argparse
import functools
import itertools
from collections.abc import Callable

import torch
from torch import Tensor

import gemops
from benchmarks import torch_device
from benchmarks.methods import Contender, Method

# Of the running value, and of two other tensors.
Step = Callable[[Tensor, Tensor, Tensor], Tensor]

_ELEMENTS = 1 << 25
_WITH_TENSORS: list[Step] = [
    lambda x, a, b: x * a,
    lambda x, a, b: x + b,
    lambda x, a, b: x * 0.75,
    lambda x, a, b: x - a,
    lambda x, a, b: x + 0.5,
]
_WITH_NUMBERS: list[Step] = [lambda x, a, b: x * 0.75, lambda x, a, b: x + 0.5]
_ACTIVATIONS: list[Step] = [
    *_WITH_TENSORS[:2],
    lambda x, a, b: x.tanh(),
    *_WITH_TENSORS[2:],
    lambda x, a, b: x.relu(),
    *_WITH_TENSORS[:2],
    lambda x, a, b: x.sigmoid(),
]
# Each with the number of tensors that it reads.
_KINDS = {
    "arithmetic on three tensors": (_WITH_TENSORS, 3),
    "arithmetic on one tensor": (_WITH_NUMBERS, 1),
    "activations on three tensors": (_ACTIVATIONS, 3),
}


def chain(steps: list[Step], x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    for step in steps:
        x = step(x, a, b)
    return x


def time_chain(steps: list[Step], operands: Tensor, method: Method) -> float:
    torch.compiler.reset()
    inputs = [each.clone() for each in operands]
    fused = torch.compile(functools.partial(chain, steps), backend="gemops")
    with gemops.use():
        expected = chain(steps, *inputs)
    for _ in range(2):
        if not torch.equal(fused(*inputs), expected):
            raise RuntimeError("a fused chain differs from its ops")
        gemops.wait_for_kernels()
    return method.time([Contender(lambda _: fused(*inputs))], 1)[0]


def add_flags(parser: argparse.ArgumentParser) -> None:
    torch_device.add_device_flag(parser)


def main(options: argparse.Namespace) -> None:
    device = options.device
    method = torch_device.make_method(device, 15 if device == "cpu" else 0)
    rate = method.bytes_per_second(*torch_device.limit_loops(device))
    columns = list(itertools.product((torch.float32, torch.bfloat16), (5, 10, 30)))
    names = (f"{str(dtype).removeprefix('torch.')}, {n}" for dtype, n in columns)
    print(f"Time over the limit of {rate / 1e9:.0f} GB/s, by dtype and steps:\n")
    print(f"| Chain | {' | '.join(names)} |\n|---|{'--:|' * len(columns)}")
    operands = torch.rand(3, _ELEMENTS, device=device)
    for name, (cycle, tensors) in _KINDS.items():
        ratios = []
        for dtype, length in columns:
            steps = list(itertools.islice(itertools.cycle(cycle), length))
            limit = (tensors + 1) * _ELEMENTS * dtype.itemsize / rate
            seconds = time_chain(steps, operands.to(dtype), method)
            ratios.append(f"{seconds / (limit + method.launch_seconds):.2f}")
        print(f"| {name} | {' | '.join(ratios)} |", flush=True)
