"""A case as a call of the C++ API, through runner.cc."""

import ctypes
import json
import weakref
from ctypes import byref, c_bool, c_char_p, c_double, c_int64, c_void_p
from pathlib import Path
from typing import Any

from benchmarks.case_file import Case
from benchmarks.inputs import Input
from benchmarks.methods import LIMIT_BYTES, Contender, Method
from benchmarks.results import Run
from benchmarks.selection import Row

_POSITIONAL = ("tensor", "operand", "condition", "number", "tensors")


def _array(numbers: list[int]) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(numbers))(*numbers)


class Library:
    """The functions of runner.cc. Most return an error's message, or null."""

    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path))
        self.table = json.loads(self._text("Table") or "")

    def simd_target(self) -> str | None:
        return self._text("SimdTarget")

    def why_no_gpu(self) -> str | None:
        return self._text("WhyNoGpu")

    def open(self, on_gpu: bool, cache_blocks: bool) -> c_void_p:
        bench = c_void_p()
        self.call("Open", c_bool(on_gpu), c_bool(cache_blocks), byref(bench))
        return bench

    def native_stream(self, bench: c_void_p) -> c_void_p:
        stream = c_void_p()
        self.call("NativeStream", bench, byref(stream))
        return stream

    def call(self, function: str, *arguments: object) -> None:
        if error := self._text(function, *arguments):
            raise RuntimeError(error)

    def _text(self, name: str, *arguments: object) -> str | None:
        function = getattr(self._library, "Bench" + name)
        function.restype = c_char_p
        text: bytes | None = function(*arguments)
        return None if text is None else text.decode()


class NativeCall:
    """One copy of a case's arguments, on the device."""

    def __init__(self, library: Library, bench: c_void_p, case: Case) -> None:
        self._library = library
        self.handle = c_void_p()
        row, values = _bind(case, library.table["ops"])
        library.call("NewCall", bench, row, byref(self.handle))
        weakref.finalize(self, library.call, "DeleteCall", self.handle)
        for seed, (index, type_name, value) in enumerate(values):
            self._add(index, type_name, value, seed)

    def _add(self, index: int, type_name: str, value: Any, seed: int) -> None:
        def add(function: str, *arguments: object) -> None:
            self._library.call(function, self.handle, index, *arguments)

        dtypes = self._library.table["dtypes"]
        if isinstance(value, Input):
            period = value.values(seed)
            layout = [value.stored, value.offset, *value.sizes, *value.strides]
            description = dtypes.index(value.dtype), len(value.sizes), _array(layout)
            add("AddTensor", *description, period, c_int64(len(period)))
        elif isinstance(value, list):
            add("SetDims", _array(value), len(value))
        elif type_name == "word":
            add("SetWord", value.encode())
        elif isinstance(value, float):
            add("SetReal", c_double(value))
        else:
            integer = dtypes.index(value) if type_name == "dtype" else value
            add("SetInteger", c_int64(integer))


def _bind(case: Case, rows: list[Row]) -> tuple[int, list[tuple[int, str, Any]]]:
    """Returns the row that takes a case, and values with their parameters."""
    for number, row in enumerate(rows):
        if row["name"] != case.op:
            continue
        operands, keywords = list(case.operands), dict(case.arguments)
        values = []
        for index, parameter in enumerate(row["parameters"]):
            type_name = parameter["type"]
            if parameter["name"] in keywords:
                given = [keywords.pop(parameter["name"])]
            else:
                count = len(operands) if type_name == "tensors" else 1
                given = operands[:count] if type_name in _POSITIONAL else []
                del operands[: len(given)]
            if not given and not parameter["has_default"]:
                break
            values += [(index, type_name, x) for x in given if x is not None]
        else:
            if not operands and not keywords:
                return number, values
    raise ValueError(f"no op '{case.op}' takes these operands and arguments")


class NativeRunner:
    def __init__(
        self, library: Library, bench: c_void_p, method: Method, check: bool
    ) -> None:
        self.method = method
        self._library = library
        self._bench = bench
        self._check = check

    def limit_loops(self) -> tuple[Contender, Contender]:
        call, bench = self._library.call, self._bench
        call("Reset", bench, c_int64(LIMIT_BYTES))
        total, copy = (lambda _: call("Sum", bench)), (lambda _: call("Copy", bench))
        return Contender(total), Contender(copy)

    def stage(self, case: Case, copies: int, run: Run) -> tuple[int, list[Contender]]:
        call = self._library.call
        call("Reset", self._bench, c_int64(0))
        calls = [NativeCall(self._library, self._bench, case) for _ in range(copies)]
        written = c_int64()
        call("RunFirst", calls[-1].handle, c_bool(self._check), byref(written))
        return written.value, [Contender(lambda copy: call("Run", calls[copy].handle))]
