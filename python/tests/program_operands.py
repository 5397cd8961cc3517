"""The variables of a random program, and how a statement chooses among them."""

import functools
from dataclasses import dataclass, field

import torch

# How many calls are made of each program.
CALL_COUNT = 3
# A size is a tuple with its value in each call, and a shape is a list of sizes.
SIZE_ONE = (1,) * CALL_COUNT


def _overlaps_itself(x):
    """May also say so of some interleaved layouts that do not."""
    span = 1
    for stride, size in sorted(zip(x.stride(), x.shape, strict=True)):
        if size > 1 and stride < span:
            return True
        span += stride * (size - 1)
    return False


@dataclass(eq=False)
class Value:
    """A variable of the program that later statements may use."""

    name: str
    shape: list[tuple[int, ...]]
    dtype: torch.dtype
    # Whether every correct implementation gives it the same bits.
    is_exact: bool = True
    is_used: bool = False
    # What it holds in each call, after the statements so far.
    examples: list[torch.Tensor] = field(default_factory=list)

    def __str__(self):
        return self.name

    @property
    def kind(self):
        if self.dtype == torch.bool:
            return "bool"
        return "float" if self.dtype.is_floating_point else "int"

    @property
    def is_writable(self):
        return not any(map(_overlaps_itself, self.examples))

    def shares_memory_with(self, other):
        return any(map(torch._C._is_alias_of, self.examples, other.examples))

    def broadcasts_to(self, shape):
        pairs = zip(reversed(self.shape), reversed(shape), strict=False)
        return len(self.shape) <= len(shape) and all(
            a in (b, SIZE_ONE) for a, b in pairs
        )


class Operands:
    """Fills in a template. Each property is a placeholder, chosen on first use."""

    def __init__(self, builder, family, a):
        self._builder, self._family, self._rng = builder, family, builder.rng
        self.a = a
        self.v = f"v{len(builder.statements)}"
        self.read = [a]
        self.written = [a] if family.writes_operand else []

    def __getitem__(self, placeholder):
        return getattr(self, placeholder)

    def _operand(self, shape, kinds=("float",), may_broadcast=False):
        """The source of a value that has this shape, or of a new input."""
        candidates = [
            each
            for each in self._builder.values
            if each.kind in kinds
            and (each.broadcasts_to(shape) if may_broadcast else each.shape == shape)
            and (each.is_exact or not self._family.needs_exact_operands)
        ]
        if candidates and self._rng.random() < 0.75:
            value = self._rng.choice(candidates)
        else:
            if may_broadcast:
                kept = shape[self._rng.randint(0, len(shape)) :]
                shape = [self._rng.choice([size, size, SIZE_ONE]) for size in kept]
            value = self._builder.add_input(shape, self._rng.choice(kinds))
        self.read.append(value)
        # When a source overlaps the destination, PyTorch's result depends on its order
        # of writes, and gemops's does not.
        if any(map(value.shares_memory_with, self.written)):
            return f"{value}.clone()"
        return value.name

    def _in_dtype_of_a(self, shape):
        return f"{self._operand(shape)}.to({self.a}.dtype)"

    def _shapes_of_half(self):
        """In each call, the shape of `a` with half of `dim`, rounded up."""
        for example in self.a.examples:
            shape = list(example.shape)
            shape[self.dim] = (shape[self.dim] + 1) // 2
            yield shape

    def _index(self, template):
        """A new input, made of `a`'s shape and the shape of its half in each call."""
        return self._builder.add_private_input(
            template.format(
                shape=list(x.shape),
                size=x.shape[self.dim],
                half=half,
                count=half[self.dim],
                dim=self.dim,
            )
            for x, half in zip(self.a.examples, self._shapes_of_half(), strict=True)
        )

    @functools.cached_property
    def dim(self):
        return self._rng.randrange(-len(self.a.shape), len(self.a.shape))

    @property
    def size(self):
        return f"{self.a}.shape[{self.dim}]"

    @property
    def up_to_dim(self):
        """The start of a subscript whose next item applies to `dim`."""
        return ":, " * (self.dim % len(self.a.shape))

    @property
    def flag(self):
        return self._rng.choice([False, True])

    @property
    def float_dtype(self):
        return self._rng.choice(self._builder.float_dtypes)

    @property
    def int_dtype(self):
        return self._rng.choice([torch.int8, torch.int32, torch.int64])

    @functools.cached_property
    def b(self):
        """A tensor of numbers, in any dtype, that broadcasts to `a`."""
        kinds = ("float", "float", "float", "int")
        return self._operand(self.a.shape, kinds, may_broadcast=True)

    @functools.cached_property
    def like(self):
        """A tensor with the shape and dtype of `a`."""
        return self._in_dtype_of_a(self.a.shape)

    @property
    def part(self):
        """What to write through one of the indices: half of `like`, along `dim`."""
        return f"{self.like}.narrow({self.dim}, 0, ({self.size} + 1) // 2)"

    @property
    def row(self):
        return self._in_dtype_of_a(self.a.shape[-1:])

    @property
    def matrix(self):
        columns = self._rng.choice(self._builder.sizes[:2])
        return self._in_dtype_of_a([self.a.shape[-1], columns])

    @property
    def mask(self):
        return self._operand(self.a.shape, ("bool",), may_broadcast=True)

    @property
    def square_mask(self):
        return self._operand([self.a.shape[-2]] * 2, ("bool",))

    @property
    def second_destination(self):
        """Another tensor to write, or a copy of `a` if there is none."""
        candidates = [
            each
            for each in self._builder.values
            if each.kind == "float"
            and each.is_writable
            and not each.shares_memory_with(self.a)
        ]
        if not candidates:
            return f"{self.a}.clone()"
        self.written.append(self._rng.choice(candidates))
        return self.written[-1]

    @property
    def _statistics_dtype(self):
        return torch.promote_types(self.a.dtype, torch.float32)

    @property
    def _channels(self):
        return self.a.shape[1:2] or [SIZE_ONE]

    @property
    def statistics(self):
        """A batch norm's running mean and variance."""
        return ", ".join(
            self._builder.add_private_input(
                f"torch.rand({size}, dtype={self._statistics_dtype})"
                for size in self._channels[0]
            )
            for _ in range(2)
        )

    @property
    def affine(self):
        """A batch norm's weight and bias.

        They are dense, as PyTorch's backward on the CPU misreads any other weight.
        """
        return ", ".join(
            f"{self._operand(self._channels)}.to({self._statistics_dtype}).contiguous()"
            for _ in range(2)
        )

    @property
    def unique_index(self):
        return self._index("torch.randperm({size})[:{count}]")

    @property
    def repeating_index(self):
        return self._index("torch.randint({size}, [{count}])")

    @property
    def gather_index(self):
        return self._index("torch.randint({size}, {half})")

    @property
    def scatter_index(self):
        """As `gather_index`, but it names no element twice."""
        return self._index(
            "torch.rand({shape}).argsort(dim={dim}, stable=True)"
            ".narrow({dim}, 0, {count})"
        )

    @property
    def scalar_index(self):
        return self._index("torch.randint({size}, [])")

    @property
    def classes(self):
        """A class for each row of `a`."""
        return self._builder.add_private_input(
            f"torch.randint({x.shape[-1]}, [{x.numel() // x.shape[-1]}])"
            for x in self.a.examples
        )
