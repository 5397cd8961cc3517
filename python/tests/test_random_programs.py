"""Seeded random programs, forward and backward, against plain eager PyTorch.

GEMOPS_RANDOM_PROGRAMS sets how many run. A failure prints its program as a script,
which runs with this directory on PYTHONPATH.
"""

import contextlib
import io
import os
import sys
from dataclasses import dataclass, field

import pytest
import torch

import gemops
import program_steps
import random_programs
from support import total

# In program 1824, a dynamic size turns out to be a plain int.
SEEDS = sorted({*range(int(os.environ.get("GEMOPS_RANDOM_PROGRAMS", "30"))), 1824})
ROUNDS = 5


@dataclass
class Outcome:
    """All that a caller can see of one call, and of its backward pass."""

    # The inputs, the memory around them, and the results.
    tensors: dict[str, torch.Tensor] = field(default_factory=dict)
    # Those of them that have no grad_fn.
    leaves: list[str] = field(default_factory=list)
    gradients: dict[str, torch.Tensor] = field(default_factory=dict)
    forward_error: Exception | None = None
    backward_error: Exception | None = None


def run(module, function, call, round_=0, writes_before_backward=True):
    try:
        tensors, variables = random_programs.forward(module, function, call, round_)
        loss = random_programs.loss_of(tensors.values())
    except Exception as error:
        return Outcome(forward_error=error)

    # Some views cannot be asked about autograd once their base has been written.
    leaves = {name: x for name, x in tensors.items() if x.is_leaf}
    outcome = Outcome({name: x.detach() for name, x in tensors.items()}, list(leaves))
    if writes_before_backward:
        for memory in variables["written_before_backward"]:
            # This changes any dtype, and leaves indices in range.
            memory.detach().copy_(memory.detach().roll(1))
    if loss is not None:
        try:
            for passes_left in reversed(range(variables["backward_passes"])):
                loss.backward(retain_graph=passes_left > 0)
        except Exception as error:
            outcome.backward_error = error
    outcome.gradients = {n: x.grad for n, x in leaves.items() if x.grad is not None}
    # This shows whether the call took as many random numbers as eager's.
    outcome.tensors["next_draw"] = torch.randint(1 << 30, [2], device=module.device)
    return outcome


def run_all(module, function, round_=0):
    """Every call is made before any is checked, so none may spoil an earlier result."""
    return [run(module, function, call, round_) for call in module.CALLS]


def aliasing(tensors):
    """Gives each tensor the first that shares its storage, and its offset from that."""
    firsts, aliases = {}, {}
    for name, x in tensors.items():
        first = firsts.setdefault(x.untyped_storage().data_ptr(), name)
        aliases[name] = first, x.storage_offset() - tensors[first].storage_offset()
    return aliases


def metadata(x, with_unused_strides):
    """A dim of size 1 has a stride that no address depends on."""
    pairs = zip(x.shape, x.stride(), strict=True)
    return {
        "dtype": x.dtype,
        "shape": tuple(x.shape),
        "strides": [
            step if n > 1 or with_unused_strides else None for n, step in pairs
        ],
    }


def assert_same_tensors(ours, eager, tolerance, with_unused_strides):
    assert list(ours) == list(eager), f"{list(ours)}, but eager has {list(eager)}"
    for name, right in eager.items():
        got, wanted = (metadata(x, with_unused_strides) for x in (ours[name], right))
        assert got == wanted, f"{name} has {got}, but in eager {wanted}"
        torch.testing.assert_close(
            ours[name],
            right,
            rtol=0,
            atol=tolerance if right.is_floating_point() else 0,
            msg=lambda details, name=name: f"{name} differs from eager's. {details}",
        )


def assert_same_error(ours, eager, is_compiled):
    """Tracing wraps errors in its own classes, so a compiled call's may differ."""
    if ours is not None and eager is None:
        raise AssertionError("eager raises nothing") from ours
    if eager is not None:
        assert ours is not None, f"nothing was raised, but eager raises {eager!r}"
        assert is_compiled or type(ours) is type(eager), f"{ours!r} is not {eager!r}"


def assert_same_outcome(module, call, ours, is_compiled, round_):
    eager = run(module, module.program, call, round_)
    # Only `enable()` promises the strides of dims of size 1.
    all_strides = not is_compiled

    assert_same_error(ours.forward_error, eager.forward_error, is_compiled)
    assert_same_tensors(
        ours.tensors, eager.tensors, module.VALUE_TOLERANCE, all_strides
    )
    assert ours.leaves == eager.leaves, f"leaves {ours.leaves}, not {eager.leaves}"
    got, wanted = aliasing(ours.tensors), aliasing(eager.tensors)
    for name, right in wanted.items():
        assert got[name] == right, f"{name} is at {got[name]}, but in eager at {right}"

    if is_compiled and eager.backward_error and not ours.backward_error:
        # Eager had saved an input that was then written. A compiled graph may have
        # saved something else. It must then give the gradients as without the write.
        eager = run(module, module.program, call, round_, writes_before_backward=False)
    assert_same_error(ours.backward_error, eager.backward_error, is_compiled)
    if eager.backward_error is None:
        tolerance = module.GRADIENT_TOLERANCE
        try:
            assert_same_tensors(ours.gradients, eager.gradients, tolerance, all_strides)
        except AssertionError as error:
            raise AssertionError(f"among the gradients, {error}") from None


