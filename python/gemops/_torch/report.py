"""What a process says on stderr as it ends, under `python -m gemops`."""

import atexit
import contextlib
import multiprocessing
import os
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path

from gemops.__main__ import PAGE_OWNER
from gemops._torch import loader, measurements, report_page, switch, wording
from gemops._torch.measurements import Measurements, Row

_MOST_OPS = 12
_MOST_OTHER_ROWS = 6
_LONGEST_NAME = 60


def start(verifies: bool) -> None:
    loader.library().GemopsWatch(verifies)
    atexit.register(_finish, os.getpid(), time.perf_counter(), verifies, _page_path())


def _page_path() -> Path | None:
    """Each rank, and each child of a process that reports, has a page of its own."""
    if not os.environ.get(switch.REPORT_PAGE):
        return None
    path, process = Path(os.environ[switch.REPORT_PAGE]).absolute(), str(os.getpid())
    rank = os.environ.get("RANK", "")
    if os.environ.setdefault(PAGE_OWNER + rank, process) != process:
        return path.with_suffix(f".{process}{path.suffix}")
    return path.with_suffix(f".rank{rank}{path.suffix}") if rank.isdigit() else path


def _finish(process: int, started: float, verifies: bool, page: Path | None) -> None:
    # A forked child has its parent's counts.
    if os.getpid() != process:
        return
    measured = measurements.gather(time.perf_counter() - started, verifies)
    if not measured.overloads and multiprocessing.parent_process() is not None:
        return
    lines = [*_times(measured), *_compiling(measured), *_fallbacks(measured)]
    if verifies:
        lines += _differences(measured.overloads)
    if page is not None:
        lines.append(_write_page(page, measured))
    text = "".join(f"{line}\n" for line in lines)
    with contextlib.suppress(OSError, ValueError):
        os.write(2, text.encode(errors="backslashreplace"))


def _write_page(path: Path, measured: Measurements) -> str:
    try:
        path.write_text(report_page.draw(measured), "utf-8", "backslashreplace")
    except OSError as error:
        return f"gemops cannot write its report: {error}"
    return f"The report is drawn in {path}"


def _times(measured: Measurements) -> Iterator[str]:
    ours = measurements.total(measured.ours)
    rank = "" if measured.rank is None else f" (rank {measured.rank})"
    yield (
        f"gemops{rank} ran {ours.calls:,} calls, in {ours.seconds:.3f} s of the"
        f" program's {measured.seconds:.1f} s."
    )
    if sentence := measured.limit_sentence():
        yield sentence
    yield from _table(measured.ours, _MOST_OPS, "op")
    if measured.fused:
        yield "The fused groups:"
        yield from _table(measured.fused, _MOST_OTHER_ROWS, "steps")
    if measured.pytorchs:
        left = measurements.total(measured.pytorchs)
        yield f"PyTorch's kernels ran {left.calls:,} calls, in {left.seconds:.3f} s."
        yield from _table(measured.pytorchs, _MOST_OTHER_ROWS, "op")


def _table(rows: list[Row], most: int, heading: str) -> Iterator[str]:
    limit = "of limit" if any(row.rated_seconds for row in rows) else ""
    if rows:
        yield f"{'ms':>12}{limit:>10}{'calls':>12}  {heading}"
    for row in measurements.longest(rows, most):
        share = row.share_of_limit()
        percent = "" if share is None else f"{share:.0%}"
        name = row.name
        if " " in name:
            name = textwrap.shorten(name, _LONGEST_NAME, placeholder=" ...")
        yield f"{row.seconds * 1000:12.2f}{percent:>10}{row.calls:12,}  {name}"


def _compiling(measured: Measurements) -> Iterator[str]:
    if measured.compile_seconds or measured.graph_breaks:
        breaks = wording.counted(len(measured.graph_breaks), "graph break")
        yield f"Compiling took {measured.compile_seconds:.1f} s, with {breaks}."
    for line, cause in measured.graph_breaks.items():
        yield f"  {line}: {cause}"


def _fallbacks(measured: Measurements) -> Iterator[str]:
    fell = measured.fallbacks()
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
