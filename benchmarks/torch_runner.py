"""A case under PyTorch: on gemops, in eager and under torch.compile."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

import gemops
from benchmarks import inductor, torch_device
from benchmarks.case_file import Case
from benchmarks.measure import recording_errors
from benchmarks.methods import Contender
from benchmarks.results import Run
from benchmarks.selection import Row
from benchmarks.torch_cases import Call, Operands, make_call, make_operands

# The ops whose order of summation is free, besides the family `normalize`.
_SUMMING = {
    *("logsumexp", "var", "std", "var_mean", "std_mean", "linalg_vector_norm"),
    *("_foreach_norm", "nansum", "prod", "cumsum", "cumprod", "logcumsumexp"),
    *("index_add", "scatter_add", "embedding_dense_backward"),
    *("linear", "addmm", "scaled_dot_product_attention"),
    *("avg_pool2d", "interpolate"),
}
# gemops takes these over only where it is faster, so it may leave a case to PyTorch.
_MAY_DECLINE = {"linear", "addmm"}
# Only the back end runs these on gemops.
_COMPILED = {"scaled_dot_product_attention"}


@contextlib.contextmanager
def on_gemops(calls: int) -> Iterator[None]:
    """Runs a block of `calls` calls on gemops, and raises unless it handled all."""
    gemops.reset_stats()
    with gemops.use():
        yield
    counts = gemops.stats().values()
    handled = sum(count["handled"] for count in counts)
    if handled < calls or any(count["fallback"] for count in counts):
        raise RuntimeError(
            f"gemops handled {handled} of {calls} calls: {gemops.fallback_reasons()}"
        )


def expect(case: Case, operands: Operands) -> Any:
    """Returns eager's result, but with a 16-bit float quotient rounded only once."""
    call = make_call(case)
    result = call(*operands)
    rounds = case.op == "floor_divide" or "rounding_mode" in case.arguments
    if not rounds or result.dtype not in (torch.float16, torch.bfloat16):
        return result
    wide = (x.float() if isinstance(x, torch.Tensor) else x for x in operands)
    return call(*wide).to(result.dtype)


def check(actual: Any, expected: Any) -> None:
    """Raises AssertionError unless two results agree to their dtype's precision."""
    if isinstance(expected, tuple | list):
        for parts in zip(actual, expected, strict=True):
            check(*parts)
    # Equality is the usual outcome, and many times faster to test.
    elif actual.dtype != expected.dtype or not torch.equal(actual, expected):
        torch.testing.assert_close(actual, expected, equal_nan=True)


def check_as_accurate(call: Call, operands: Operands, actual: Any, eager: Any) -> None:
    """For results whose order of summation is free: float64 is the judge."""
    wide = (
        x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x
        for x in operands
    )
    for ours, theirs, exact in zip(
        *map(tree_leaves, (actual, eager, call(*wide))), strict=True
    ):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        error, allowed = ((x - exact).abs().max().item() for x in (ours, theirs))
        rounding = torch.finfo(ours.dtype).eps * exact.abs().max().item()
        assert error <= 2 * (allowed + rounding), f"errs by {error}, not {allowed}"


def check_ranks(case: Case, x: Any, actual: Any, eager: Any) -> None:
    """PyTorch breaks ties in any way, so positions are judged by their elements."""
    (dim,) = case.arguments.get("dim", [-1])
    *values, positions = tree_leaves(actual)
    right = x.gather(dim, tree_leaves(eager)[-1])
    for ours in (*values, x.gather(dim, positions)):
        assert torch.equal(ours, right)


def _on_back_end(case: Case, operands: Operands) -> Call:
    """Returns the case's call, compiled by gemops and with its kernels ready."""
    call: Call = torch.compile(
        make_call(case),
        backend="gemops",
        dynamic=False,
        fullgraph=True,
        options={"replay": False},
    )
    call(*operands)
    gemops.wait_for_kernels()
    return call


class TorchRunner:
    def __init__(
        self, device: str, repetitions: int, rows: list[Row], with_compile: bool
    ) -> None:
        self.method = torch_device.make_method(device, repetitions)
        self._device = device
        self._with_compile = with_compile
        self._summing = _SUMMING | {
            r["name"] for r in rows if r["family"] == "normalize"
        }

    def limit_loops(self) -> tuple[Contender, Contender]:
        return torch_device.limit_loops(self._device)

    def stage(self, case: Case, copies: int, run: Run) -> tuple[int, list[Contender]]:
        operands = [make_operands(case, self._device) for _ in range(copies)]

        def on_copies(call: Call) -> Callable[[int], object]:
            return lambda copy: call(*operands[copy])

        eager = on_copies(make_call(case))
        expected = expect(case, operands[-1])
        peers = [Contender(eager)]
        if self._with_compile:
            with recording_errors(run.notes, f"no torch.compile for {case.name}"):
                compiled = inductor.compile_case(case, self._device)
                peers.append(Contender(on_copies(compiled)))

        if case.op in _COMPILED:
            ours = Contender(on_copies(_on_back_end(case, operands[-1])))
        elif case.op in _MAY_DECLINE:
            ours = Contender(eager, lambda _: gemops.use())
            with recording_errors(run.notes, case.name), on_gemops(1):
                eager(-1)
        else:
            ours = Contender(eager, on_gemops)
        with ours.scope(1):
            actual: Any = ours.call(-1)
        with recording_errors(run.failures, f"{case.name} differs from eager"):
            if case.op == "sum" and expected.is_floating_point():
                # The order of summation is free, so hold it to a mean's precision.
                count = torch.as_tensor(operands[0][0]).numel() // expected.numel()
                check(actual / count, expected / count)
            elif (
                case.op in self._summing
                and tree_leaves(expected)[0].is_floating_point()
            ):
                check_as_accurate(make_call(case), operands[-1], actual, expected)
            elif case.op in ("sort", "argsort", "topk"):
                check_ranks(case, operands[-1][0], actual, expected)
            else:
                check(actual, expected)

        results = expected if isinstance(expected, tuple | list) else [expected]
        return sum(result.nbytes for result in results), [ours, *peers]
