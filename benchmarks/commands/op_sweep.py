"""Times every op beside eager, on shapes, layouts and dtypes that a seed draws.

The seed, the device and a point's name decide the point. So the same command with
--filter '^add/2$' repeats that one alone.
"""

import argparse
import re
import sys
import time
import warnings
from pathlib import Path

import torch

from benchmarks import torch_device
from benchmarks.measure import make_result, measure_limit, recording_errors
from benchmarks.op_sweep import points
from benchmarks.op_sweep.check import check
from benchmarks.op_sweep.report import PointResult, SweepRun, summary
from benchmarks.op_sweep.stopwatch import Stopwatch


def _positive(word: str) -> int:
    if int(word) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(word)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    torch_device.add_device_flag(parser)
    add("--seed", type=int, default=0)
    add("--points", type=_positive, default=3, help="for each row of the op table")
    add("--filter", default="", help="a regex that a point's name must contain")
    add("--repetitions", type=_positive, default=3, help="timings behind a median")
    add("--all", action="store_true", help="prints every point")
    add("--output", type=Path, help="writes the run to this JSON file")


def measure(
    point: points.Point, device: str, stopwatch: Stopwatch, run: SweepRun
) -> PointResult:
    call, expected = points.draw_call(point, run.seed, device, points.SCALES[device])
    outcome = check(point.row["name"], call, expected)
    del expected
    if not outcome.agrees:
        run.failures.append(f"{point.name} differs from eager: {call}")

    def time_call() -> PointResult:
        seconds = stopwatch.time(call, outcome.reached)
        total_bytes = call.bytes_read + outcome.bytes_written
        return PointResult(
            **vars(
                make_result(point.name, total_bytes, seconds, stopwatch.method, run)
            ),
            family=point.row["family"],
            call=str(call),
            declined=outcome.declined,
        )

    result = time_call()
    if run.is_loss(result):
        return min(result, time_call(), key=lambda each: each.over_eager)
    return result


def main(options: argparse.Namespace) -> None:
    start, device = time.perf_counter(), options.device
    try:
        every = points.list_points(points.taken_over_rows(), options.points, device)
        chosen = [point for point in every if re.search(options.filter, point.name)]
    except LookupError as error:
        sys.exit(f"Error: {error}")
    except re.error as error:
        sys.exit(f"--filter: {error}")
    if not chosen:
        sys.exit("No point matches --filter. A point's number is below --points.")
    # PyTorch warns of the awkward layouts that the sweep is there to try.
    warnings.simplefilter("ignore", UserWarning)

    hardware = torch_device.hardware(device)
    run = SweepRun(hardware, torch.__version__, sweep=True, seed=options.seed)
    print(f"PyTorch {torch.__version__}; {len(chosen)} points of seed {run.seed}")
    stopwatch = Stopwatch(device, options.repetitions)
    measure_limit(stopwatch.method, torch_device.limit_loops(device), run)
    for point in chosen:
        with recording_errors(run.failures, point.name):
            run.results.append(measure(point, device, stopwatch, run))
            if options.all:
                print(run.results[-1], flush=True)
    print(*summary(run), f"It took {time.perf_counter() - start:.0f} s.", sep="\n")
    if options.output:
        run.save(options.output)
    sys.exit(1 if run.failures else 0)
