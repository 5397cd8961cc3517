"""The table, the means and the figures of a run of whole programs."""

import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from benchmarks import op_time
from benchmarks.contenders import BASELINE, EAGER, ENABLED, FUSED, INDUCTOR, REPLAYED
from benchmarks.programs import FORMULAS

_OPS_LISTED = 6
# The title and the format of each figure of gpu_usage.
_GPU_COLUMNS = {
    "heavy_ms": ("heavy, ms", ".2f"),
    "light_ms": ("light, ms", ".2f"),
    "kernels": ("kernels", "d"),
    "peak_mb": ("peak, MB", ".0f"),
    "graph_pools_mb": ("pools, MB", ".0f"),
}
# The means compare the first of each pair with the second.
_PAIRS = [
    *((each.name, EAGER.name) for each in (ENABLED, FUSED, INDUCTOR, REPLAYED)),
    *((FUSED.name, each.name) for each in (INDUCTOR, REPLAYED)),
    *((each.name, BASELINE + each.name) for each in (ENABLED, FUSED)),
]


@dataclass
class Measured:
    """One program's figures. All but the last are by contender."""

    milliseconds: dict[str, float] = field(default_factory=dict)
    gpu_usage: dict[str, dict[str, Any]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    op_milliseconds: Counter[str] = field(default_factory=Counter)


class Report:
    """Lists the programs in the order of `programs`, whichever is measured first."""

    def __init__(self, device: str, programs: list[str]) -> None:
        self._programs = programs
        self._columns = _GPU_COLUMNS if device == "cuda" else {}
        self._by_name: dict[str, Measured] = {}

    def add(self, program: str, measured: Measured) -> None:
        by_name = self._by_name | {program: measured}
        self._by_name = {x: by_name[x] for x in self._programs if x in by_name}

    def print(self) -> None:
        self._print_table()
        self._print_ops_left()
        print("\nGeometric means. Above 1, the first is faster.")
        for pair, means in self._means().items():
            print(f"{pair}: {', '.join(f'{v:.3f} for {k}' for k, v in means.items())}")

    def figures(self) -> dict[str, Any]:
        run: dict[str, Any] = {"means": self._means()}
        for program, measured in self._by_name.items():
            for key, figures in vars(measured).items():
                run.setdefault(key, {})[program] = figures
        return run

    def _print_table(self) -> None:
        if self._columns:
            print(
                "Heavy is the kernels' time in matmul, convolution and attention, and"
                " light the rest.\nPeak is a step's memory beyond what it keeps, and"
                " pools what CUDA graphs hold besides.\n"
            )
        titles = ["step, ms", "vs eager", *(x for x, _ in self._columns.values())]
        _print_row("Program", "Contender", titles)
        print(f"|{'-' * 18}|{'-' * 17}|{'----------:|' * len(titles)}")
        for program, measured in self._by_name.items():
            eager = measured.milliseconds.get(EAGER.name)
            for row, (name, time) in enumerate(measured.milliseconds.items()):
                usage = measured.gpu_usage.get(name)
                cells = [f"{time:.2f}", f"{eager / time:.2f}" if eager else ""]
                for key, (_, form) in self._columns.items():
                    cells.append(format(usage[key], form) if usage else "")
                _print_row("" if row else program, name, cells)

    def _print_ops_left(self) -> None:
        by_name = {k: x for k, v in self._by_name.items() if (x := v.op_milliseconds)}
        if by_name:
            print("\n| Program | enable()'s share | Left to PyTorch, ms |")
            print("|---|--:|---|")
        for program, by_op in by_name.items():
            left = [
                f"{op} {milliseconds:.2f}"
                for op, milliseconds in by_op.most_common(_OPS_LISTED + 1)
                if op != op_time.OURS and milliseconds >= 0.005
            ]
            share = by_op[op_time.OURS] / (by_op.total() or 1)
            print(f"| {program} | {share:.0%} | {', '.join(left)} |")

    def _means(self) -> dict[str, dict[str, float]]:
        """Formulas gain many times what models do, so they have means of their own."""
        means: dict[str, dict[str, float]] = {}
        for ours, theirs in _PAIRS:
            ratios: dict[str, list[float]] = {
                "models": [],
                "formulas": [],
                "programs": [],
                "programs' light kernels": [],
            }
            for program, measured in self._by_name.items():
                times, usage = measured.milliseconds, measured.gpu_usage
                if ours in times and theirs in times:
                    own_kind = "formulas" if program in FORMULAS else "models"
                    for kind in (own_kind, "programs"):
                        ratios[kind].append(times[theirs] / times[ours])
                light = [usage.get(x, {}).get("light_ms") for x in (ours, theirs)]
                if light[0] and light[1]:
                    ratios["programs' light kernels"].append(light[1] / light[0])
            if not (ratios["models"] and ratios["formulas"]):
                del ratios["programs"]
            for kind, values in ratios.items():
                if values:
                    of_pair = means.setdefault(f"{ours} vs {theirs}", {})
                    of_pair[f"{len(values)} {kind}"] = statistics.geometric_mean(values)
        return means


def _print_row(program: str, contender: str, cells: list[str]) -> None:
    figures = "".join(f" {cell:>9} |" for cell in cells)
    print(f"| {program:16} | {contender:15} |{figures}")
