"""A case's tensors, as layouts and bytes that any runner can put in memory."""

import functools
import math
import random
import struct
from dataclasses import dataclass, replace

# For the struct module. A bfloat16 is the upper half of a float32.
ELEMENT_FORMATS = {
    "bool": "?",
    "uint8": "B",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "float16": "e",
    "bfloat16": "H",
    "float32": "f",
    "float64": "d",
}

# Drawing every element would take far longer than the ops do, so values repeat.
# The period is prime, to line up with no row, and too long for a branch
# predictor to learn.
_PERIOD = 262_147


@dataclass(frozen=True)
class Input:
    """Random elements, and the strided view of them that an op sees."""

    dtype: str
    half_zero: bool
    stored: int
    offset: int
    sizes: list[int]
    strides: list[int]
    positive: bool = False
    below: int = 0  # If not 0, the elements are indices for a dim of this size.
    # If not empty, bools that repeat: so many that are true, then so many false.
    runs: tuple[int, ...] = ()

    @classmethod
    def dense(cls, dtype: str, count: int, half_zero: bool) -> "Input":
        return cls(dtype, half_zero, count, 0, [count], [1])

    @property
    def element_bytes(self) -> int:
        return struct.calcsize(ELEMENT_FORMATS[self.dtype])

    @property
    def distinct_bytes(self) -> int:
        """The view's bytes; an expanded element counts once."""
        dims = zip(self.sizes, self.strides, strict=True)
        counts = (size if stride else min(size, 1) for size, stride in dims)
        return self.element_bytes * math.prod(counts)

    def values(self, seed: int) -> bytes:
        """Returns the first stored elements. The rest repeat them."""
        if self.runs:
            return b"\1" * self.runs[0] + b"\0" * self.runs[1]
        if self.below:
            # A short period would leave most of a table unread.
            count = min(self.stored, max(_PERIOD, 4 * self.below))
            return _indices(self.dtype, self.below, count, seed)
        first = random.Random(seed).randrange(_PERIOD) * self.element_bytes
        length = min(self.stored, _PERIOD) * self.element_bytes
        return _two_periods(self.dtype, self.half_zero, self.positive)[
            first : first + length
        ]

    def reshape(self, sizes: list[int]) -> "Input":
        dims = zip(self.sizes, self.strides, _row_major(self.sizes), strict=True)
        if any(size > 1 and stride != dense for size, stride, dense in dims):
            raise ValueError("only a row-major tensor can be reshaped")
        if known := -math.prod(sizes):
            sizes = [math.prod(self.sizes) // known if n == -1 else n for n in sizes]
        if math.prod(sizes) != math.prod(self.sizes):
            raise ValueError(f"cannot reshape {self.sizes} to {sizes}")
        return replace(self, sizes=sizes, strides=_row_major(sizes))

    def permute(self, dims: list[int]) -> "Input":
        every = range(len(self.sizes))
        if sorted(every[dim] for dim in dims) != list(every):
            raise ValueError(f"{dims} is no order of {len(every)} dims")
        sizes, strides = ([x[dim] for dim in dims] for x in (self.sizes, self.strides))
        return replace(self, sizes=sizes, strides=strides)

    def expand(self, wanted: list[int]) -> "Input":
        new = len(wanted) - len(self.sizes)
        sizes, strides = [1] * new + self.sizes, [0] * new + self.strides
        for dim, size in zip(range(len(sizes)), wanted, strict=True):
            if size not in (-1, sizes[dim]):
                if sizes[dim] != 1 or size < 0:
                    raise ValueError(f"cannot expand {self.sizes} to {wanted}")
                sizes[dim], strides[dim] = size, 0
        return replace(self, sizes=sizes, strides=strides)

    def slice(self, dim: int, bounds: range) -> "Input":
        kept = range(self.sizes[dim])[bounds.start : bounds.stop : bounds.step]
        sizes, strides = list(self.sizes), list(self.strides)
        offset = self.offset + kept.start * strides[dim] if kept else 0
        sizes[dim], strides[dim] = len(kept), strides[dim] * kept.step
        return replace(self, offset=offset, sizes=sizes, strides=strides)


def _row_major(sizes: list[int]) -> list[int]:
    return [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]


@functools.cache
def _two_periods(dtype: str, half_zero: bool, positive: bool) -> bytes:
    generator = random.Random(dtype)
    values: list[float]
    if "float" in dtype:
        values = [generator.gauss(0, 1) for _ in range(_PERIOD)]
    else:
        most = {"bool": 1, "uint8": 255, "int8": 127}.get(dtype, 1000)
        least = -most if dtype.startswith("int") else 1
        choices = [value for value in range(least, most + 1) if value]
        values = list(generator.choices(choices, k=_PERIOD))
    if positive:
        values = [abs(value) for value in values]
    if half_zero:
        values = [value if generator.getrandbits(1) else 0 for value in values]
    if dtype == "bfloat16":
        halves = memoryview(struct.pack(f"{_PERIOD}f", *values)).cast("H")
        return 2 * halves[1::2].tobytes()
    return 2 * struct.pack(f"{_PERIOD}{ELEMENT_FORMATS[dtype]}", *values)


@functools.cache
def _indices(dtype: str, below: int, count: int, seed: int) -> bytes:
    values = random.Random(seed).choices(range(below), k=count)
    return struct.pack(f"{count}{ELEMENT_FORMATS[dtype]}", *values)
