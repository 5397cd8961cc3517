"""The op table, in the form that table/table.h describes."""

from typing import TypedDict


class Parameter(TypedDict):
    name: str
    type: str
    has_default: bool


class Op(TypedDict):
    name: str
    family: str
    outputs: int
    dtypes: list[str]
    ints_become_floats: bool
    serves_pytorch: bool
    tests_bits: bool
    parameters: list[Parameter]


class Table(TypedDict):
    dtypes: list[str]
    dlpack_codes: list[int]
    ops: list[Op]
