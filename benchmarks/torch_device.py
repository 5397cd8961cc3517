"""A PyTorch device, as the commands choose it, wait for it and time it."""

import argparse
import contextlib
from collections.abc import Callable
from typing import Any

import torch

import gemops
from benchmarks.methods import (
    LIMIT_BYTES,
    Contender,
    CpuMethod,
    GpuMethod,
    Method,
    cpu_model,
)
from benchmarks.timing import time_turn


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    has_gpu = torch.cuda.is_available()

    def present(device: str) -> str:
        if device == "cuda" and not has_gpu:
            raise argparse.ArgumentTypeError("PyTorch finds no GPU")
        return device

    default = "cuda" if has_gpu else "cpu"
    parser.add_argument(
        "--device", type=present, choices=["cpu", "cuda"], default=default
    )


def hardware(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    return f"{cpu_model()}, {torch.get_num_threads()} threads"


def time_on_device(
    work: Callable[[], object],
    device: str,
    on_gemops: bool = False,
    warm_up: Callable[[], object] | None = None,
) -> float:
    """Returns the seconds until the device has finished `work`, as time_turn does."""
    return time_turn(
        work,
        scope=gemops.use() if on_gemops else contextlib.nullcontext(),
        warm_up=warm_up,
        synchronize=torch.get_device_module(device).synchronize,
    )


def make_method(device: str, repetitions: int) -> Method:
    """Returns the device's method for single ops. 0 repetitions means its default."""
    if device == "cuda":
        return GpuMethod(_TorchGpu(), repetitions)
    return CpuMethod(repetitions)


def limit_loops(device: str) -> tuple[Contender, Contender]:
    """Returns a sum and a copy of LIMIT_BYTES."""
    source, target = torch.ones(2, LIMIT_BYTES // 4, device=device)
    total, copy = (lambda _: source.sum()), (lambda _: target.copy_(source))
    return Contender(total), Contender(copy)


class _TorchGpu:
    """Graphs and events through PyTorch, whose allocator must know of a capture."""

    def __init__(self) -> None:
        # The default stream cannot be captured. With all work on another one,
        # a first call sets up whatever the captured calls need.
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.set_stream(self._stream)

    def capture(self, body: Callable[[], None]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            body()
        return graph.replay

    def mark(self) -> Any:
        return self._stream.record_event(torch.cuda.Event(enable_timing=True))  # type: ignore[no-untyped-call]

    def seconds_between(self, start: Any, stop: Any) -> float:
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3
