"""Times a token of transformers' generate(), on models with random weights.

A token's time is the difference between a long and a short greedy generation, over
the tokens between. The limit is the time to read the weights and the live cache once.

"generate" is gemops.generate. The others are transformers' own loop, and run only the
rows in bfloat16. "reduce-overhead" is its compiled path, with a static cache and
Inductor, and "fused" is that path on the gemops back end.
"""

import argparse
import functools
import json
import statistics
from pathlib import Path
from typing import Any

import torch

from benchmarks import language_models, token_worker
from benchmarks.contenders import (
    EAGER,
    FUSED,
    GENERATE,
    REPLAYED,
    add_contender_flags,
    chosen_contenders,
)
from benchmarks.language_models import UNQUANTIZED
from benchmarks.races import Lane, Race, Schedule, add_jobs_flag, positive
from benchmarks.token_worker import Generation
from benchmarks.torch_device import add_device_flag, hardware, limit_loops, make_method

# Each row's shape, weights and batch, and its prompt's length on a GPU. Processes
# start in this order, so those that compile longest come first.
_ROWS = {
    "8B": ("8B", UNQUANTIZED, 1, 512),
    "gemma": ("Gemma3-1B", UNQUANTIZED, 1, 256),
    "qwen": ("Qwen3-0.6B", UNQUANTIZED, 1, 512),
    "1B": ("1B", UNQUANTIZED, 1, 512),
    "1B-batch16": ("1B", UNQUANTIZED, 16, 1024),
    "8B-int8": ("8B", "int8", 1, 512),
    "8B-int4": ("8B", "int4", 1, 512),
    "gpt2": ("GPT-2", UNQUANTIZED, 1, 512),
    "1B-int8": ("1B", "int8", 1, 512),
    "1B-float8": ("1B", "float8", 1, 512),
    "1B-int4": ("1B", "int4", 1, 512),
    "135M": ("135M", UNQUANTIZED, 1, 512),
    "135M-int8": ("135M", "int8", 1, 512),
    "135M-int4": ("135M", "int4", 1, 512),
}
_DEFAULT_ROWS = {"cuda": list(_ROWS)[:8], "cpu": ["135M"]}
# With scales, and with the embedding that stays in bfloat16.
_BYTES_PER_WEIGHT = {UNQUANTIZED: 2, "int8": 1.3, "float8": 1.3, "int4": 0.9}


def _generation(row: str, device: str) -> Generation:
    shape, weights, batch, prompt = _ROWS[row]
    lengths = (prompt, 8, 200) if device == "cuda" else (64, 4, 24)
    return Generation(shape, weights, batch, *lengths)


def _gigabytes(generation: Generation) -> float:
    """The weights, and room for a few caches and the prompt's activations."""
    model = language_models.build(generation.shape, "meta")
    weights = model.num_parameters() * _BYTES_PER_WEIGHT[generation.weights]
    cache = generation.batch * language_models.cache_bytes(model, generation.prompt)
    return float(weights + 6 * cache) / 1e9


def time_in_turns(race: Race, tokens: int, repetitions: int) -> dict[str, float]:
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


def print_profile(lane: Lane, tokens: int, device: str) -> None:
    lines = lane.call(token_worker.profile_extra_tokens, device) or []
    total = "total", sum(x[1] for x in lines), sum(x[2] for x in lines)
    print(f"  count  us each       us  in one token of {lane.contender.name}")
    for name, count, time in (*lines, total):
        each = time / max(count, 1)
        figures = f"{count / tokens:7.1f}{each:9.1f}{time / tokens:9.1f}"
        print(f"{figures}  {name[:100]}", flush=True)


def _row_names(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(_ROWS):
        raise argparse.ArgumentTypeError(f"no row is called {min(unknown)}")
    return text.split(",")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_device_flag(parser)
    add_contender_flags(
        parser, [GENERATE, REPLAYED, FUSED, EAGER], [GENERATE, REPLAYED]
    )
    add_jobs_flag(parser, default=16)
    add(
        "--rows",
        type=_row_names,
        metavar="A,B",
        help=f"of {','.join(_ROWS)}; by default the first 8, or 135M on a CPU",
    )
    add("--profile", action="store_true", help="lists a token's kernels in generate")
    add("--repetitions", type=positive, default=5, help="turns behind a median")
    add("--output", type=Path, help="writes the times to this JSON file")


def main(options: argparse.Namespace) -> None:
    device, contenders = options.device, chosen_contenders(options)
    rate = make_method(device, 0).bytes_per_second(*limit_loops(device))
    torch.cuda.empty_cache()

    races = {}
    for row in options.rows or _DEFAULT_ROWS[device]:
        generation = _generation(row, device)
        name = "{} {}, batch {}, after {}".format(*generation)
        prepare = functools.partial(token_worker.prepare, generation, device)
        gigabytes = _gigabytes(generation)
        if lanes := [
            Lane(name, each, functools.partial(prepare, each), gigabytes)
            for each in contenders
            if each.has_own_loop or generation.weights == UNQUANTIZED
        ]:
            races[Race(name, lanes)] = generation
    schedule = Schedule(list(races), device, options.jobs)

    run: dict[str, Any] = {"hardware": hardware(device), "token_milliseconds": {}}
    columns = ["limit", *(each.name for each in contenders)]
    print(f"{run['hardware']}; limit {rate / 1e9:.1f} GB/s", end="\n\n")
    print(f"| ms a token | {' | '.join(columns)} |")
    print(f"|---|{'--:|' * len(columns)}", flush=True)

    def record(race: Race) -> None:
        tokens = races[race].long - races[race].short
        with schedule.alone(race):
            times = time_in_turns(race, tokens, options.repetitions)
            sizes = (lane.call(token_worker.bytes_per_token) for lane in race.lanes)
            if size := next(filter(None, sizes), None):
                times = {"limit": size / rate * 1e3} | times
            cells = {lane.contender.name: "fails" for lane in race.lanes}
            cells |= {name: f"{time:.3f}" for name, time in times.items()}
            line = " | ".join(cells.get(each, "") for each in columns)
            print(f"| {race.name} | {line} |", flush=True)
            run["token_milliseconds"][race.name] = times
            if options.output:
                options.output.write_text(json.dumps(run, indent=1))
            for lane in race.lanes:
                if options.profile and lane.contender.has_own_loop:
                    print_profile(lane, tokens, device)

    schedule.run(record)
