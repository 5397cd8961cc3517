#!/usr/bin/env python3
"""Prints the Markdown tables of runs of side_by_side.py, and draws their chart."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from results import Run, case_names, markdown

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_GEMOPS_COLOR = "#2f6fb3"
_LOSS_COLOR = "#d1352b"


def draw(runs: list[Run], path: Path) -> None:
    """Draws a panel for each run, in the format that the path's suffix names."""
    import matplotlib
    from matplotlib.figure import Figure

    names = case_names(runs)
    size = (1.8 + 3.4 * max(len(runs), 1.5), 1.5 + 0.17 * len(names))
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context(
        {"font.size": 8.5, "svg.fonttype": "none", "svg.hashsalt": "gemops"}
    ):
        figure = Figure(figsize=size, layout="constrained")
        panels = figure.subplots(ncols=len(runs), sharey=True, squeeze=False)[0]
        legend: dict[str, Artist] = {}
        for panel, run in zip(panels, runs, strict=True):
            _draw_panel(panel, run, names)
            handles, labels = panel.get_legend_handles_labels()
            legend.update(zip(labels, handles, strict=True))
        figure.legend(
            legend.values(), legend, loc="outside upper center", ncols=3, frameon=False
        )
        figure.savefig(path, metadata={"Date": None})


def _draw_panel(panel: Axes, run: Run, names: list[str]) -> None:
    for loss, label, color in [
        (False, "gemops", _GEMOPS_COLOR),
        (True, f"gemops, over {run.tolerance:.0%} slower than a peer", _LOSS_COLOR),
    ]:
        if results := [r for r in run.results if run.is_loss(r) == loss]:
            rows = [names.index(result.name) for result in results]
            speedups = [result.vs_eager for result in results]
            panel.hlines(rows, 1, speedups, color=color, linewidth=2.5, alpha=0.5)
            panel.plot(speedups, rows, "o", color=color, markersize=5, label=label)
    if compiled := [
        (result.eager_us / result.compile_us, names.index(result.name))
        for result in run.results
        if result.eager_us and result.compile_us
    ]:
        panel.plot(*zip(*compiled, strict=True), "k|", mew=1.5, label="torch.compile")

    title = f"{run.hardware}\ngeometric mean {run.mean('vs_eager'):.2f}x eager"
    if vs_compile := run.mean("vs_compile"):
        title += f", {vs_compile:.2f}x torch.compile"
    panel.set_title(title, fontsize="medium")
    _draw_axes(panel, names)


def _draw_axes(panel: Axes, names: list[str]) -> None:
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_xscale("log", base=2)
    low, high = panel.get_xlim()
    panel.set_xlim(min(low, 0.5), max(high, 2))
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.set_xlabel("speed-up over PyTorch eager")
    panel.grid(axis="x", color="0.85", linewidth=0.6)
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    # Stripes lead the eye from a name across the panels.
    for row in range(0, len(names), 2):
        panel.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="files from --output")
    parser.add_argument("--chart", type=Path, help="draws into this .svg or .png")
    options = parser.parse_args()
    runs = [Run.load(path) for path in options.runs]
    print(markdown(runs))
    if options.chart:
        draw(runs, options.chart)


if __name__ == "__main__":
    main()
