"""The races of language models: the time of one generated token."""

import functools
import statistics
from typing import Any

import torch

from benchmarks import language_models, token_worker
from benchmarks.contenders import Contender
from benchmarks.language_models import UNQUANTIZED
from benchmarks.races import Lane, Race, Schedule
from benchmarks.token_worker import Generation
from benchmarks.torch_device import limit_loops, make_method

# Each row's shape, weights and batch, and its prompt's length on a GPU. Processes
# start in this order, so those that compile longest come first.
ROWS = {
    "8B": ("Llama-8B", UNQUANTIZED, 1, 512),
    "gemma": ("Gemma3-1B", UNQUANTIZED, 1, 256),
    "qwen": ("Qwen3-0.6B", UNQUANTIZED, 1, 512),
    "1B": ("Llama-1B", UNQUANTIZED, 1, 512),
    "1B-batch16": ("Llama-1B", UNQUANTIZED, 16, 1024),
    "8B-int8": ("Llama-8B", "int8", 1, 512),
    "8B-int4": ("Llama-8B", "int4", 1, 512),
    "gpt2": ("GPT-2", UNQUANTIZED, 1, 512),
    "1B-int8": ("Llama-1B", "int8", 1, 512),
    "1B-float8": ("Llama-1B", "float8", 1, 512),
    "1B-int4": ("Llama-1B", "int4", 1, 512),
    "135M": ("SmolLM2-135M", UNQUANTIZED, 1, 512),
    "135M-int8": ("SmolLM2-135M", "int8", 1, 512),
    "135M-int4": ("SmolLM2-135M", "int4", 1, 512),
}
DEFAULT_ROWS = {"cuda": list(ROWS)[:8], "cpu": ["135M"]}
# With scales, and with the embedding that stays in bfloat16.
_BYTES_PER_WEIGHT = {UNQUANTIZED: 2, "int8": 1.3, "float8": 1.3, "int4": 0.9}


def _generation(row: str, device: str) -> Generation:
    shape, weights, batch, prompt = ROWS[row]
    lengths = (prompt, 8, 200) if device == "cuda" else (64, 4, 24)
    return Generation(shape, weights, batch, *lengths)


def _gigabytes(generation: Generation) -> float:
    """The weights, and room for a few caches and the prompt's activations."""
    model = language_models.build(generation.shape, "meta")
    weights = model.num_parameters() * _BYTES_PER_WEIGHT[generation.weights]
    cache = generation.batch * language_models.cache_bytes(model, generation.prompt)
    return float(weights + 6 * cache) / 1e9


def _time_in_turns(race: Race, tokens: int, repetitions: int) -> dict[str, float]:
    """Returns a token's median milliseconds, for each contender that does not fail."""
    rounds = [
        [lane.call(token_worker.time_extra_tokens) for lane in race.lanes]
        for _ in range(repetitions)
    ]
    return {
        lane.contender.name: statistics.median(seconds) / tokens * 1e3
        for lane, *seconds in zip(race.lanes, *rounds, strict=True)
        if not lane.error
    }


def _profile(lane: Lane, tokens: int, device: str) -> list[str]:
    kernels = lane.call(token_worker.profile_extra_tokens, device) or []
    total = "total", sum(x[1] for x in kernels), sum(x[2] for x in kernels)
    lines = [f"  count  us each       us  in one token of {lane.contender.name}"]
    for name, count, time in (*kernels, total):
        each = time / max(count, 1)
        figures = f"{count / tokens:7.1f}{each:9.1f}{time / tokens:9.1f}"
        lines.append(f"{figures}  {name[:100]}")
    return lines


class TokenRaces:
    """A `races.Series` with a race for each of `rows`, which are keys of ROWS."""

    def __init__(
        self,
        rows: list[str],
        contenders: list[Contender],
        device: str,
        repetitions: int,
        *,
        profiles: bool = False,
    ) -> None:
        self._contenders, self._device = contenders, device
        self._repetitions, self._profiles = repetitions, profiles
        self._rate = make_method(device, 0).bytes_per_second(*limit_loops(device))
        torch.cuda.empty_cache()
        self._generations: dict[Race, Generation] = {}
        for generation in (_generation(row, device) for row in rows):
            name = "{} {}, batch {}, after {}".format(*generation)
            prepare = functools.partial(token_worker.prepare, generation, device)
            gigabytes = _gigabytes(generation)
            if lanes := [
                Lane(name, each, functools.partial(prepare, each), gigabytes)
                for each in contenders
                if each.has_own_loop or generation.weights == UNQUANTIZED
            ]:
                self._generations[Race(name, lanes)] = generation
        self.races = list(self._generations)
        self._milliseconds: dict[Race, dict[str, float]] = {}
        self._profile_lines: list[str] = []

    def record(self, schedule: Schedule, race: Race) -> None:
        tokens = self._generations[race].long - self._generations[race].short
        with schedule.alone(race):
            times = _time_in_turns(race, tokens, self._repetitions)
            sizes = (lane.call(token_worker.bytes_per_token) for lane in race.lanes)
            if size := next(filter(None, sizes), None):
                times = {"limit": size / self._rate * 1e3} | times
            self._milliseconds[race] = times
            for lane in race.lanes:
                if self._profiles and lane.contender.has_own_loop:
                    profile = _profile(lane, tokens, self._device)
                    self._profile_lines += ["", race.name, *profile]

    def figures(self) -> dict[str, Any]:
        done = filter(self._milliseconds.__contains__, self.races)
        return {
            "bytes_per_second": self._rate,
            "token_milliseconds": {x.name: self._milliseconds[x] for x in done},
        }

    def print_results(self) -> None:
        columns = ["limit", *(each.name for each in self._contenders)]
        print(f"The limit is {self._rate / 1e9:.1f} GB/s.", end="\n\n")
        print(f"| ms a token | {' | '.join(columns)} |")
        print(f"|---|{'--:|' * len(columns)}")
        for race in self.races:
            cells = {lane.contender.name: "fails" for lane in race.lanes}
            cells |= {k: f"{time:.3f}" for k, time in self._milliseconds[race].items()}
            print(f"| {race.name} | {' | '.join(cells.get(x, '') for x in columns)} |")
        for line in self._profile_lines:
            print(line)
