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
import math
import random
import textwrap
import types

import torch

import program_steps
from program_operands import CALL_COUNT, SIZE_ONE, Operands, Value
from support import HALVES

LARGEST_VALUE = 4
# The first input must fit, with its gaps, or no statement could ever be added.
LARGEST_NUMEL = 75_000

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


def forward(module, function, call, round_=0):
    """Makes one call. Returns all its tensors by name, and all its variables.

    Each round has other values in its inputs.
    """
    # torch.manual_seed takes longer than most programs do.
    seed = module.CALLS.index(call) + round_ * len(module.CALLS)
    torch.default_generator.manual_seed(seed)
    if module.device == "cuda":
        torch.cuda.manual_seed(seed)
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


def _is_fit(tensors):
    """Whether a call's tensors are small. Raises if their backward pass does."""
    if not all(0 < x.numel() <= LARGEST_NUMEL and x.ndim <= 5 for x in tensors):
        return False
    if sums := [x.sum() for x in tensors if x.requires_grad]:
        sum(sums).backward()
    return _largest(tensors) <= LARGEST_VALUE


def _within(context, statements):
    return f"with {context}:\n{textwrap.indent(statements, '    ')}"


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
            return [SIZE_ONE, *shape[1:]], ".expand({shape})"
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

    def _tolerances(self, results, refusal):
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
        if refusal and refusal.needs_float32:
            dtypes.add(torch.float32)
        narrowest = self._half or min(dtypes, key=lambda dtype: dtype.itemsize)
        unit = EPSILONS_ALLOWED[narrowest] * torch.finfo(narrowest).eps
        return (
            f"VALUE_TOLERANCE = {unit * max(_largest(tensors), 1):.2g}\n"
            f"GRADIENT_TOLERANCE = {unit * max(_largest(gradients), 1):.2g}\n"
        )

    def _add_refusal(self, refusal):
        """Ends the program with a statement that raises in its last call."""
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
        refusals = [
            each
            for each in program_steps.REFUSALS
            if each.is_for_gpus or device == "cpu"
        ]
        refusal = rng.choice(refusals) if rng.random() < 0.1 else None
        tolerances = self._tolerances(results, refusal)
        if refusal:
            self._add_refusal(refusal)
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
