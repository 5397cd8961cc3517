"""The sweep's figures, and their text."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from benchmarks.results import Result, Run, figure

_LARGE_BYTES = 50_000_000
_FURTHEST = 15


@dataclass(frozen=True, kw_only=True)
class PointResult(Result):
    family: str
    call: str
    # Why gemops left the call to PyTorch, or "".
    declined: str

    @property
    def over_eager(self) -> float:
        return 1 / (self.vs_eager or 1)

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.gemops_us:.1f} us, eager {self.eager_us:.1f} us; "
            f"{self.over_eager:.2f} of eager, {self.over_limit:.2f} of the limit for "
            f"{self.bytes / 1e6:.1f} MB"
            + (f"; DECLINED: {self.declined}" if self.declined else "")
            + f"\n    {self.call}"
        )


@dataclass
class SweepRun(Run):
    results: list[PointResult] = field(default_factory=list)  # type: ignore[assignment]
    seed: int = 0

    @property
    def tolerance(self) -> float:
        return 0.15

    def large(self) -> "SweepRun":
        return replace(
            self, results=[r for r in self.results if r.bytes > _LARGE_BYTES]
        )

    def of_family(self, family: str) -> "SweepRun":
        return replace(self, results=[r for r in self.results if r.family == family])


def summary(run: SweepRun) -> Iterator[str]:
    losses = sorted(filter(run.is_loss, run.results), key=lambda r: -r.over_eager)
    yield f"\nOver {run.tolerance:.0%} slower than eager in two timings: {len(losses)}"
    yield from map(str, losses)
    if furthest := sorted(run.large().results, key=lambda r: -r.over_limit):
        yield "\nFurthest from the limit, of the points over 50 MB:"
        yield from map(str, furthest[:_FURTHEST])
    if declined := [r for r in run.results if r.declined]:
        yield "\nDeclined, and timed all the same:"
        yield from (f"{r.name}: {r.declined}" for r in declined)

    yield "\nThe means are geometric. The last is of the points over 50 MB."
    titles = ("points", "declined", "speed-up", "losses", "worst", "over 50 MB")
    yield _row("family", *titles, "over limit")
    for family in dict.fromkeys(r.family for r in run.results):
        yield _totals(family, run.of_family(family))
    yield _totals("all", run)
    yield from (f"FAILED: {failure}" for failure in run.failures)


def _totals(title: str, run: SweepRun) -> str:
    return _row(
        title,
        len(run.results),
        sum(bool(r.declined) for r in run.results),
        figure(run.mean("vs_eager")),
        sum(map(run.is_loss, run.results)),
        figure(max((r.over_eager for r in run.results), default=None)),
        len(run.large().results),
        figure(run.large().mean("over_limit")),
    )


def _row(title: str, *cells: object) -> str:
    return f"{title:<12}" + "".join(f"{cell:>12}" for cell in cells)
