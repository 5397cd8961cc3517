"""Matches the rows of the op table with PyTorch's schemas, for the adapter."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from gemops import _core
from gemops._table import Op, Parameter

# PyTorch's types that each type of parameter takes.
_ACCEPTED = {
    "tensor": {"Tensor"},
    "operand": {"Tensor", "number"},
    "condition": {"Tensor"},
    "number": {"number"},
    "tensors": {"List[Tensor]"},
    "dim": {"int"},
    "dims": {"int", "List[int]"},
    "flag": {"bool"},
    "dtype": {"ScalarType"},
    "word": {"str"},
}
# These are matched in order, and the others by name.
_BY_ORDER = {"tensor", "operand", "condition", "tensors"}


class Role(NamedTuple):
    """As in adapter/call.h."""

    parameter: int
    output: int


class Match(NamedTuple):
    """An ATen overload, and how it calls a row of the table."""

    schema: torch.FunctionSchema
    op: str
    row: int
    roles: list[Role]


def matches() -> list[Match]:
    """Returns the overloads that gemops can take over."""
    return [match for _, match in _match_all() if match is not None]


def unmatched() -> list[str]:
    """Returns the overloads of our ops that fit no row, and so stay PyTorch's."""
    return [_full_name(schema) for schema, match in _match_all() if match is None]


def generate_include() -> str:
    """Returns overloads.inc, which tells the adapter's sources what to take over."""
    found = matches()
    lines = ["#pragma once"]
    lines += sorted({f"#include <ATen/ops/{match.op}_ops.h>" for match in found})
    lines += ["#define GEMOPS_OVERLOADS " + ", \\\n".join(map(_creation, found))]
    types = (_scalar_type(name) for name in _core.table()["dtypes"])
    lines += [f"#define GEMOPS_SCALAR_TYPES {', '.join(types)}"]
    return "\n".join(lines) + "\n"


def _scalar_type(name: str) -> str:
    """The C++ enumerator of a dtype, which is also how its tensors print a type."""
    tensor_type = torch.empty(0, dtype=getattr(torch, name), device="cpu").type()
    return f"at::k{tensor_type.removeprefix('torch.').removesuffix('Tensor')}"


def _creation(match: Match) -> str:
    name = _full_name(match.schema).removeprefix("aten::").replace(".", "_")
    roles = ", ".join(f"{{{role.parameter}, {role.output}}}" for role in match.roles)
    arguments = f'"{match.op}", {match.row}, {{{roles}}}'
    return f"OverloadOf<at::_ops::{name}>::Create({arguments})"


def _full_name(schema: torch.FunctionSchema) -> str:
    return f"{schema.name}.{schema.overload_name}".removesuffix(".")


def _match_all() -> Iterator[tuple[torch.FunctionSchema, Match | None]]:
    rows = list(enumerate(_core.table()["ops"]))
    for name in dict.fromkeys(op["name"] for _, op in rows if op["serves_pytorch"]):
        for schema in _leaf_schemas(name):
            fits = (
                Match(schema, name, row, roles)
                for row, op in rows
                if op["name"] == name and (roles := _roles(op, schema))
            )
            yield schema, next(fits, None)


def _leaf_schemas(name: str) -> Iterator[torch.FunctionSchema]:
    """The op's overloads that have kernels, in place too.

    Taking over an implicit composite would cut its gradient.
    """
    for qualified in (f"aten::{name}", f"aten::{name}_"):
        for schema in torch._C._jit_get_schemas_for_operator(qualified):
            overload = _full_name(schema)
            if torch._C._dispatch_has_kernel(overload) and (
                not torch._C._dispatch_has_kernel_for_dispatch_key(
                    overload, "CompositeImplicitAutograd"
                )
            ):
                yield schema


def _roles(op: Op, schema: torch.FunctionSchema) -> list[Role] | None:
    """Returns the role of each of the schema's arguments, if it fits the row."""
    unfilled = dict(enumerate(op["parameters"]))
    roles: list[Role] = []
    outputs = 0
    for argument in schema.arguments:
        is_written = argument.alias_info is not None and argument.alias_info.is_write
        index = -1 if argument.is_out else _claim(argument, unfilled)
        if index is None:
            return None
        roles.append(Role(index, outputs if is_written else -1))
        outputs += is_written
    fits = (
        all(parameter["has_default"] for parameter in unfilled.values())
        and [str(result.type) for result in schema.returns]
        == ["Tensor"] * op["outputs"]
        and outputs in (0, op["outputs"])
    )
    return roles if fits else None


def _claim(argument: torch.Argument, unfilled: dict[int, Parameter]) -> int | None:
    """Takes the argument's parameter out of `unfilled`, if their types agree."""
    named = [i for i, p in unfilled.items() if p["name"] == argument.name]
    ordered = [i for i, p in unfilled.items() if p["type"] in _BY_ORDER]
    index = next(iter(named + ordered), None)
    if index is None:
        return None
    parameter = unfilled.pop(index)
    given = str(argument.real_type)
    if parameter["has_default"] and given.startswith("Optional["):
        given = given.removeprefix("Optional[").removesuffix("]")
    return index if given in _ACCEPTED[parameter["type"]] else None
