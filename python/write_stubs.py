"""Prints python/gemops/arrays/_ops.pyi, from the installed package's op table."""

import collections

from gemops import _core
from gemops._table import Op, Parameter

HEAD = """\
# python/write_stubs.py writes this file.
# ruff: noqa: E501, N803, RUF022
# fmt: off
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, overload

from gemops.arrays._symbol import Symbol

class _DLPackArray(Protocol):
    def __dlpack__(self) -> object: ...

_Array: TypeAlias = _DLPackArray | Symbol
"""
TYPES = {
    "tensor": "_Array",
    "updated": "_Array",
    "operand": "_Array | float",
    "condition": "_Array | bool",
    "tensors": "Sequence[_Array]",
    "number": "float",
    "flag": "bool",
    "int": "int",
    "dims": "int | Sequence[int]",
    "mask": "Sequence[bool]",
    "dtype": "object",
    "word": "str",
}


def annotated(parameter: Parameter) -> str:
    optional = " | None" if parameter["has_default"] else ""
    return f"{parameter['name']}: {TYPES[parameter['type']]}{optional}"


def signature(op: Op) -> str:
    parameters = op["parameters"]
    needed = [i for i, each in enumerate(parameters) if not each["has_default"]]
    # Python's syntax has no required parameter after an optional one.
    first_default = min(
        (i for i, each in enumerate(parameters) if each["has_default"]),
        default=len(parameters),
    )
    listed = [
        annotated(each)
        + ("" if i < first_default else " = ..." if i in needed else " = None")
        for i, each in enumerate(parameters)
    ]
    count = op["outputs"]
    out = "_Array" if count == 1 else "Sequence[_Array]"
    listed += ["*", f"out: {out} | None = None", "stream: object = None"]
    several = f"tuple[{', '.join(['Any'] * count)}]"
    result = {0: "None", 1: "Any"}.get(count, several)
    return f"def {op['name']}({', '.join(listed)}) -> {result}: ..."


def stubs() -> str:
    ops = _core.table()["ops"]
    rows = collections.Counter(op["name"] for op in ops)
    lines = [HEAD, f"__all__ = {list(rows)}".replace("'", '"'), ""]
    for op in ops:
        lines += ["@overload"] * (rows[op["name"]] > 1) + [signature(op)]
    return "\n".join(lines)


if __name__ == "__main__":
    print(stubs())
