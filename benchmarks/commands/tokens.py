"""Times a token of transformers' generate(), on a Llama with random weights.

A token's time is the difference between a long and a short generation, over the
tokens between. The compiled contenders use a static cache and a CompileConfig:
"fused" is the back end with enable(), and "reduce-overhead" is Inductor. The limit
is the time to read the weights and the live cache once.
"""

import argparse
import functools
import json
import statistics
from pathlib import Path
from typing import Any

import torch

from benchmarks import token_worker
from benchmarks.contenders import (
    FUSED,
    REPLAYED,
    add_contender_flags,
    chosen_contenders,
)
from benchmarks.races import Lane, Race, Schedule, add_jobs_flag, positive
from benchmarks.token_worker import MODELS, Generation
from benchmarks.torch_device import add_device_flag, hardware, limit_loops, make_method

# For each device, the default model and the generations of it.
_SETTINGS = {
    "cuda": ("1B", [Generation(1, 512, 8, 72), Generation(16, 1024, 8, 72)]),
    "cpu": ("135M", [Generation(1, 64, 4, 24)]),
}
# The largest model in float32, as it is built, and its prompts' activations.
_GIGABYTES = 8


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


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_device_flag(parser)
    add_contender_flags(parser, [FUSED, REPLAYED])
    add_jobs_flag(parser, default=8)
    add("--model", choices=MODELS, help="by default 1B on a GPU, and 135M on a CPU")
    add("--repetitions", type=positive, default=5, help="turns behind a median")
    add("--output", type=Path, help="writes the times to this JSON file")


def main(options: argparse.Namespace) -> None:
    device, contenders = options.device, chosen_contenders(options)
    default_model, generations = _SETTINGS[device]
    model = options.model or default_model
    sizes = MODELS[model]
    rate = make_method(device, 0).bytes_per_second(*limit_loops(device))
    torch.cuda.empty_cache()

    races = {}
    for generation in generations:
        name = f"{model}, batch {generation.batch}, after {generation.prompt}"
        prepare = functools.partial(token_worker.prepare, sizes, generation, device)
        lanes = [
            Lane(name, each, functools.partial(prepare, each), _GIGABYTES)
            for each in contenders
        ]
        races[Race(name, lanes)] = generation
    schedule = Schedule(list(races), device, options.jobs)

    run: dict[str, Any] = {"hardware": hardware(device), "token_milliseconds": {}}
    columns = ["limit", *(each.name for each in contenders)]
    print(run["hardware"], end="\n\n")
    print(f"| ms a token | {' | '.join(columns)} |")
    print(f"|---|{'--:|' * len(columns)}", flush=True)

    def record(race: Race) -> None:
        generation = races[race]
        times = {"limit": token_worker.bytes_per_token(sizes, generation) / rate * 1e3}
        with schedule.alone(race):
            tokens = generation.long - generation.short
            times |= time_in_turns(race, tokens, options.repetitions)
        cells = (f"{times[x]:.2f}" if x in times else "fails" for x in columns)
        print(f"| {race.name} | {' | '.join(cells)} |", flush=True)
        run["token_milliseconds"][race.name] = times
        if options.output:
            options.output.write_text(json.dumps(run, indent=1))

    schedule.run(record)
