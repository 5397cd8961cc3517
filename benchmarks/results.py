"""The figures of a run, as JSON, text and Markdown. Needs no PyTorch."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean

_CASES_TOLERANCE = 0.05
_SWEEP_TOLERANCE = 0.20
_SIZE_SERIES_PREFIX = "size/"
# Growth is judged from here up: leaving a cache looks worse than linear.
_UNCACHED_BYTES = 100_000_000


@dataclass(frozen=True)
class Result:
    """One case's microseconds a call."""

    name: str
    bytes: int
    limit_us: float
    gemops_us: float
    eager_us: float | None = None
    compile_us: float | None = None
    baseline_us: float | None = None

    @property
    def over_limit(self) -> float:
        return self.gemops_us / self.limit_us if self.limit_us else 1

    @property
    def vs_eager(self) -> float | None:
        return self.eager_us / self.gemops_us if self.eager_us else None

    @property
    def vs_compile(self) -> float | None:
        return self.compile_us / self.gemops_us if self.compile_us else None

    @property
    def vs_baseline(self) -> float | None:
        return self.baseline_us / self.gemops_us if self.baseline_us else None

    @property
    def vs_best(self) -> float | None:
        return min(filter(None, (self.vs_eager, self.vs_compile)), default=None)


@dataclass
class Run:
    """All the results of one command on one device."""

    hardware: str
    torch_version: str
    sweep: bool
    limit_gb_per_s: float = 0
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path) -> "Run":
        fields = json.loads(path.read_text())
        return cls(**fields | {"results": [Result(**r) for r in fields["results"]]})

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @property
    def tolerance(self) -> float:
        """How much slower than the faster peer a case may be before it is a loss."""
        return _SWEEP_TOLERANCE if self.sweep else _CASES_TOLERANCE

    def is_loss(self, result: Result) -> bool:
        return 1 / (result.vs_best or 1) > 1 + self.tolerance

    def mean(self, ratio: str) -> float | None:
        """Returns the geometric mean of a ratio, over the results that have it."""
        values = [value for r in self.results if (value := getattr(r, ratio))]
        return geometric_mean(values) if values else None


def case_names(runs: list[Run]) -> list[str]:
    """Returns the cases of all runs, once each."""
    return list(dict.fromkeys(result.name for run in runs for result in run.results))


def figure(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _text_row(name: str, *cells: str) -> str:
    return f"{name:<36}" + "".join(f"{cell:>11}" for cell in cells)


def table_header(with_baseline: bool) -> str:
    titles = [
        "gemops us",
        "eager us",
        "compile us",
        "over limit",
        "vs eager",
        "vs best",
    ]
    return _text_row("case", *titles, *["base us", "vs base"] * with_baseline)


def table_row(result: Result) -> str:
    """Returns a line under the header. A "vs" above 1 means gemops is faster."""
    times = (result.gemops_us, result.eager_us, result.compile_us)
    ratios = (result.over_limit, result.vs_eager, result.vs_best)
    cells = [*(figure(us, 1) for us in times), *map(figure, ratios)]
    if result.baseline_us:
        cells += [figure(result.baseline_us, 1), figure(result.vs_baseline)]
    return _text_row(result.name, *cells)


_MEANS = {
    "over_limit": "time over the limit",
    "vs_eager": "speed-up over eager",
    "vs_compile": "speed-up over torch.compile",
    "vs_best": "speed-up over the faster peer",
    "vs_baseline": "speed-up over the baseline",
}


def summary(run: Run) -> Iterator[str]:
    """Yields the lines that follow the table; the losses come last, worst first."""
    yield f"\nGeometric means of {len(run.results)} cases:"
    for ratio, label in _MEANS.items():
        if mean := run.mean(ratio):
            yield f"  {label:<30}{mean:6.3f}"
    yield from _growth(run)
    yield from (f"Note: {note}" for note in run.notes)
    yield from (f"FAILED: {failure}" for failure in run.failures)
    if not run.mean("vs_best"):
        return
    losses = sorted(filter(run.is_loss, run.results), key=lambda r: r.vs_best or 1)
    yield f"\nOver {run.tolerance:.0%} slower than the faster peer: {len(losses)}"
    if losses:
        yield table_header(any(result.baseline_us for result in losses))
        yield from map(table_row, losses)


def _growth(run: Run) -> Iterator[str]:
    uncached = (r for r in run.results if r.bytes >= _UNCACHED_BYTES)
    sized = (r for r in uncached if r.name.startswith(_SIZE_SERIES_PREFIX))
    for name, series in itertools.groupby(sized, lambda r: r.name.rpartition("/")[0]):
        for small, large in itertools.pairwise(series):
            size, time = large.bytes / small.bytes, large.gemops_us / small.gemops_us
            verdict = "linear" if time <= size * (1 + run.tolerance) else "NOT LINEAR"
            yield f"{name}: {size:.1f}x the bytes take {time:.1f}x the time: {verdict}"


def markdown(runs: list[Run]) -> str:
    """Returns a table of the runs' means, and one of their cases."""
    means = [["", *(run.hardware for run in runs)]]
    means.append(["PyTorch", *(run.torch_version for run in runs)])
    means.append(["limit, GB/s", *(figure(run.limit_gb_per_s, 0) for run in runs)])
    for ratio, label in _MEANS.items():
        if any(run.mean(ratio) for run in runs):
            means.append([label, *(figure(run.mean(ratio)) for run in runs)])
    losses = (f"{sum(map(r.is_loss, r.results))} of {len(r.results)}" for r in runs)
    means.append(["losses (bold below)", *losses])

    names = case_names(runs)
    columns = [["case", *(f"`{name}`" for name in names)]]
    for run in runs:
        columns += _markdown_columns(run, names)
    cases = [list(row) for row in zip(*columns, strict=True)]
    return f"{_markdown_table(means)}\n\n{_markdown_table(cases)}"


def _markdown_columns(run: Run, names: list[str]) -> Iterator[list[str]]:
    results = {result.name: result for result in run.results}

    def cell(result: Result | None, column: str) -> str:
        if result is None:
            return "-"
        text = figure(getattr(result, column), 1 if column == "gemops_us" else 2)
        return f"**{text}**" if run.is_loss(result) else text

    for column, title in {
        "gemops_us": f"{run.hardware}: µs",
        "over_limit": "over limit",
        "vs_eager": "vs eager",
        "vs_compile": "vs compile",
        "vs_baseline": "vs baseline",
    }.items():
        if run.mean(column):
            yield [title, *(cell(results.get(name), column) for name in names)]


def _markdown_table(rows: list[list[str]]) -> str:
    header, *body = rows
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])
