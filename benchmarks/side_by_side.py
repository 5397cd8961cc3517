#!/usr/bin/env python3
"""Times gemops, PyTorch eager and, on a GPU, torch.compile, side by side."""

import argparse
import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

import chart
import gemops
import inductor
import selection
from case_file import Case
from gemops import _core
from measure import recording_errors, run_cases
from methods import LIMIT_BYTES, Contender, CpuMethod, GpuMethod, Method, cpu_model
from results import Run, summary
from torch_cases import Call, Operands, make_call, make_operands

_SUMMING = {
    *(op["name"] for op in _core.table()["ops"] if op["family"] == "normalize"),
    *("logsumexp", "var", "std", "var_mean", "std_mean", "linalg_vector_norm"),
    *("_foreach_norm", "nansum", "prod", "cumsum", "cumprod", "logcumsumexp"),
    *("index_add", "scatter_add", "embedding_dense_backward"),
}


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


class TorchGpu:
    """Graphs and events through PyTorch, whose allocator must know of a capture."""

    def __init__(self) -> None:
        # The default stream cannot be captured. With all work on another one,
        # a first call sets up whatever the captured calls need.
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.set_stream(self._stream)

    def capture(self, body: Callable[[], None]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            body()
        return graph.replay

    def mark(self) -> Any:
        return self._stream.record_event(torch.cuda.Event(enable_timing=True))  # type: ignore[no-untyped-call]

    def seconds_between(self, start: Any, stop: Any) -> float:
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3


class TorchRunner:
    def __init__(self, device: str, method: Method, with_compile: bool) -> None:
        self.method = method
        self._device = device
        self._with_compile = with_compile

    def limit_loops(self) -> tuple[Contender, Contender]:
        source, target = torch.ones(2, LIMIT_BYTES // 4, device=self._device)
        total, copy = (lambda _: source.sum()), (lambda _: target.copy_(source))
        return Contender(total), Contender(copy)

    def stage(self, case: Case, copies: int, run: Run) -> tuple[int, list[Contender]]:
        operands = [make_operands(case, self._device) for _ in range(copies)]

        def on_copies(call: Call) -> Callable[[int], object]:
            return lambda copy: call(*operands[copy])

        eager = on_copies(make_call(case))
        expected = expect(case, operands[-1])
        with on_gemops(1):
            actual: Any = eager(-1)
        with recording_errors(run.failures, f"{case.name} differs from eager"):
            if case.op == "sum" and expected.is_floating_point():
                # The order of summation is free, so hold it to a mean's precision.
                count = torch.as_tensor(operands[0][0]).numel() // expected.numel()
                check(actual / count, expected / count)
            elif case.op in _SUMMING and tree_leaves(expected)[0].is_floating_point():
                check_as_accurate(make_call(case), operands[-1], actual, expected)
            elif case.op in ("sort", "argsort", "topk"):
                check_ranks(case, operands[-1][0], actual, expected)
            else:
                check(actual, expected)

        contenders = [Contender(eager, on_gemops), Contender(eager)]
        if self._with_compile:
            with recording_errors(run.notes, f"no torch.compile for {case.name}"):
                compiled = inductor.compile_case(case, self._device)
                contenders.append(Contender(on_copies(compiled)))
        results = expected if isinstance(expected, tuple | list) else [expected]
        return sum(result.nbytes for result in results), contenders


def measure(cases: list[Case], options: argparse.Namespace) -> Run:
    with on_gemops(0):  # A broken installation fails once, and early.
        pass
    with_compile = options.device == "cuda" and options.compile and not options.sweep
    if with_compile:
        print("Compiling the cases with torch.compile...", flush=True)
        inductor.warm_cache(cases, options.device)

    method: Method
    if options.device == "cuda":
        method = GpuMethod(TorchGpu(), options.repetitions)
        hardware = torch.cuda.get_device_name()
    else:
        # Eager's slowest cases would stretch the sweep to many minutes.
        method = CpuMethod(options.repetitions or (3 if options.sweep else 0))
        simd = torch.backends.cpu.get_cpu_capability()
        hardware = f"{cpu_model()}, {torch.get_num_threads()} threads, {simd}"
    print(f"PyTorch {torch.__version__}")
    run = Run(hardware, torch.__version__, options.sweep)
    runner = TorchRunner(options.device, method, with_compile)
    run_cases(cases, runner, run, options.quiet)
    return run


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    has_gpu = torch.cuda.is_available()
    add("--device", choices=["cpu", "cuda"], default="cuda" if has_gpu else "cpu")
    selection.add_flags(parser)
    add("--no-compile", dest="compile", action="store_false", help="no torch.compile")
    add("--quiet", action="store_true", help="prints only the summary and the losses")
    add("--output", type=Path, help="writes the run to this JSON file, for chart.py")
    add("--chart", type=Path, help="draws the run into this .svg or .png")
    options = parser.parse_args()
    if options.device == "cuda" and not has_gpu:
        parser.error("PyTorch finds no GPU")
    if options.chart and not importlib.util.find_spec("matplotlib"):
        parser.error("--chart needs matplotlib; chart.py can draw --output elsewhere")
    return options


def main() -> None:
    options = parse_options()
    rows = [dict(row) for row in _core.table()["ops"]]
    cases = selection.select_cases(options, rows)
    cases = [case for case in cases if case.op != "fill"]
    if not cases:
        sys.exit("Only //benchmarks can time the cases that match --filter.")
    run = measure(cases, options)
    if options.output:
        run.save(options.output)
    print(*summary(run), sep="\n")
    if options.chart and run.results:
        chart.draw([run], options.chart)
    sys.exit(1 if run.failures else 0)


if __name__ == "__main__":
    main()
