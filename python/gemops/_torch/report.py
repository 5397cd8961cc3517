"""What a process says on stderr as it ends, under `python -m gemops`."""

import atexit
import contextlib
import multiprocessing
import os
import time
from collections.abc import Iterator

from gemops._torch import loader

_MOST_OPS = 12


def start(verifies: bool) -> None:
    loader.library().GemopsWatch(verifies)
    atexit.register(_print, os.getpid(), time.perf_counter(), verifies)


def _print(process: int, started: float, verifies: bool) -> None:
    # A forked child has its parent's counts.
    if os.getpid() != process:
        return
    elapsed = time.perf_counter() - started
    kernels = (*loader.overloads(), loader.fused_groups())
    called = [each for each in kernels if each.handled or each.fallback]
    if not called and multiprocessing.parent_process() is not None:
        return
    lines = [*_times(called, elapsed), *_fallbacks(called)]
    if verifies:
        lines += _differences(called)
    with contextlib.suppress(OSError, ValueError):
        os.write(2, "".join(f"{line}\n" for line in lines).encode())


def _times(called: list[loader.Overload], elapsed: float) -> Iterator[str]:
    totals: dict[str, tuple[float, int]] = {}
    for each in called:
        seconds, calls = totals.get(each.op, (0.0, 0))
        totals[each.op] = (seconds + each.seconds, calls + each.handled)
    rows = sorted(((*total, op) for op, total in totals.items() if total[1]))[::-1]
    rank = f" (rank {os.environ['RANK']})" if "RANK" in os.environ else ""
    yield (
        f"gemops{rank} ran {sum(row[1] for row in rows):,} calls, in"
        f" {sum(row[0] for row in rows):.3f} s of the program's {elapsed:.1f} s."
    )
    if rest := rows[_MOST_OPS + 1 :] and rows[_MOST_OPS:]:
        others = (sum(row[0] for row in rest), sum(row[1] for row in rest))
        rows[_MOST_OPS:] = [(*others, f"{len(rest)} other ops")]
    if rows:
        yield f"{'ms':>12}{'calls':>12}  op"
    for seconds, calls, op in rows:
        yield f"{seconds * 1000:12.2f}{calls:12,}  {op}"


def _fallbacks(called: list[loader.Overload]) -> Iterator[str]:
    fell = sorted((e for e in called if e.fallback), key=lambda e: -e.fallback)
    yield f"Calls that fell back to PyTorch: {sum(e.fallback for e in fell):,}."
    for each in fell:
        yield f"  {each.fallback:,} of {each.name}: {each.reason}"


def _differences(called: list[loader.Overload]) -> Iterator[str]:
    yield (
        f"Calls that differ from PyTorch's: {sum(e.differing for e in called):,}"
        f" of {sum(e.verified for e in called):,} verified."
    )
    for each in called:
        if each.differing:
            yield f"  {each.differing:,} of {each.name}. The first: {each.difference}"
