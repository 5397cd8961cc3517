"""Draws a point's sizes, layouts and values."""

import math
import random
from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor

from benchmarks.selection import Row

T = TypeVar("T")
# The least and the greatest value of an operand.
Domain = tuple[float, float]

_SIZES = (
    range(2, 9),
    range(9, 66),
    range(66, 1100),
    (16, 32, 64, 128, 256, 512),
    (768, 1024, 2048, 4096, 8192),
    (1023, 4099, 11008, 32000, 50257),
)
_CHANNELS = (1, 3, 3, 5, 16, 24, 32, 64, 64, 67, 96, 128, 256, 320, 512, 1280, 2048)
_EXTENTS = (7, 8, 13, 14, 16, 28, 32, 33, 56, 64, 75, 112, 128, 224, 299, 512, 1080)
_LENGTHS = (9, 50, 128, 197, 512, 1000, 1501, 4096, 16000, 48001)
_MAX_BATCH = 1024
_LAYOUTS = {
    "dense": 11,
    "permuted": 2,
    "channels_last": 2,
    "sliced": 2,
    "stepped": 1,
    "broadcast": 1,
}
_IMAGE_LAYOUTS = _LAYOUTS | {"channels_last": 7}
# The CPU's generator is slower than most ops, so values repeat there. A prime.
_CPU_PERIOD = 262_147


class Draw:
    """The random choices of one point, whose main operand has about `elements`."""

    def __init__(
        self, seed: str, row: Row, device: str, dtype: torch.dtype, elements: int
    ) -> None:
        self.row, self.device, self.dtype, self.elements = row, device, dtype, elements
        self.random = random.Random(seed)
        self._layout_seed = self.random.random()
        self._generator = torch.Generator(device)
        self._generator.manual_seed(self.random.getrandbits(62))

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def between(self, least: int, most: int) -> int:
        """Returns an integer whose logarithm is uniform."""
        logarithm = self.random.uniform(math.log(least), math.log(most + 1))
        return max(least, min(most, int(math.exp(logarithm))))

    def size(self) -> int:
        return self.random.choice(self.random.choice(_SIZES))

    def sizes(
        self, *ranks: int, share: float = 1, longest: float = math.inf
    ) -> list[int]:
        """One dim takes what the others leave of a `share` of the elements."""
        rank = self.pick(*ranks or (1, 2, 2, 2, 3, 3, 4, 4))
        count = max(self.elements * share, 2 ** (rank + 2))
        while True:
            sizes = [self.size() for _ in range(rank - 1)]
            rest = int(count / math.prod(sizes))
            if rest < 2 or (rest > longest and rank > 1):
                continue
            if rest >= 64 and self.chance():
                rest -= rest % 8
            sizes.insert(self.pick(0, 0, self.random.randrange(rank)), rest)
            return sizes

    def image(self, dims: int, share: float = 1, planes: int = 1 << 19) -> list[int]:
        """Returns a batch, channels and `dims` extents, with at most `planes`."""
        count = max(self.elements * share, 128)
        while True:
            channels = self.pick(*_CHANNELS)
            extents = [self.pick(*_EXTENTS if dims > 1 else _LENGTHS)] * dims
            if dims > 1 and self.chance(0.3):
                extents[-1] = self.pick(*_EXTENTS)
            batch = round(count / channels / math.prod(extents))
            if 1 <= batch <= _MAX_BATCH and batch * channels <= planes:
                return [batch, channels, *extents]

    def list_sizes(self, share: float = 1) -> list[list[int]]:
        """Returns the sizes of a model's parameters, which differ widely."""
        weights = [self.between(1, 1000) for _ in range(self.between(2, 24))]
        return [self.sizes(1, 2, share=share * w / sum(weights)) for w in weights]

    def dim(self, sizes: Sequence[int]) -> int:
        return self.pick(len(sizes) - 1, *[self.random.randrange(len(sizes))] * 2)

    def dims(self, sizes: Sequence[int]) -> list[int]:
        if self.chance(0.6):
            return [self.dim(sizes)]
        count = self.random.randint(1, len(sizes))
        return sorted(self.random.sample(range(len(sizes)), count))

    def broadcast(self, sizes: Sequence[int]) -> list[int]:
        """Returns sizes that broadcast to these, and most often are these."""
        if self.chance(0.65):
            return list(sizes)
        return [self.pick(1, size) for size in sizes]

    def tensor(
        self,
        sizes: Sequence[int],
        domain: Domain | None = None,
        dtype: torch.dtype | None = None,
        *,
        layout: str | None = None,
        image: bool = False,
        writable: bool = False,
    ) -> Tensor:
        """Returns an operand. Those of one point mostly share their layout."""
        choices = random.Random(self._layout_seed) if self.chance(0.8) else self.random
        weights = _IMAGE_LAYOUTS if image else _LAYOUTS
        layout = layout or choices.choices(list(weights), list(weights.values()))[0]
        if not sizes or (writable and layout == "broadcast"):
            layout = "dense"
        strides, offset, stored = _lay_out(sizes, layout, choices)
        values = self._values(stored, domain, dtype or self.dtype)
        return values.as_strided(sizes, strides, offset)

    def dense(
        self,
        sizes: Sequence[int],
        domain: Domain | None = None,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        return self.tensor(sizes, domain, dtype, layout="dense")

    def mask(self, sizes: Sequence[int]) -> Tensor:
        share = self.pick(0.02, 0.15, 0.5, 0.5, 0.9)
        return self.tensor(sizes, (0, share), torch.bool)

    def indices(self, sizes: Sequence[int], below: int) -> Tensor:
        return torch.randint(
            below, tuple(sizes), generator=self._generator, device=self.device
        )

    def permutation(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self._generator, device=self.device)

    def _values(self, count: int, domain: Domain | None, dtype: torch.dtype) -> Tensor:
        """For bools, the domain's upper end is the share that is true."""
        length = min(count, _CPU_PERIOD) if self.device == "cpu" else count
        values = torch.empty(length, device=self.device)
        if dtype == torch.bool:
            share = domain[1] if domain and domain[1] < 1 else 0.5
            values = values.uniform_(generator=self._generator) < share
        elif not dtype.is_floating_point:
            low, high = domain or (-100 if dtype.is_signed else 0, 100)
            values.random_(math.ceil(low), int(high) + 1, generator=self._generator)
        elif domain:
            values.uniform_(*domain, generator=self._generator)
        else:
            values.normal_(generator=self._generator)
        values = values.to(dtype)
        return values.repeat(-(-count // length)) if length < count else values


def _lay_out(
    sizes: Sequence[int], layout: str, choices: random.Random
) -> tuple[list[int], int, int]:
    """Returns the strides, the offset, and the elements of the storage."""
    order, whole = list(range(len(sizes))), list(sizes)
    dim, start, step = choices.randrange(len(sizes) or 1), 0, 1
    match layout:
        case "permuted":
            choices.shuffle(order)
            if order == sorted(order):
                order.reverse()
        case "channels_last" if len(sizes) > 2:
            order.append(order.pop(1))
        case "sliced":  # Trimmed at its ends, or one chunk of two or three.
            start = choices.choice([0, 1, 3, sizes[dim]])
            whole[dim] += start + choices.choice([1, 8, sizes[dim]])
        case "stepped":
            step = choices.choice([2, 2, 3])
            whole[dim] *= step
        case "broadcast" if len(sizes) > 1:
            whole[dim], step = 1, 0
    strides, stored = [0] * len(sizes), 1
    for each in reversed(order):
        strides[each] = stored * (step if each == dim else 1)
        stored *= whole[each]
    return strides, start and start * strides[dim], stored