def assert_same_outcomes(module, outcomes, is_compiled, round_=0):
    """`outcomes` are those of the program's calls, or of the first few."""
    for call, ours in zip(module.CALLS, outcomes, strict=False):
        try:
            assert_same_outcome(module, call, ours, is_compiled, round_)
        except AssertionError as error:
            raise AssertionError(f"In {call.__name__}, {error}") from error.__cause__


def check_enabled(module):
    handled = 0

    def counted(*arguments):
        nonlocal handled
        before = total("handled")
        results = module.program(*arguments)
        handled += total("handled") - before
        return results

    with gemops.use():
        outcomes = run_all(module, counted)
    assert_same_outcomes(module, outcomes, is_compiled=False)
    assert handled, "gemops ran none of the program's ops"


def reaches_gemops(module, compiled):
    """Asks the profiler, as it shows fused groups, which `gemops.stats()` does not."""
    with torch.autograd.profiler.profile() as profile:
        run(module, compiled, module.CALLS[0])
    return any(event.name.startswith("gemops::") for event in profile.function_events)


def check_compiled(module, backend="gemops"):
    """Returns whether a compiled graph ran on gemops's kernels.

    Pass another back end to learn whether a fault is in PyTorch's tracing.
    """
    torch.compiler.reset()
    # Few of these programs are long enough for replay to pay.
    options = {"explain": True, "replay": True} if backend == "gemops" else None
    compiled = torch.compile(
        module.program, backend=backend, dynamic=module.DYNAMIC, options=options
    )
    with contextlib.redirect_stderr(io.StringIO()) as explanation:
        first = run(module, compiled, module.CALLS[0])
    print(explanation.getvalue(), end="", file=sys.stderr)
    assert_same_outcomes(module, [first], is_compiled=True)
    # Ask now: once a call's tracing has raised, Dynamo may give the function up.
    ran = reaches_gemops(module, compiled)

    # Past its limit of recompilations, Dynamo would otherwise run the program in eager.
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        # Later rounds use the plans that the first made, a GPU's second tier and its
        # replays. All results are kept until the last round has run.
        rounds = []
        for round_ in range(ROUNDS):
            rounds.append(run_all(module, compiled, round_))
            assert gemops.wait_for_kernels().failed == 0
    for round_, outcomes in enumerate(rounds):
        assert_same_outcomes(module, outcomes, is_compiled=True, round_=round_)

    declined = "gemops: a graph runs eagerly" in explanation.getvalue()
    assert ran or declined or backend != "gemops", "gemops ran nothing, for no reason"
    # A graph that runs eagerly may still call gemops's attention.
    return ran and not declined


def fails_in_dynamo(module, failure):
    """Whether the error behind `failure` is raised with no compiler after Dynamo."""
    if failure.__cause__ is None:
        return False
    try:
        check_compiled(module, backend="eager")
    except AssertionError as other:
        return repr(other.__cause__) == repr(failure.__cause__)
    return False


def load_and_print(seed, device, check):
    """Prints a script that repeats the check. pytest shows it if the test fails."""
    source = random_programs.generate(seed, device)
    print(f"{source}\nimport sys\nfrom test_random_programs import {check.__name__}\n")
    print(f"{check.__name__}(sys.modules[__name__])")
    return random_programs.load(source)


@pytest.mark.parametrize("seed", SEEDS)
def test_under_enable(seed, device):
    check_enabled(load_and_print(seed, device, check_enabled))


@pytest.mark.parametrize("seed", SEEDS)
def test_through_the_back_end(seed, device, record_property, request):
    if seed % 2:
        request.getfixturevalue("rewrites_everywhere")
    module = load_and_print(seed, device, check_compiled)
    try:
        ran = check_compiled(module)
    except AssertionError as failure:
        if fails_in_dynamo(module, failure):
            pytest.skip("Dynamo raises for this program, whatever the back end")
        raise
    how = "ran on its kernels" if ran else "it left wholly to eager"
    record_property(f"{device}: random programs through the back end that {how}", 1)
    if device == "cuda":
        record_property("cuda: replays of them", gemops.replay_stats().replayed)
        assert gemops.replay_stats().replayed or not ran, "nothing was replayed"


def test_every_step_can_be_in_a_program():
    """The generator drops a step that raises, so a mistyped one would go unnoticed."""

    def is_accepted(family, template, seed):
        builder = random_programs.Builder(seed)
        builder.add_input(builder.sizes, family.operand)
        return builder.try_step(family, template)

    never_accepted = [
        template
        for family in program_steps.FAMILIES
        for template in family.templates
        if not any(is_accepted(family, template, seed) for seed in range(20))
    ]
    assert not never_accepted
