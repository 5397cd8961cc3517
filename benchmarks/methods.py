"""How the calls of one op are timed on each device, and the limit of memory."""

import contextlib
import ctypes
import functools
import math
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from benchmarks.timing import medians, take_turns, time_turn

# The size of the sum, and of the copy, whose rate is the limit.
LIMIT_BYTES = 1 << 30


@dataclass(frozen=True)
class Contender:
    """A way to run a case, given which copy of the operands to use.

    Any `count` calls are made inside `scope(count)`.
    """

    call: Callable[[int], object]
    scope: Callable[[int], contextlib.AbstractContextManager[object]] = (
        contextlib.nullcontext
    )


class Method(Protocol):
    launch_seconds: float

    def bytes_per_second(self, total: Contender, copy: Contender) -> float:
        """Returns the rate that memory allows, given loops over LIMIT_BYTES."""

    def count_copies(self, bytes_read: int) -> int:
        """Returns how many copies of the operands the calls rotate over."""

    def time(self, contenders: list[Contender], copies: int) -> list[float]:
        """Returns the median seconds of a call of each, which has run before."""


def cpu_model() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def warm_heap() -> None:
    """Keeps freed memory: page faults on fresh outputs take longer than the ops do."""
    m_trim_threshold, m_mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(m_mmap_max, 0)
    libc.mallopt(m_trim_threshold, -1)


class CpuMethod:
    """Times calls by the clock, on a warm heap."""

    launch_seconds = 0.0

    # Shorter calls are batched, or the clock and cold code would dominate.
    _MIN_TIMING_SECONDS = 1e-3

    def __init__(self, repetitions: int) -> None:
        self._repetitions = repetitions or 7
        warm_heap()

    def bytes_per_second(self, total: Contender, copy: Contender) -> float:
        sum_seconds, copy_seconds = self.time([total, copy], 1)
        return LIMIT_BYTES / min(sum_seconds, copy_seconds / 2)

    def count_copies(self, bytes_read: int) -> int:
        return 1

    def time(self, contenders: list[Contender], copies: int) -> list[float]:
        turns = [
            functools.partial(self._time_batch, each, self._size_batch(each))
            for each in contenders
        ]
        return take_turns(turns, self._repetitions)

    def _size_batch(self, contender: Contender) -> int:
        calls = 1
        while calls * self._time_batch(contender, calls) < self._MIN_TIMING_SECONDS:
            calls *= 4
        return calls

    @staticmethod
    def _time_batch(contender: Contender, calls: int) -> float:
        call = contender.call

        def batch() -> None:
            for _ in range(calls):
                call(0)

        # Entering the scope may let the threads fall asleep, so a call wakes them.
        seconds = time_turn(
            batch, scope=contender.scope(calls), warm_up=lambda: call(0)
        )
        return seconds / calls


class Gpu(Protocol):
    """Graphs and events, on the stream that the contenders use."""

    def capture(self, body: Callable[[], None]) -> Callable[[], None]:
        """Returns a function that queues the work which `body` queues."""

    def mark(self) -> Any:
        """Queues an event, and returns it."""

    def seconds_between(self, start: Any, stop: Any) -> float:
        """Waits for both events, which are then of no further use."""


class GpuMethod:
    """Times replays of a graph whose calls find the L2 cache cold."""

    launch_seconds = 2e-6

    _MIN_CALLS_PER_GRAPH = 8
    _MAX_COPIES = 32
    _ROTATED_BYTES = 200_000_000

    def __init__(self, gpu: Gpu, repetitions: int) -> None:
        self._gpu = gpu
        self._repetitions = repetitions or 9

    def bytes_per_second(self, total: Contender, copy: Contender) -> float:
        total.call(0)  # Loads the kernel.
        return LIMIT_BYTES / self.time([total], 1)[0]

    def count_copies(self, bytes_read: int) -> int:
        wanted = math.ceil(self._ROTATED_BYTES / max(bytes_read, 1))
        return min(wanted, self._MAX_COPIES)

    def time(self, contenders: list[Contender], copies: int) -> list[float]:
        # Whole rotations, so that a replay does not start on a warm copy.
        calls = list(range(copies)) * math.ceil(self._MIN_CALLS_PER_GRAPH / copies)
        graphs = [self._capture(contender, calls) for contender in contenders]
        # The first round uploads the graphs. Nothing waits until the last, so
        # that the GPU does not idle between an event and its graph.
        rounds = [
            [self._enqueue(replay) for replay in graphs]
            for _ in range(1 + self._repetitions)
        ]
        _, *seconds = ([self._gpu.seconds_between(*x) for x in r] for r in rounds)
        return [median / len(calls) for median in medians(seconds)]

    def _capture(self, contender: Contender, calls: list[int]) -> Callable[[], None]:
        def body() -> None:
            for copy in calls:
                contender.call(copy)

        with contender.scope(len(calls)):
            return self._gpu.capture(body)

    def _enqueue(self, replay: Callable[[], None]) -> tuple[Any, Any]:
        # Timed straight after another contender, a kernel that evicts its input
        # first would keep, and hit, the lines that the other left in L2.
        replay()
        start = self._gpu.mark()
        replay()
        return start, self._gpu.mark()
