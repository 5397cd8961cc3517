"""Writes a random PyTorch program, and the calls to make of it, as Python source.

A program grows by one statement of program_steps.py at a time. Each is tried in eager
on the CPU, in every call, and is dropped if it raises, if it breaks the backward pass
or if it makes a value large. The source defines:

- `program`, which returns a dict of tensors;
- `context`, which makes the context manager that `program` is called in;
- `CALLS`, functions that each return the variables of one call: the arguments, the
  memory that they are views of, and what to do about the backward pass;
- `DYNAMIC`, the argument of that name for `torch.compile`;
- `VALUE_TOLERANCE` and `GRADIENT_TOLERANCE`, the absolute errors that are allowed.
"""

import contextlib
import functools
import math
import random
import textwrap
import types
from dataclasses import dataclass, field

import torch

import program_steps
from support import HALVES

CALL_COUNT = 3
LARGEST_VALUE = 4
LARGEST_NUMEL = 50_000

# A tolerance is this many epsilons of the program's narrowest dtype, times the largest
# value, or gradient, anywhere in the program: a small difference of large values has
# their errors. 16-bit ops compute in float32, so most are off by one rounding at most.
EPSILONS_ALLOWED = {
    torch.float64: 128,
    torch.float32: 128,
    torch.float16: 8,
    torch.bfloat16: 8,
}

_IMPORTS = """\
from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch.testing import make_tensor
from torch.utils.checkpoint import checkpoint

from random_programs import clear_
"""

_WIDE_DTYPES = [torch.float32, torch.float64]
_AUTOCAST_OFF = "torch.autocast(device, enabled=False)"
_AUTOCAST_FAMILIES = (program_steps.MATMULS, program_steps.ATTENTION)

# A size is a tuple with its value in each call, and a shape is a list of sizes.
_ONE = (1,) * CALL_COUNT


@torch.library.custom_op("random_programs::clear_", mutates_args=["x"])
def clear_(x: torch.Tensor) -> None:
    """A write that tracing knows only by its schema."""
    x.zero_()


def load(source):
    """Runs a program's source, and returns its globals as a module would have them."""
    # They have no `__name__`, which Dynamo would try to import.
    names = {}
    exec(source, names)
    return types.SimpleNamespace(**names)


def forward(module, function, call):
    """Makes one call. Returns all its tensors by name, and all its variables."""
    torch.manual_seed(module.CALLS.index(call))
    variables = call()
    with module.context():
        variables |= function(*variables["arguments"])
    tensors = {name: x for name, x in variables.items() if torch.is_tensor(x)}
    return tensors, variables


def loss_of(tensors):
    """A sum in which each element of each computed tensor has a weight of its own."""
    generator = torch.Generator().manual_seed(0)
    terms = []
    for x in tensors:
        if x.grad_fn is not None:
            # Eighths are exact in every dtype.
            weights = torch.randint(-8, 9, x.shape, generator=generator) / 8
            terms.append((x * weights.to(x)).sum())
    return sum(terms) if terms else None


def _largest(tensors):
    """The largest magnitude among the floats, or NaN if one is NaN."""
    floats = [x for x in tensors if x is not None and x.is_floating_point()]
    peaks = [x.detach().abs().max().item() for x in floats]
    return math.nan if any(map(math.isnan, peaks)) else max(peaks, default=0)


def _overlaps_itself(x):
    """May also say so of some interleaved layouts that do not."""
    span = 1
    for stride, size in sorted(zip(x.stride(), x.shape, strict=True)):
        if size > 1 and stride < span:
            return True
        span += stride * (size - 1)
    return False


def _is_fit(tensors):
    """Whether a call's tensors are small. Raises if their backward pass does."""
    if not all(0 < x.numel() <= LARGEST_NUMEL and x.ndim <= 5 for x in tensors):
        return False
    if sums := [x.sum() for x in tensors if x.requires_grad]:
        sum(sums).backward()
    return _largest(tensors) <= LARGEST_VALUE


