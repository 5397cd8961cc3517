"""Draws a process's measurements as one HTML page, with no scripts and no links.

The page is built as a tree of elements, so no name can become markup.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from gemops._torch import measurements, wording
from gemops._torch.measurements import Measurements, Row

_MOST_ROWS = 8
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def draw(measured: Measurements) -> str:
    rank = "" if measured.rank is None else f", rank {measured.rank}"
    program = Path(sys.argv[0]).name if sys.argv else ""  # A program may empty it.
    title = f"gemops report: {program}{rank}"
    viewport = "width=device-width, initial-scale=1"
    head = [
        Element("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy"}, content=_POLICY),
        Element("meta", name="viewport", content=viewport),
        _tag("title", title),
        _tag("style", Path(__file__).with_suffix(".css").read_text()),
    ]
    body = [
        _tag("h1", title),
        *_overview(measured),
        *_kernels(measured),
        *_obstacles(measured),
    ]
    page = _tag("html", _tag("head", *head), _tag("body", *body))
    page.set("lang", "en")
    return f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n"


def _tag(name: str, *content: Element | str, kind: str = "") -> Element:
    """An element of the CSS class `kind`, around some text and elements."""
    element = Element(name, {"class": kind} if kind else {})
    for each in content:
        if isinstance(each, Element):
            element.append(each)
        elif len(element):
            element[-1].tail = each
        else:
            element.text = each
    return element


def _bar(parts: Iterable[tuple[str, float]], full: float) -> Element:
    """Each part is a CSS class and its seconds. `full` seconds take the whole width."""
    bar = _tag("div", kind="bar")
    for kind, seconds in parts:
        width = f"width:{seconds / full if full else 0:.2%}"
        bar.append(Element("span", {"class": kind}, style=width))
    return bar


def _legend(keys: Iterable[tuple[str, str]]) -> Element:
    items = (
        _tag("span", _tag("span", kind=f"key {kind}"), text) for kind, text in keys
    )
    return _tag("p", *items, kind="legend")


def _overview(measured: Measurements) -> Iterator[Element]:
    ours = measurements.total(measured.ours)
    left = measurements.total(measured.pytorchs or [])
    yield _tag(
        "p",
        f"gemops ran {wording.counted(ours.calls, 'call')}, in"
        f" {wording.duration(ours.seconds)} of the program's"
        f" {wording.duration(measured.seconds)}. {measured.limit_sentence() or ''}",
        kind="lead",
    )
    parts = [
        ("ours", "gemops", ours.seconds),
        ("pytorch", "PyTorch's kernels", left.seconds),
        ("compile", "Compiling", measured.compile_seconds),
    ]
    # Threads and devices work at the same time, so the parts may exceed the whole.
    known = sum(seconds for *_, seconds in parts)
    parts.append(("rest", "The rest", measured.seconds - known))
    parts = [each for each in parts if each[2] > 0]
    full = max(known, measured.seconds)
    yield _tag("div", _bar(((kind, s) for kind, _, s in parts), full), kind="whole")
    yield _legend(
        (kind, f"{label}: {wording.duration(seconds)} ({seconds / full:.0%})")
        for kind, label, seconds in parts
    )


def _kernels(measured: Measurements) -> Iterator[Element]:
    tables = [measured.ours, measured.fused, measured.pytorchs or []]
    ours, fused, left = (measurements.longest(each, _MOST_ROWS) for each in tables)
    # All bars share one scale.
    full = max((row.seconds for row in (*ours, *fused, *left)), default=0)
    if ours:
        yield _tag("h2", "What gemops ran")
        if measured.speeds:
            yield _legend(
                [
                    ("ours", "Time that memory needs for the bytes"),
                    ("above", "Time beyond that, or with unknown bytes"),
                ]
            )
        yield _times("Op", ours, "above", full)
    if fused:
        yield _tag("h2", "Fused groups")
        note = "Run with GEMOPS_EXPLAIN=1 for a compiled group's source lines."
        yield _tag("p", note, kind="note")
        yield _times("Steps", fused, "above", full)
    if left:
        yield _tag("h2", "What is left to PyTorch")
        note = "gemops leaves large matrix products, convolutions and attention to it."
        yield _tag("p", note, kind="note")
        yield _times("Op", left, "pytorch", full)


def _times(heading: str, rows: list[Row], kind: str, full: float) -> Element:
    limit = "Of limit" if any(row.rated_seconds for row in rows) else ""
    numbers = (_tag("th", each, kind="number") for each in ("Calls", "Time", limit))
    head = _tag("tr", _tag("th", heading), *numbers, _tag("th"))
    table = _tag("table", head, kind="times")
    for row in rows:
        share = row.share_of_limit()
        percent = "" if share is None else f"{share:.0%}"
        figures = (f"{row.calls:,}", wording.duration(row.seconds), percent)
        parts = [("ours", row.limit_seconds), (kind, row.seconds - row.limit_seconds)]
        cells = (
            _tag("td", row.name, kind="name"),
            *(_tag("td", each, kind="number") for each in figures),
            _tag("td", _bar(parts, full)),
        )
        table.append(_tag("tr", *cells))
    return table


def _obstacles(measured: Measurements) -> Iterator[Element]:
    yield from _listing(
        "Graph breaks", ("Line", "Cause"), measured.graph_breaks.items()
    )
    yield from _listing(
        "Calls that fell back to PyTorch",
        ("Op", "Calls", "The latest reason"),
        ((e.name, f"{e.fallback:,}", e.reason) for e in measured.fallbacks()),
    )
    if measured.verifies:
        verified = sum(each.verified for each in measured.overloads)
        differing = [each for each in measured.overloads if each.differing]
        yield from _listing(
            f"Calls that differ from PyTorch's, of {verified:,} verified",
            ("Op", "Calls", "The first difference"),
            ((e.name, f"{e.differing:,}", e.difference) for e in differing),
        )


def _listing(
    title: str, headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]
) -> Iterator[Element]:
    lines = [
        _tag("tr", _tag("td", name, kind="name"), *(_tag("td", each) for each in rest))
        for name, *rest in rows
    ]
    head = _tag("tr", *(_tag("th", each) for each in headings))
    yield _tag("h2", title)
    yield _tag("table", head, *lines) if lines else _tag("p", "None.")
