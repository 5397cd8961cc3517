"""Times each program's first two compiled steps, in a new process with empty caches."""

import argparse
import functools
import multiprocessing
import os
import tempfile

import torch

import gemops
from benchmarks.programs import PROGRAMS, add_programs_argument
from benchmarks.timing import time_turn
from benchmarks.torch_device import add_device_flag

_BACKENDS = ("aot_eager", "gemops")


def first_steps(name: str, backend: str, device: str) -> float:
    gemops.ops()  # The adapter is compiled once for each PyTorch, not for a program.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["XDG_CACHE_HOME"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        step = PROGRAMS[name](device, functools.partial(torch.compile, backend=backend))
        synchronize = torch.get_device_module(device).synchronize
        return time_turn(lambda: (step(), step(), synchronize()))


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)
    add_programs_argument(parser)


def main(options: argparse.Namespace) -> None:
    print("| Program | aot_eager, s | gemops, s | Ratio |\n|---|--:|--:|--:|")
    # Each process starts with the modules loaded, and with nothing compiled.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.programs", "torch._dynamo"])
    with context.Pool(1, maxtasksperchild=1) as pool:
        for name in options.programs or PROGRAMS:
            plain, ours = (
                pool.apply(first_steps, (name, each, options.device))
                for each in _BACKENDS
            )
            print(
                f"| {name} | {plain:.2f} | {ours:.2f} | {ours / plain:.2f} |",
                flush=True,
            )
