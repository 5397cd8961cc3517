#!/usr/bin/env python3
"""Times gemops, PyTorch eager and, on a GPU, torch.compile, side by side."""

import argparse
import contextlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chart
import inductor
import torch
from case_file import Case, Operands, distinct_bytes, read_cases
from results import TABLE_HEADER, Result, Run, summary, table_row
from testbeds import Contender, CpuTestbed, CudaTestbed, Testbed

import gemops

# Only //benchmarks can time these.
_NOT_IN_THE_BINDING = ("copy", "fill")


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
    call = case.make_call()
    result = call(*operands)
    rounds = case.op == "floor_divide" or "rounding_mode" in case.arguments
    if not rounds or result.dtype not in (torch.float16, torch.bfloat16):
        return result
    wide = (x.float() if isinstance(x, torch.Tensor) else x for x in operands)
    return call(*wide).to(result.dtype)


def check(actual: Any, expected: Any) -> None:
    """Raises AssertionError unless two results agree to their dtype's precision."""
    if isinstance(expected, tuple):
        for parts in zip(actual, expected, strict=True):
            check(*parts)
    # Equality is the usual outcome, and many times faster to test.
    elif actual.dtype != expected.dtype or not torch.equal(actual, expected):
        torch.testing.assert_close(actual, expected, equal_nan=True)


@contextlib.contextmanager
def recording_errors(messages: list[str], prefix: str) -> Iterator[None]:
    """Turns an exception into a message, so that it does not end the run."""
    try:
        yield
    except Exception as error:
        messages.append(f"{prefix}: {' '.join(str(error).split())[:300]}")


def measure(case: Case, testbed: Testbed, with_compile: bool, run: Run) -> Result:
    """Checks and times a case. What goes wrong on the way is added to `run`."""
    call = case.make_call()
    operands = case.make_operands(testbed.device)
    bytes_read = distinct_bytes(operands)
    expected = expect(case, operands)
    with on_gemops(1):
        actual = call(*operands)
    with recording_errors(run.failures, f"{case.name} differs from eager"):
        if case.op == "sum" and expected.is_floating_point():
            # The order of summation is free, so sums are held to a mean's precision.
            count = torch.as_tensor(operands[0]).numel() // expected.numel()
            check(actual / count, expected / count)
        else:
            check(actual, expected)
    total_bytes = bytes_read + distinct_bytes(expected)
    del actual, expected  # The timed calls reuse this memory.

    contenders = [Contender(call, on_gemops), Contender(call)]
    if with_compile:
        with recording_errors(run.notes, f"no torch.compile for {case.name}"):
            contenders.append(Contender(inductor.compile_case(case, testbed.device)))
    seeds = range(1, testbed.count_copies(bytes_read))
    copies = [*(case.make_operands(testbed.device, seed) for seed in seeds), operands]
    limit = total_bytes / (run.limit_gb_per_s * 1e9) + testbed.launch_seconds
    seconds = [limit, *testbed.time(contenders, copies)]
    return Result(case.name, total_bytes, *(round(s * 1e6, 3) for s in seconds))


def make_testbed(options: argparse.Namespace) -> Testbed:
    if options.device == "cuda":
        return CudaTestbed(options.repetitions or 9)
    # Eager's slowest cases would stretch the sweep to many minutes.
    return CpuTestbed(options.repetitions or (3 if options.sweep else 7))


def run_cases(cases: list[Case], options: argparse.Namespace) -> Run:
    with on_gemops(0):  # A broken installation fails once, and early.
        pass
    with_compile = options.device == "cuda" and options.compile and not options.sweep
    if with_compile:
        print("Compiling the cases with torch.compile...", flush=True)
        inductor.warm_cache(cases, options.device)

    testbed = make_testbed(options)
    rate = testbed.measure_bytes_per_second() / 1e9
    run = Run(testbed.describe(), torch.__version__, options.sweep, rate)
    print(f"{run.hardware}; PyTorch {run.torch_version}; limit {rate:.1f} GB/s")
    if not options.quiet:
        print(TABLE_HEADER)
    for case in cases:
        with recording_errors(run.failures, case.name):
            run.results.append(measure(case, testbed, with_compile, run))
            if not options.quiet:
                print(table_row(run.results[-1]), flush=True)
    return run


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    has_gpu = torch.cuda.is_available()
    add("--device", choices=["cpu", "cuda"], default="cuda" if has_gpu else "cpu")
    add("--filter", default="", help="a regex that a case's name must contain")
    choose = parser.add_mutually_exclusive_group().add_argument
    choose("--neighbours", action="store_true", help="runs neighbours.txt")
    choose("--sweep", action="store_true", help="runs sweep.txt, without torch.compile")
    add("--no-compile", dest="compile", action="store_false", help="no torch.compile")
    add(
        "--repetitions",
        type=int,
        default=0,
        help="timings behind a median: 9 on a GPU, 7 on the CPU, 3 in its sweep",
    )
    add("--quiet", action="store_true", help="prints only the summary and the losses")
    add("--output", type=Path, help="writes the run to this JSON file, for chart.py")
    add("--chart", type=Path, help="draws the run into this .svg or .png")
    options = parser.parse_args()
    if options.device == "cuda" and not has_gpu:
        parser.error("PyTorch finds no GPU")
    if options.repetitions < 0:
        parser.error("--repetitions is negative")
    if options.chart and not importlib.util.find_spec("matplotlib"):
        parser.error("--chart needs matplotlib; chart.py can draw --output elsewhere")
    try:
        options.filter = re.compile(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    return options


def main() -> None:
    options = parse_options()
    name = "sweep" if options.sweep else "neighbours" if options.neighbours else "cases"
    cases = [
        case
        for case in read_cases(Path(__file__).with_name(f"{name}.txt"))
        if options.filter.search(case.name) and case.op not in _NOT_IN_THE_BINDING
    ]
    if not cases:
        sys.exit("No case matches --filter.")
    run = run_cases(cases, options)
    if options.output:
        run.save(options.output)
    print(*summary(run), sep="\n")
    if options.chart and run.results:
        chart.draw([run], options.chart)
    sys.exit(1 if run.failures else 0)


if __name__ == "__main__":
    main()