def _within(context, statements):
    return f"with {context}:\n{textwrap.indent(statements, '    ')}"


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
        return len(self.shape) <= len(shape) and all(a in (b, _ONE) for a, b in pairs)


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
                shape = [self._rng.choice([size, size, _ONE]) for size in kept]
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
        return self.a.shape[1:2] or [_ONE]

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
        """A batch norm's weight and bias."""
        return ", ".join(
            f"{self._operand(self._channels)}.to({self._statistics_dtype})"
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


class Builder:
    """A program that is being written."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.statements = []
        self.values = []
        # For each tensor argument `x`, the source that makes it in each call. That
        # also defines `x_memory`, the whole tensor of which `x` is a part.
        self.inputs = {}
        self._overlapping = []

        self._half = rng.choice([*HALVES, *[None] * 5])
        wide = rng.choice([[torch.float32]] * 4 + [[torch.float64], _WIDE_DTYPES])
        self.float_dtypes = [torch.float32, self._half] if self._half else wide
        self._trains = rng.random() < 0.65
        self._choose_context()
        self._choose_sizes_and_numbers()

        shape = self.sizes[rng.choice([0, 0, 1]) :]
        if rng.random() < 0.3:
            self._add_overlapping_inputs(shape)
        else:
            self.add_input(shape, "float")
        self._keep_examples(self._try_calls())

    def _choose_context(self):
        half = self._half or torch.bfloat16
        # The cache would hide a write to a weight from eager's own later casts.
        autocast = f"torch.autocast(device, {half}, cache_enabled=False)"
        contexts = ["nullcontext()"] * 4 + [autocast] * (3 if self._half else 1)
        if not self._trains:
            contexts += ["torch.no_grad()", "torch.inference_mode()"]
        self._context = self.rng.choice(contexts)
        # Such a program turns autocast off again, and must keep its full precision.
        self._is_autocast_island = self._context == autocast and not self._half

    def _choose_sizes_and_numbers(self):
        rng = self.rng
        choices = [[1, 2, 3, 4], [2, 3, 5, 8], [2, 4, 7, 8, 16]]
        if not self._half and rng.random() < 0.2:
            choices[-1] = [33, 64, 300, 1100]

        def in_each_call(options, changes):
            if changes:
                return tuple(rng.sample(options, CALL_COUNT))
            return (rng.choice(options),) * CALL_COUNT

        changing = rng.sample(range(3), rng.choice([0, 0, 0, 1, 1, 2]))
        self.sizes = [in_each_call(c, i in changing) for i, c in enumerate(choices)]
        numbers_change = rng.random() < 0.35
        self._ints = in_each_call(range(2, 10), numbers_change)
        # Devices differ in whether they round a number to a 16-bit dtype before use.
        floats = [0.5, -0.75, 1.25] if self._half else [0.3, -0.7, 1.1, 0.5]
        self._floats = in_each_call(floats, numbers_change)
        self._dynamic = True if changing and rng.random() < 0.4 else None

    def _layout(self, shape):
        """Returns the shape of some memory, and the source of a view of `shape`."""
        rank = len(shape)
        layouts = ["dense"] * 5 + ["permuted"] * 3 + ["gaps", "offset", "expanded"]
        layout = self.rng.choice(layouts) if rank else "dense"
        if layout == "permuted" and rank > 1:
            order = self.rng.sample(range(rank), rank)
            inverse = [order.index(dim) for dim in range(rank)]
            return [shape[dim] for dim in order], f".permute({inverse})"
        if layout == "gaps":
            return [*shape[:-1], tuple(2 * n for n in shape[-1])], "[..., ::2]"
        if layout == "offset":
            return [*shape[:-1], tuple(n + 1 for n in shape[-1])], "[..., 1:]"
        if layout == "expanded":
            return [_ONE, *shape[1:]], ".expand({shape})"
        return shape, ""

    def _role(self):
        """A parameter is a leaf of autograd, and an activation is computed from one."""
        roles = ["parameter", "activation", "buffer"] if self._trains else ["buffer"]
        return self.rng.choice(roles)

    def _define_input(self, shape, dtype, role, stored_shape, views):
        """`views` has the input's source in each call, in terms of `{memory}`."""
        name = f"x{len(self.inputs)}"
        bound = 1 if dtype.is_floating_point else 3
        limits = "" if dtype == torch.bool else f", low=-{bound}, high={bound}"
        self.inputs[name] = []
        for call, view in enumerate(views):
            sizes = [size[call] for size in stored_shape]
            made = f"make_tensor({sizes}, dtype={dtype}, device=device{limits})"
            view = view.format(
                memory=f"{name}_memory", shape=[size[call] for size in shape]
            )
            lines = [f"{name}_memory = {made}", f"{name} = {view}"]
            is_another_argument = view in self.inputs
            if role == "parameter" and not is_another_argument:
                lines[1] += ".detach().requires_grad_()"
            elif role == "activation":
                lines[:1] = [
                    f"{name}_leaf = {made}.requires_grad_()",
                    f"{name}_memory = {name}_leaf.clone()",
                ]
            self.inputs[name].append("\n".join(lines))
        self.values.append(Value(name, shape, dtype))
        return self.values[-1]

    def add_input(self, shape, kind):
        """Adds a tensor argument in any layout, and returns its value."""
        dtypes = {
            "float": self.float_dtypes,
            "int": [torch.int32, torch.int64],
            "bool": [torch.bool],
        }
        dtype = self.rng.choice(dtypes[kind])
        role = self._role() if kind == "float" else "buffer"
        stored_shape, view = self._layout(shape)
        views = ["{memory}" + view] * CALL_COUNT
        return self._define_input(shape, dtype, role, stored_shape, views)

    def _add_overlapping_inputs(self, shape):
        """Adds two arguments that share memory, from the first call or a later one."""
        dtype, role = self.rng.choice(self.float_dtypes), self._role()
        stored_shape = [tuple(n + 1 for n in shape[0]), *shape[1:]]
        apart, shared = self.rng.choice(
            [
                ("{memory}[:-1]", "x0_memory[:-1]"),
                ("{memory}[1:]", "x0_memory[1:]"),
                ("{memory}[1:]", "x0"),
            ]
        )
        first_shared = self.rng.randrange(CALL_COUNT)
        for views in (
            ["{memory}[1:]"] * CALL_COUNT,
            [apart] * first_shared + [shared] * (CALL_COUNT - first_shared),
        ):
            value = self._define_input(shape, dtype, role, stored_shape, views)
            self._overlapping.append(value)

    def add_private_input(self, sources):
        """Adds an argument that no other statement may use, such as an index."""
        name = f"x{len(self.inputs)}"
        self.inputs[name] = [
            f"{name} = {name}_memory = {source}.to(device)" for source in sources
        ]
        return name

    def _source(self, results, device="cpu", written_late=(), retaining_call=None):
        def indented(*blocks):
            lines = filter(None, "\n".join(blocks).splitlines())
            return textwrap.indent("\n".join(lines), "    ")

        body = self.statements
        if self._is_autocast_island:
            body = [_within(_AUTOCAST_OFF, "\n".join(body) or "pass")]
        returned = ", ".join(f"{name!r}: {name}" for name in results)
        arguments = ", ".join(self.inputs)
        parts = [
            f"{_IMPORTS}\ndevice = {device!r}",
            f"def program({arguments}, n, s):\n"
            + indented(*body, f"return {{{returned}}}"),
            f"def context():\n    return {self._context}",
        ]
        for call in range(CALL_COUNT):
            late = written_late if call else ()
            statements = indented(
                *(sources[call] for sources in self.inputs.values()),
                f"arguments = {arguments}, {self._ints[call]}, {self._floats[call]}",
                f"written_before_backward = [{', '.join(late)}]",
                f"backward_passes = {2 if call == retaining_call else 1}",
                "return locals()",
            )
            parts.append(f"def call_{call}():\n{statements}")
        calls = ", ".join(f"call_{call}" for call in range(CALL_COUNT))
        parts.append(f"CALLS = [{calls}]\nDYNAMIC = {self._dynamic}\n")
        return "\n\n\n".join(parts)

    def _try_calls(self, *new_names):
        """Runs the program so far, and returns all the tensors of each call by name."""
        module = load(self._source([*(each.name for each in self.values), *new_names]))
        return [forward(module, module.program, call)[0] for call in module.CALLS]

    def _keep_examples(self, calls):
        for value in self.values:
            value.examples = [tensors[value.name] for tensors in calls]

    def _main_operand(self, family):
        candidates = [
            each
            for each in self.values
            if each.kind == family.operand
            and len(each.shape) >= family.least_rank
            and (each.is_exact or not family.needs_exact_operands)
            and (not family.writes_operand or each.is_writable)
        ]
        if not candidates:
            return None
        # Recent values are likelier, so that chains form.
        weights = [
            len(candidates) if each in self._overlapping else age + 1
            for age, each in enumerate(candidates)
        ]
        return self.rng.choices(candidates, weights)[0]

    def try_step(self, family, template):
        """Adds a statement if it is fit for a test, and says whether it did."""
        a = self._main_operand(family)
        if a is None:
            return False
        before = list(self.statements), list(self.values), dict(self.inputs)
        operands = Operands(self, family, a)
        statement = template.format_map(operands)
        writes_parameter = any(
            x.is_leaf and x.requires_grad
            for each in operands.written
            for x in each.examples
        )
        if writes_parameter or self.rng.random() < 0.03:
            statement = _within("torch.no_grad()", statement)
        elif self._half and family in _AUTOCAST_FAMILIES and self.rng.random() < 0.4:
            switch = f"torch.autocast(device, {self._half})"
            statement = _within(self.rng.choice([switch, _AUTOCAST_OFF]), statement)
        self.statements.append(statement)

        new_names = [operands.v] if "{v}" in template else []
        try:
            calls = self._try_calls(*new_names)
            is_fit = all(_is_fit(call.values()) for call in calls)
        except (RuntimeError, IndexError, ValueError):
            is_fit = False
        if not is_fit:
            self.statements, self.values, self.inputs = before
            return False

        is_exact = all(each.is_exact for each in operands.read) and (
            family.accuracy == "exact"
            or (family.accuracy == "rounded" and not self._half)
        )
        for name in new_names:
            shapes = [tensors[name].shape for tensors in calls]
            value = Value(name, list(zip(*shapes, strict=True)), calls[0][name].dtype)
            value.is_exact = is_exact or value.kind != "float"
            self.values.append(value)
        self._keep_examples(calls)
        for value in self.values:
            if not is_exact and any(map(value.shares_memory_with, operands.written)):
                value.is_exact = False
        for value in operands.read:
            value.is_used = value not in operands.written
        return True

    def add_step(self, family):
        """Tries several of a family's templates, and says whether one was added."""
        templates = self.rng.choices(family.templates, k=4)
        return any(self.try_step(family, template) for template in templates)

    def _memory_that_backward_ignores(self):
        """The inputs that eager lets a caller write between forward and backward."""
        ignored = []
        for memory in (f"{name}_memory" for name in self.inputs):
            tensors = self._try_calls()[-1]
            loss = loss_of(tensors.values())
            if loss is None:
                break
            torch.autograd.graph.increment_version(tensors[memory])
            with contextlib.suppress(RuntimeError):
                loss.backward()
                ignored.append(memory)
        return ignored

    def _tolerances(self, results):
        """The source of the two tolerances; see `EPSILONS_ALLOWED`."""
        calls = self._try_calls()
        tensors = [x for call in calls for x in call.values()]
        gradients = []
        for call in calls:
            loss = loss_of(call[name] for name in (*self.inputs, *results))
            if loss is not None:
                wanted = [x for x in call.values() if x.requires_grad]
                gradients += torch.autograd.grad(loss, wanted, allow_unused=True)
        dtypes = {x.dtype for x in tensors if x.is_floating_point()}
        narrowest = self._half or min(dtypes, key=lambda dtype: dtype.itemsize)
        unit = EPSILONS_ALLOWED[narrowest] * torch.finfo(narrowest).eps
        return (
            f"VALUE_TOLERANCE = {unit * max(_largest(tensors), 1):.2g}\n"
            f"GRADIENT_TOLERANCE = {unit * max(_largest(gradients), 1):.2g}\n"
        )

    def _add_refusal(self, device):
        """Ends the program with a statement that raises in its last call."""
        refusal = self.rng.choice(
            [r for r in program_steps.REFUSALS if r.is_for_gpus or device == "cpu"]
        )
        self.statements.append(refusal.statement.format(a=self.values[0]))
        arguments = [refusal.good_argument] * CALL_COUNT
        arguments[-1] = refusal.bad_argument
        self.inputs["risky"] = [f"risky = {each}.to(device)" for each in arguments]

    def finish(self, device):
        """Chooses the results and what the calls do, and returns the whole source."""
        rng = self.rng
        # Most values that nothing reads are results. The others are dead code.
        *others, last = (each for each in self.values if each.name not in self.inputs)
        results = [x.name for x in others if rng.random() < (0.2 if x.is_used else 0.9)]
        results.append(last.name)
        written_late = []
        if self._trains and rng.random() < 0.4:
            written_late = self._memory_that_backward_ignores()
            if rng.random() < 0.2:
                written_late = [f"{rng.choice(list(self.inputs))}_memory"]
        retaining_call = CALL_COUNT - 1 if rng.random() < 0.15 else None
        tolerances = self._tolerances(results)
        if rng.random() < 0.1:
            self._add_refusal(device)
            results.append("checked")
        return self._source(results, device, written_late, retaining_call) + tolerances


def generate(seed, device):
    """Returns the source of the program that has this seed."""
    builder = Builder(seed)
    rng = builder.rng
    frequencies = [family.frequency for family in program_steps.FAMILIES]
    for family in rng.choices(
        program_steps.FAMILIES, frequencies, k=rng.randint(4, 10)
    ):
        builder.add_step(family)
    # The last value is always returned, so every program computes something.
    while not builder.add_step(program_steps.SMOOTH_FUNCTIONS):
        pass
    return builder.finish(device)
