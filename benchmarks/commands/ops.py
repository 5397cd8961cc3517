"""Times gemops, PyTorch eager and, on a GPU, torch.compile, side by side."""

import argparse
import contextlib
import importlib.util
import sys
from pathlib import Path

import torch

from benchmarks import charts, inductor, selection, torch_device
from benchmarks.baseline_runner import timing_baseline
from benchmarks.case_file import Case
from benchmarks.measure import run_cases
from benchmarks.results import Run, summary
from benchmarks.torch_runner import TorchRunner, on_gemops
from benchmarks.workers import add_baseline_flag
from gemops import _core


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    torch_device.add_device_flag(parser)
    selection.add_flags(parser, under_pytorch=True)
    add_baseline_flag(parser)
    add("--no-compile", dest="compile", action="store_false", help="no torch.compile")
    add("--quiet", action="store_true", help="prints only the summary and the losses")
    add("--output", type=Path, help="writes the run to this JSON file, for `chart`")
    add("--chart", type=Path, help="draws the run into this .svg or .png")


def measure(
    cases: list[Case], rows: list[selection.Row], options: argparse.Namespace
) -> Run:
    with on_gemops(0):  # A broken installation fails once, and early.
        pass
    device, repetitions = options.device, options.repetitions
    with_compile = device == "cuda" and options.compile and not options.sweep
    if with_compile:
        print("Compiling the cases with torch.compile...", flush=True)
        inductor.warm_cache(cases, device)

    hardware = torch_device.hardware(device)
    if device == "cpu":
        hardware += f", {torch.backends.cpu.get_cpu_capability()}"
        if options.sweep:  # Eager's slowest cases would stretch it to many minutes.
            repetitions = repetitions or 3
    print(f"PyTorch {torch.__version__}")
    run = Run(hardware, torch.__version__, options.sweep)
    runner = TorchRunner(device, repetitions, rows, with_compile)
    with contextlib.ExitStack() as stack:
        time_baseline = None
        if options.baseline:
            baseline = timing_baseline(options.baseline, device, repetitions, rows)
            time_baseline = stack.enter_context(baseline)
        run_cases(cases, runner, run, options.quiet, time_baseline)
    return run


def main(options: argparse.Namespace) -> None:
    if options.chart and not importlib.util.find_spec("matplotlib"):
        sys.exit("--chart needs matplotlib; `chart` can draw --output elsewhere.")
    rows = [dict(row) for row in _core.table()["ops"]]
    cases = selection.select_cases(options, rows)
    cases = [case for case in cases if case.op != "fill"]
    if not cases:
        sys.exit("Only //benchmarks can time the cases that match --filter.")
    run = measure(cases, rows, options)
    if options.output:
        run.save(options.output)
    print(*summary(run), sep="\n")
    if options.chart and run.results:
        charts.draw_ops([run], options.chart)
    sys.exit(1 if run.failures else 0)
