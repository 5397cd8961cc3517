#!/usr/bin/env python3
"""Draws runs of whole_programs.py: each program's speed-up over eager."""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_BARS = {
    "fused": ('torch.compile(backend="gemops")', "#2f6fb3"),
    "compile": ("torch.compile (Inductor)", "#555555"),
    "reduce-overhead": ("Inductor, reduce-overhead", "#aaaaaa"),
    "gemops": ("gemops.enable() alone", "#a5c4e6"),
}


def draw_panel(
    panel: Axes, hardware: str, times: dict[str, dict[str, float]], programs: list[str]
) -> None:
    """A contender that lacks one of `programs` has no bar there."""
    for place, (contender, (label, color)) in enumerate(_BARS.items()):
        ran = [name for name in times if contender in times[name]]
        speedups = [times[name]["eager"] / times[name][contender] for name in ran]
        rows = [programs.index(name) + 0.22 * (place - 1.5) for name in ran]
        widths = [each - 1 for each in speedups]
        bars = panel.barh(rows, widths, 0.2, left=1, color=color, label=label)
        panel.bar_label(bars, [f"{each:.2f}" for each in speedups], padding=2, size=7)
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_xscale("log", base=2)
    low, high = panel.get_xlim()
    panel.set_xlim(min(low, 1) / 1.3, high * 1.3)
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.set(title=hardware, xlabel="speed-up over PyTorch eager")
    panel.set_yticks(range(len(programs)), programs)
    panel.set_ylim(len(programs) - 0.5, -0.5)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="files from --output")
    parser.add_argument("--chart", type=Path, required=True, help="an .svg or a .png")
    options = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in options.runs]
    matplotlib.rcParams.update(
        {"font.size": 8.5, "svg.fonttype": "none", "svg.hashsalt": "gemops"}
    )
    figure = Figure(figsize=(3 + 3.6 * len(runs), 5.6), layout="constrained")
    panels = figure.subplots(ncols=len(runs), sharey=True, squeeze=False)[0]
    programs = list(dict.fromkeys(name for run in runs for name in run["milliseconds"]))
    for panel, run in zip(panels, runs, strict=True):
        draw_panel(panel, run["hardware"], run["milliseconds"], programs)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(options.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
