"""Replays a step as one CUDA graph."""

import contextlib
import functools
import gc
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import torch

from gemops._kernels import wait_for_kernels

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

# Held during a capture, when PyTorch 2.11 lets no thread draw random numbers.
capturing = threading.Lock()


@functools.cache
def _capture_stream(device: int) -> torch.cuda.Stream:
    """The default stream cannot be captured, and cuBLAS keeps memory for each other."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """The garbage collector might destroy an old graph, which would end a capture."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


class Replayer(Generic[_Result]):
    """Runs a step on the current GPU and stream: twice as usual, and then as a graph.

    The step must launch the same kernels on the same addresses each time. It is not
    kept between calls, so that the weights that it reads can be freed.
    """

    def __init__(self) -> None:
        self._runs = 0
        self._captured: tuple[torch.cuda.CUDAGraph, _Result] | None = None

    def run(self, step: Callable[[], _Result]) -> _Result:
        """Queues the step. The next run may overwrite the result."""
        if self._captured is not None:
            graph, result = self._captured
            graph.replay()
            return result
        # The first run asks for the fused kernels, and the second loads them.
        self._runs += 1
        result = step()
        if self._runs == 1:
            wait_for_kernels()
        elif self._runs == 2:
            self._capture(step)
        return result

    def _capture(self, step: Callable[[], _Result]) -> None:
        """Records the step's launches, without running them."""
        graph = torch.cuda.CUDAGraph()
        stream = _capture_stream(torch.cuda.current_device())
        try:
            with capturing, _without_collection(), torch.cuda.stream(stream):
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    result = step()
                finally:
                    graph.capture_end()
        except RuntimeError as error:
            summary = str(error).partition("\n")[0]
            _log.warning("gemops: tokens run without a CUDA graph: %s", summary)
        else:
            self._captured = graph, result
