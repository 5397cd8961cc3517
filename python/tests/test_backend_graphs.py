"""Seeded random graphs through the back end, against their ops one by one."""

import copy
import random
from unittest import mock

import pytest
import torch

from compiling import (
    check_bits,
)
from gemops._torch.backend import segments
from support import any_layout

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


_STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b.sum(-1, keepdim=True).gt(1e30).logical_not(),
    lambda a, b: a - b * 0.3,
    lambda a, b: a / 7,
    lambda a, b: 1 - a,
    lambda a, b: torch.where(a > b, a, b),
    lambda a, b: a.float().sigmoid(),
    lambda a, b: a.to(torch.bfloat16),
    lambda a, b: a.clamp(0, 9).to(torch.int32) // 2,
    lambda a, b: a.masked_fill(b < 1, 3),
    lambda a, b: a.add_(1),
    lambda a, b: a.mul_(b.to(a.dtype)),
    lambda a, b: a[..., ::2].mul_(2),
    lambda a, b: a.transpose(0, -1),
    lambda a, b: a.transpose(0, -1).contiguous().transpose(0, -1),
    lambda a, b: a[None].expand(2, *a.shape)[1],
    lambda a, b: a.reshape(-1).reshape(a.shape),
    lambda a, b: torch.cat([a[..., 1:], -a[..., :1]], -1),
    lambda a, b: a - a.amax(-1, keepdim=True),
    lambda a, b: a.cumsum(0).gt(1e30) + a,
    lambda a, b: torch.zeros_like(a) + b,
    lambda a, b: a.half().amin().float() + b.flip(0),
    lambda a, b: a.flip(-1),
    lambda a, b: a.roll((1, -2), (0, -1)),
    lambda a, b: torch.nn.functional.pad(a, (2, 1), value=1)[..., 1:-2],
]


def check_random_graph(seed, device):
    rng = random.Random(seed)
    sizes = [rng.choice([0, 1, 2, 3, 3, 8, 8, 33]) for _ in range(rng.randint(1, 3))]
    dtypes = [torch.float32, torch.float32, torch.float16, torch.bfloat16, torch.int64]
    inputs = [
        torch.empty_like(any_layout(rng, own, rng.choice(dtypes), device)).random_(5)
        for own in (sizes, sizes, [rng.choice([1, size]) for size in sizes])
    ]
    recipe, values = [], copy.deepcopy(inputs)
    while len(recipe) < 10:
        call = (
            rng.choice(_STEPS),
            rng.randrange(len(values)),
            rng.randrange(len(values)),
        )
        try:
            values.append(call[0](values[call[1]], values[call[2]]))
        except (RuntimeError, IndexError):
            continue
        recipe.append(call)

    def function(*inputs):
        values = list(inputs)
        for step, a, b in recipe:
            values.append(step(values[a], values[b]))
        return [each * 1 for each in values[-3:]]

    # Large tensors are scheduled with more care.
    with mock.patch.object(segments, "_LARGE", 1 if seed % 2 else segments._LARGE):
        check_bits(function, *inputs, dynamic=seed % 4 == 0)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed, device):
    check_random_graph(seed, device)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30, 1000))
def test_many_random_graphs(seed, device):
    check_random_graph(seed, device)
