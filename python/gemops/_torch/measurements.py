"""Gathers what a process has measured, for its report."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from gemops._torch import loader, source_lines, traffic, wording

FUSED = "fused groups"
# Steps that only make the others' operands fit, and so say little about a function.
_MINOR_STEPS = (
    *("pick", "cast", "reshape", "permute", "transpose", "expand"),
    *("squeeze", "unsqueeze", "slice", "select"),
)


class Row(NamedTuple):
    """The calls of one op or fused function, or of several together."""

    name: str
    calls: int
    seconds: float
    # The time of those calls whose bytes are known, and their time at memory's speed.
    rated_seconds: float = 0.0
    limit_seconds: float = 0.0

    def share_of_limit(self) -> float | None:
        """Their speed over memory's. It is at most 1, even for data in a cache."""
        return self.limit_seconds / self.rated_seconds if self.rated_seconds else None


@dataclass(frozen=True)
class Measurements:
    """Each list of rows has the longest time first."""

    rank: str | None
    seconds: float
    compile_seconds: float
    # Bytes per second, of "CPU" and "GPU" memory.
    speeds: dict[str, float]
    # The fused groups are one of these rows.
    ours: list[Row]
    fused: list[Row]
    # None while verifying.
    pytorchs: list[Row] | None
    graph_breaks: dict[str, str]
    # Those that were called, and all fused groups as one.
    overloads: list[loader.Overload]
    verifies: bool

    def limit_sentence(self) -> str | None:
        ours = total(self.ours)
        if (share := ours.share_of_limit()) is None:
            return None
        speeds = (
            f"{name} {wording.size(each)}/s" for name, each in self.speeds.items()
        )
        gain = wording.duration(ours.rated_seconds - ours.limit_seconds)
        return (
            f"They ran at {share:.0%} of the memory limit ({', '.join(speeds)})."
            f" Reaching it would save at most {gain}."
        )

    def fallbacks(self) -> list[loader.Overload]:
        fell = (each for each in self.overloads if each.fallback)
        return sorted(fell, key=lambda each: -each.fallback)


def total(rows: list[Row], name: str = "") -> Row:
    return Row(
        name,
        sum(each.calls for each in rows),
        sum(each.seconds for each in rows),
        sum(each.rated_seconds for each in rows),
        sum(each.limit_seconds for each in rows),
    )


def longest(rows: list[Row], most: int) -> list[Row]:
    """The first rows, and then one for all the others."""
    if len(rows) <= most + 1:
        return rows
    return [*rows[:most], total(rows[most:], f"{len(rows) - most} others")]


def gather(seconds: float, verifies: bool) -> Measurements:
    everything = (*loader.overloads(), loader.fused_groups())
    called = [each for each in everything if each.handled or each.fallback]
    functions = loader.tallies(of_fused=True)
    pytorchs = [
        Row(each.name.removeprefix("aten::"), each.calls, max(each.seconds, 0))
        for each in loader.tallies(of_fused=False)
    ]
    ops = [
        loader.Tally(
            each.op, each.handled, each.seconds, each.cpu_bytes, each.gpu_bytes
        )
        for each in called
        if each.op != FUSED
    ]
    # This runs ops itself, and so comes after the counts have been read.
    speeds = {} if verifies else _speeds([*ops, *functions])
    fused = _merged(_row(each, _steps(each.name), speeds) for each in functions)
    singles = (_row(each, [each.name], speeds) for each in ops)
    dynamo = sys.modules.get("torch._dynamo.utils")
    return Measurements(
        rank=os.environ.get("RANK"),
        seconds=seconds,
        compile_seconds=dynamo.calculate_time_spent()["total_wall_time"]
        if dynamo
        else 0,
        speeds=speeds,
        ours=_merged([*singles, total(fused, FUSED)]),
        fused=fused,
        pytorchs=None if verifies else _merged(pytorchs),
        graph_breaks=source_lines.graph_breaks(),
        overloads=called,
        verifies=verifies,
    )


def _speeds(tallies: list[loader.Tally]) -> dict[str, float]:
    """Of the devices that were used."""
    wanted: dict[str, Callable[[], float]] = {}
    if any(each.gpu_bytes for each in tallies):
        wanted["GPU"] = traffic.gpu_speed
    if any(each.cpu_bytes for each in tallies):
        wanted["CPU"] = traffic.cpu_speed
    speeds = {}
    for device, find in wanted.items():
        # The program may have ended because memory ran out, or the GPU failed.
        with contextlib.suppress(RuntimeError):
            speeds[device] = find()
    return {device: speed for device, speed in speeds.items() if speed > 0}


def _steps(text: str) -> list[str]:
    """The main steps of a fused function's text, between its inputs and its results."""
    names = [line.partition(" ")[0] for line in text.splitlines()[1:-1]]
    return [each for each in names if each not in _MINOR_STEPS] or names


def _row(tally: loader.Tally, ops: list[str], speeds: dict[str, float]) -> Row:
    name = " ".join(ops)
    moved = {"CPU": tally.cpu_bytes, "GPU": tally.gpu_bytes}
    moved = {device: size for device, size in moved.items() if size}
    if not moved or moved.keys() - speeds or any(map(traffic.depends_on_data, ops)):
        return Row(name, tally.calls, tally.seconds)
    limit = sum(size / speeds[device] for device, size in moved.items())
    return Row(
        name, tally.calls, tally.seconds, tally.seconds, min(limit, tally.seconds)
    )


def _merged(rows: Iterable[Row]) -> list[Row]:
    """One row for each name that was called, the longest time first."""
    by_name: dict[str, list[Row]] = {}
    for row in rows:
        if row.calls:
            by_name.setdefault(row.name, []).append(row)
    merged = (total(alike, name) for name, alike in by_name.items())
    return sorted(merged, key=lambda each: -each.seconds)
