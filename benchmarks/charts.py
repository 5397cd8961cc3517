"""Draws speed-ups. Only drawing needs matplotlib, not importing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.results import Run, case_names

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GEMOPS_COLOR = "#2f6fb3"
_LOSS_COLOR = "#d1352b"
_PEERS = ("eager", "compile", "reduce-overhead")
_BARS = {
    "fused": ('backend="gemops" with enable()', _GEMOPS_COLOR),
    "compile": ("torch.compile (Inductor)", "#555555"),
    "reduce-overhead": ("Inductor, reduce-overhead", "#aaaaaa"),
    "gemops": ("gemops.enable() alone", "#a5c4e6"),
}


def draw_ops(runs: list[Run], path: Path) -> None:
    """Draws a panel for each run, in the format that the path's suffix names."""
    names = case_names(runs)
    size = (1.8 + 3.4 * max(len(runs), 1.5), 1.5 + 0.17 * len(names))
    with _panels(path, size, len(runs), legend_columns=3) as panels:
        for panel, run in zip(panels, runs, strict=True):
            _draw_ops_panel(panel, run, names)


def draw_programs(runs: list[dict[str, Any]], path: Path) -> None:
    """The same for runs of whole programs, as their --output has them."""
    names = list(dict.fromkeys(name for run in runs for name in run["milliseconds"]))
    size = (3 + 3.6 * len(runs), 1.1 + 0.5 * len(names))
    with _panels(path, size, len(runs), legend_columns=2) as panels:
        for panel, run in zip(panels, runs, strict=True):
            _draw_programs_panel(panel, run["hardware"], run["milliseconds"], names)


def draw_headline(run: dict[str, Any], path: Path) -> None:
    """Draws a run of `headline`: gemops beside the strongest peer in each row."""
    tokens = _against_best(run["token_milliseconds"], "generate")
    programs = _against_best(run["milliseconds"], "fused")
    with _figure(path, (8.4, 1.1 + 0.19 * (len(tokens) + len(programs)))) as figure:
        figure.suptitle(f"One run on {run['hardware']}, with PyTorch {run['pytorch']}")
        above, below = figure.subplots(
            2, sharex=True, height_ratios=[len(tokens), len(programs)]
        )
        peer = "transformers' compiled path"
        _draw_against_best(above, f"A token of gemops.generate, over {peer}", tokens)
        peer = "the fastest of eager and Inductor's two modes"
        _draw_against_best(below, f'A step of backend="gemops", over {peer}', programs)
        below.set_xlabel("speed-up")


@contextlib.contextmanager
def _figure(path: Path, size: tuple[float, float]) -> Iterator[Figure]:
    """Yields a figure to draw in, then saves it."""
    import matplotlib
    from matplotlib.figure import Figure

    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context(
        {"font.size": 8.5, "svg.fonttype": "none", "svg.hashsalt": "gemops"}
    ):
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        figure.savefig(path, metadata={"Date": None})


@contextlib.contextmanager
def _panels(
    path: Path, size: tuple[float, float], count: int, legend_columns: int
) -> Iterator[list[Axes]]:
    """Yields panels to draw in, then saves them under one legend."""
    with _figure(path, size) as figure:
        panels = list(figure.subplots(ncols=count, sharey=True, squeeze=False)[0])
        yield panels
        legend: dict[str, Artist] = {}
        for panel in panels:
            handles, labels = panel.get_legend_handles_labels()
            legend.update(zip(labels, handles, strict=True))
        figure.legend(
            legend.values(),
            legend,
            loc="outside upper center",
            ncols=legend_columns,
            frameon=False,
        )


def _draw_ops_panel(panel: Axes, run: Run, names: list[str]) -> None:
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
    low, high = panel.get_xlim()
    panel.set_xlim(min(low, 0.5), max(high, 2))
    panel.grid(axis="x", color="0.85", linewidth=0.6)
    # Stripes lead the eye from a name across the panels.
    for row in range(0, len(names), 2):
        panel.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)


def _draw_programs_panel(
    panel: Axes, hardware: str, times: dict[str, dict[str, float]], programs: list[str]
) -> None:
    """A contender that lacks one of `programs` has no bar there."""
    for place, (contender, (label, color)) in enumerate(_BARS.items()):
        ran = [name for name in times if {"eager", contender} <= set(times[name])]
        if not ran:
            continue
        speedups = [times[name]["eager"] / times[name][contender] for name in ran]
        rows = [programs.index(name) + 0.22 * (place - 1.5) for name in ran]
        widths = [each - 1 for each in speedups]
        bars = panel.barh(rows, widths, 0.2, left=1, color=color, label=label)
        panel.bar_label(bars, [f"{each:.2f}" for each in speedups], padding=2, size=7)
    panel.set_title(hardware)
    _draw_axes(panel, programs)
    low, high = panel.get_xlim()
    panel.set_xlim(min(low, 1) / 1.3, high * 1.3)


def _against_best(
    times: dict[str, dict[str, float]], ours: str
) -> dict[str, tuple[float, float]]:
    """Our time and the fastest peer's, for each row that has both. Best first."""
    pairs = {}
    for name, by_contender in times.items():
        theirs = [by_contender[each] for each in _PEERS if each in by_contender]
        if theirs and ours in by_contender:
            pairs[name] = by_contender[ours], min(theirs)
    return dict(sorted(pairs.items(), key=lambda each: each[1][0] / each[1][1]))


def _draw_against_best(
    panel: Axes, title: str, pairs: dict[str, tuple[float, float]]
) -> None:
    for row, (ours, theirs) in enumerate(pairs.values()):
        speedup = theirs / ours
        color = _GEMOPS_COLOR if speedup >= 1 else _LOSS_COLOR
        panel.barh(row, speedup - 1, 0.7, left=1, color=color)
        panel.annotate(
            f"{speedup:.2f}x  ({ours:.2f} ms against {theirs:.2f})",
            (max(speedup, 1), row),
            (4, 0),
            textcoords="offset points",
            va="center",
            color="black" if speedup >= 1 else color,
        )
    panel.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    _draw_axes(panel, list(pairs), label="")
    # Leaves room for the longest bar's text.
    panel.update_datalim([(4 * theirs / ours, 0) for ours, theirs in pairs.values()])
    panel.autoscale(axis="x")


def _draw_axes(
    panel: Axes, names: list[str], label: str = "speed-up over PyTorch eager"
) -> None:
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.set_xlabel(label)
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
