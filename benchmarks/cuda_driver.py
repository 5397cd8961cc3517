"""Graphs and events straight from the CUDA driver."""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import byref, c_void_p


class DriverGpu:
    def __init__(self, stream: c_void_p) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._stream = stream
        context = c_void_p()
        self._call("cuStreamGetCtx", stream, byref(context))
        self._call("cuCtxSetCurrent", context)

    def name(self) -> str:
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), 0)
        return name.value.decode()

    def capture(self, body: Callable[[], None]) -> Callable[[], None]:
        graph, ready = c_void_p(), c_void_p()
        self._call("cuStreamBeginCapture_v2", self._stream, 0)
        try:
            body()
        finally:
            self._call("cuStreamEndCapture", self._stream, byref(graph))
        flags = ctypes.c_uint64(0)
        self._call("cuGraphInstantiateWithFlags", byref(ready), graph, flags)
        self._call("cuGraphDestroy", graph)

        def replay() -> None:
            self._call("cuGraphLaunch", ready, self._stream)

        weakref.finalize(replay, self._call, "cuGraphExecDestroy", ready)
        return replay

    def mark(self) -> c_void_p:
        event = c_void_p()
        self._call("cuEventCreate", byref(event), 0)
        self._call("cuEventRecord", event, self._stream)
        return event

    def seconds_between(self, start: c_void_p, stop: c_void_p) -> float:
        milliseconds = ctypes.c_float()
        self._call("cuEventSynchronize", stop)
        self._call("cuEventElapsedTime", byref(milliseconds), start, stop)
        for event in start, stop:
            self._call("cuEventDestroy_v2", event)
        return milliseconds.value / 1e3

    def _call(self, function: str, *arguments: object) -> None:
        if error := getattr(self._driver, function)(*arguments):
            raise RuntimeError(f"{function} failed with CUDA error {error}")
