"""Times the C++ API against the limit of memory. Needs no PyTorch."""

import argparse
import csv
import json
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks import selection
from benchmarks.case_file import Case
from benchmarks.cuda_driver import DriverGpu
from benchmarks.measure import run_cases
from benchmarks.methods import CpuMethod, GpuMethod, Method, cpu_model
from benchmarks.native_runner import Library, NativeRunner
from benchmarks.results import Run, summary

# One device's run, in the form that --output has.
Report = dict[str, Any]

_RUNNER = Path(__file__).absolute().parents[1] / "librunner.so"


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", choices=["all", "cpu", "accelerator"], default="all")
    selection.add_flags(parser)
    add("--output", default="", help="also writes the results to this .json or .csv")
    selection.add_switch(parser, "check", "checks each result first; on by default")
    selection.add_switch(
        parser, "default_allocator", "on a GPU, does not cache blocks as PyTorch does"
    )
    parser.set_defaults(check=True)


def measure(
    cases: list[Case], library: Library, on_gpu: bool, options: argparse.Namespace
) -> tuple[Run, Report]:
    bench = library.open(on_gpu, cache_blocks=on_gpu and not options.default_allocator)
    method: Method
    if on_gpu:
        gpu = DriverGpu(library.native_stream(bench))
        method, hardware = GpuMethod(gpu, options.repetitions), gpu.name()
    else:
        method = CpuMethod(options.repetitions)
        hardware = f"{cpu_model()}, Highway {library.simd_target()}"
    run = Run(hardware, "", options.sweep)
    run_cases(cases, NativeRunner(library, bench, method, options.check), run)
    print(*summary(run), "", sep="\n")
    return run, {
        "device": "cuda:0" if on_gpu else "cpu",
        "hardware": hardware,
        "limit_gb_per_s": run.limit_gb_per_s,
        "launch_us": method.launch_seconds * 1e6,
        "geometric_mean": run.mean("over_limit") or 1,
        "cases": [
            {
                "case": result.name,
                "bytes": result.bytes,
                "time_us": result.gemops_us,
                "limit_us": result.limit_us,
                "gb_per_s": round(result.bytes / result.gemops_us / 1e3, 2),
                "over_limit": round(result.over_limit, 4),
            }
            for result in run.results
        ],
    }


def save(reports: list[Report], path: Path) -> None:
    with path.open("w") as file:
        if path.suffix == ".json":
            print(json.dumps(reports, indent=1), file=file)
            return
        rows = [{"device": r["device"]} | x for r in reports for x in r["cases"]]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([*rows[:1], *(row.values() for row in rows)])


def main(options: argparse.Namespace) -> None:
    if options.output and Path(options.output).suffix not in (".json", ".csv"):
        sys.exit("--output must end in .json or .csv.")
    if not _RUNNER.exists():
        sys.exit("This command needs its C++ runner: use ./bazelw run //benchmarks.")
    library = Library(_RUNNER)
    # benchmarks.sh changes the directory; a path means what it did in the shell.
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    cases = selection.select_cases(options, library.table["ops"])
    # Only `ops` has lists of calls.
    cases = [case for case in cases if not case.op.startswith("_foreach_")]
    devices = [False] if options.device != "accelerator" else []
    if options.device != "cpu":
        if (reason := library.why_no_gpu()) is None:
            devices.append(True)
        elif devices:
            print(f"No accelerator: {reason}")
        else:
            sys.exit(f"Error: {reason}")
    measured = [measure(cases, library, on_gpu, options) for on_gpu in devices]
    if options.output:
        save([report for _, report in measured], Path(options.output))
    sys.exit(1 if any(run.failures for run, _ in measured) else 0)
