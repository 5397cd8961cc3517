"""How calls are timed on each device. Contenders take turns, so drift hits all."""

import contextlib
import ctypes
import math
import platform
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from case_file import Call, Operands

_LIMIT_BYTES = 1 << 30


@dataclass(frozen=True)
class Contender:
    """A way to run a case. Any `count` calls are made inside `scope(count)`."""

    call: Call
    scope: Callable[[int], contextlib.AbstractContextManager[object]] = (
        contextlib.nullcontext
    )


class Testbed(Protocol):
    """A device, and the method by which calls are timed on it."""

    device: str
    launch_seconds: float

    def describe(self) -> str:
        """Names the hardware."""

    def measure_bytes_per_second(self) -> float:
        """Returns the rate that memory allows."""

    def count_copies(self, bytes_read: int) -> int:
        """Returns how many copies of the operands the calls rotate over."""

    def time(self, contenders: list[Contender], copies: list[Operands]) -> list[float]:
        """Returns the median seconds of a call of each, which has run before."""


def _limit_source(device: str) -> torch.Tensor:
    return torch.ones(_LIMIT_BYTES // 4, dtype=torch.float32, device=device)


class CpuTestbed:
    """Times calls by the clock, on a warm heap."""

    device = "cpu"
    launch_seconds = 0.0

    # Shorter calls are batched, or the clock and cold code would dominate.
    _MIN_TIMING_SECONDS = 1e-3

    def __init__(self, repetitions: int) -> None:
        self._repetitions = repetitions
        # Page faults on fresh outputs take longer than the ops do.
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, -1)

    def describe(self) -> str:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return (
            f"{model[1] if model else platform.machine()}, "
            f"{torch.get_num_threads()} threads, "
            f"{torch.backends.cpu.get_cpu_capability()}"
        )

    def measure_bytes_per_second(self) -> float:
        source = _limit_source(self.device)
        contenders = [Contender(torch.sum), Contender(source.clone().copy_)]
        sum_seconds, copy_seconds = self.time(contenders, [[source]])
        return _LIMIT_BYTES / min(sum_seconds, copy_seconds / 2)

    def count_copies(self, bytes_read: int) -> int:
        return 1

    def time(self, contenders: list[Contender], copies: list[Operands]) -> list[float]:
        (operands,) = copies
        batches = [self._size_batch(contender, operands) for contender in contenders]
        rounds = [
            [
                self._time_batch(contender, operands, calls)
                for contender, calls in zip(contenders, batches, strict=True)
            ]
            for _ in range(self._repetitions)
        ]
        return [statistics.median(timings) for timings in zip(*rounds, strict=True)]

    def _size_batch(self, contender: Contender, operands: Operands) -> int:
        calls = 1
        min_seconds = self._MIN_TIMING_SECONDS
        while calls * self._time_batch(contender, operands, calls) < min_seconds:
            calls *= 4
        return calls

    @staticmethod
    def _time_batch(contender: Contender, operands: Operands, calls: int) -> float:
        call = contender.call
        with contender.scope(calls):
            start = time.perf_counter()
            for _ in range(calls):
                call(*operands)
            return (time.perf_counter() - start) / calls


class CudaTestbed:
    """Times replays of a CUDA graph whose calls find the L2 cache cold."""

    device = "cuda"
    launch_seconds = 2e-6

    _MIN_CALLS_PER_GRAPH = 8
    _MAX_COPIES = 32
    _ROTATED_BYTES = 200_000_000

    def __init__(self, repetitions: int) -> None:
        self._repetitions = repetitions
        # The default stream cannot be captured. With all work on another one,
        # a first call sets up whatever the captured calls need.
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.set_stream(self._stream)

    def describe(self) -> str:
        return torch.cuda.get_device_name()

    def measure_bytes_per_second(self) -> float:
        source = _limit_source(self.device)
        source.sum()  # Loads the kernel.
        return _LIMIT_BYTES / self.time([Contender(torch.sum)], [[source]])[0]

    def count_copies(self, bytes_read: int) -> int:
        wanted = math.ceil(self._ROTATED_BYTES / max(bytes_read, 1))
        return min(wanted, self._MAX_COPIES)

    def time(self, contenders: list[Contender], copies: list[Operands]) -> list[float]:
        # Whole rotations, so that a replay does not start on a warm copy.
        calls = copies * math.ceil(self._MIN_CALLS_PER_GRAPH / len(copies))
        graphs = [self._capture(contender, calls) for contender in contenders]
        # The first round uploads the graphs. Nothing waits until the last, so
        # that the GPU does not idle between an event and its graph.
        _, *rounds = (
            [self._enqueue_replay(graph) for graph in graphs]
            for _ in range(1 + self._repetitions)
        )
        torch.cuda.synchronize()
        milliseconds = [
            statistics.median(start.elapsed_time(stop) for start, stop in replays)
            for replays in zip(*rounds, strict=True)
        ]
        return [replay / 1e3 / len(calls) for replay in milliseconds]

    def _capture(
        self, contender: Contender, calls: list[Operands]
    ) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with contender.scope(len(calls)), torch.cuda.graph(graph, stream=self._stream):
            for operands in calls:
                contender.call(*operands)
        return graph

    @staticmethod
    def _enqueue_replay(graph: torch.cuda.CUDAGraph) -> list[torch.cuda.Event]:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
        # Timed straight after another contender, a kernel that evicts its input
        # first would keep, and hit, the lines that the other left in L2.
        graph.replay()
        start.record()
        graph.replay()
        stop.record()
        return [start, stop]
