"""Draws runs of `ops` or of `programs`, or one run of `headline`.

For `ops` it also prints Markdown tables.
"""

import argparse
import json
from pathlib import Path

from benchmarks import charts
from benchmarks.results import Run, markdown


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, help="files from --output")
    parser.add_argument("--chart", type=Path, help="draws into this .svg or .png")


def main(options: argparse.Namespace) -> None:
    contents = [json.loads(path.read_text()) for path in options.runs]
    of_programs = ["milliseconds" in each for each in contents]
    if not any(of_programs):
        runs = [Run.load(path) for path in options.runs]
        print(markdown(runs))
        if options.chart:
            charts.draw_ops(runs, options.chart)
    elif not all(of_programs):
        raise SystemExit("Runs of ops and runs of programs cannot share a chart.")
    elif not options.chart:
        raise SystemExit("Runs of programs have no tables, so give --chart.")
    elif len(contents) == 1 and "token_milliseconds" in contents[0]:
        charts.draw_headline(contents[0], options.chart)
    else:
        charts.draw_programs(contents, options.chart)
