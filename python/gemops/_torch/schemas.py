"""Matches the rows of the op table with PyTorch's schemas, for the adapter."""

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

import torch

from gemops import _core
from gemops._table import Op, Parameter

# PyTorch's types that each type of parameter takes.
_ACCEPTED = {
    "tensor": {"Tensor"},
    "operand": {"Tensor", "number", "float"},
    "condition": {"Tensor"},
    "number": {"number", "float"},
    "tensors": {"List[Tensor]", "List[Optional[Tensor]]"},
    "int": {"int"},
    "dims": {"int", "List[int]"},
    "flag": {"bool"},
    "dtype": {"ScalarType"},
    "word": {"str"},
    "updated": {"Tensor"},
    "mask": {"List[bool]"},
}
# Parameters of these types are matched in order, and the others by name.
_BY_ORDER = {"tensor", "operand", "condition", "tensors"}
# Further names under which PyTorch has an op.
_ALIASES = {
    "bitwise_left_shift": ["__lshift__", "__ilshift__"],
    "bitwise_right_shift": ["__rshift__", "__irshift__"],
}
_FOREACH = "_foreach_"
# The ops that lack a CPU kernel of PyTorch's, with their Reach in adapter/overload.h.
_REACHES = {
    "cudnn_batch_norm": "kCudaOnly",
    "cudnn_batch_norm_backward": "kCudaOnly",
    "_fused_rms_norm": "kAboveBackEnds",
    "_fused_rms_norm_backward": "kCudaOnly",
    # PyTorch's composites also write indices, which take four times a half's bytes.
    "max_pool1d": "kAboveBackEnds",
    "max_pool2d": "kAboveBackEnds",
}
# Those that adapter/op.h tells apart.
_FAMILIES = ("pointwise", "reduce", "shape", "index", "product")
# The rows that PyTorch has no op for, and that backend/own_ops.py gives one.
_OWN = ("attention", "append_and_attend", "quantized_linear")


class Kind(enum.IntEnum):
    """Role::Kind, which adapter/call.h describes."""

    OTHER = 0
    TENSOR = 1
    UPDATED = 2
    PACKED_NUMBERS = 3


_KINDS = {"tensor": Kind.TENSOR, "updated": Kind.UPDATED}


class Role(NamedTuple):
    """What an overload's argument is to the op; see adapter/call.h."""

    parameter: int
    output: int
    kind: Kind


class Match(NamedTuple):
    """An ATen overload, and how it calls a row of the table."""

    schema: torch.FunctionSchema
    op: str
    row: int
    roles: list[Role]


def matches() -> list[Match]:
    """Returns the overloads that gemops can take over."""
    return [match for _, match in _match_all() if match is not None]


def row_for(schema: torch.FunctionSchema) -> tuple[Op, list[Role]] | None:
    """Returns the row of the schema's own name that it fits, if there is one."""
    fits = (
        (op, roles)
        for op in _core.table()["ops"]
        if schema.name == f"aten::{op['name']}" and (roles := _roles(op, schema))
    )
    return next(fits, None)


def unmatched() -> list[str]:
    """Returns the overloads of our ops that fit no row, and so stay PyTorch's."""
    return [_full_name(schema) for schema, match in _match_all() if match is None]


def generate_include(parts: int) -> str:
    """Returns generated.inc, which tells the adapter's sources of the table."""
    table = _core.table()
    dtypes = map(_dtype_entry, table["dtypes"], table["dlpack_codes"])
    own = (_own_creation(i, op) for i, op in enumerate(table["ops"]) if _is_own(op))
    return (
        f"#define GEMOPS_PARTS {', '.join(f'Part{i}' for i in range(parts))}\n"
        f"#define GEMOPS_DTYPES {', '.join(dtypes)}\n"
        f"#define GEMOPS_OPS {', '.join(map(_op_entry, table['ops']))}\n"
        f"#define GEMOPS_OWN_OVERLOADS {', '.join(own)}\n"
    )


def generate_parts(parts: int) -> Iterator[str]:
    """Yields sources that each define a kernel for a share of the overloads."""
    found = matches()
    for i in range(parts):
        share = found[len(found) * i // parts : len(found) * (i + 1) // parts]
        lines = ['#include "overload.h"', *sorted({_include(m.schema) for m in share})]
        lines += ["namespace gemops::adapter {", f"std::vector<Overload*> Part{i}() {{"]
        lines += ["return {", ",\n".join(map(_creation, share)), "}; }}"]
        yield "\n".join(lines) + "\n"


def _include(schema: torch.FunctionSchema) -> str:
    base = re.sub(r"^aten::(__i?)?|_+$", "", schema.name)
    return f"#include <ATen/ops/{base}_ops.h>"


def _dtype_entry(name: str, dlpack_code: int) -> str:
    """An element of kDTypes in adapter/tensors.h."""
    tensor = torch.empty(0, dtype=getattr(torch, name), device="cpu")
    # A tensor's type has the name of its dtype's C++ enumerator.
    enumerator = tensor.type().removeprefix("torch.").removesuffix("Tensor")
    return f"{{at::k{enumerator}, {{{dlpack_code}, {8 * tensor.itemsize}, 1}}}}"


def _op_entry(op: Op) -> str:
    """An initializer of the Op in adapter/op.h."""
    names = [each["name"] for each in op["parameters"]]
    has_family = op["family"] in _FAMILIES and not _is_own(op)
    fields = (
        f'"{op["name"]}"',
        op["outputs"],
        len(names),
        f"Family::k{op['family'].title() if has_family else 'Other'}",
        names.index("any_order") if "any_order" in names else -1,
        int(op["tests_bits"]),
    )
    return f"{{{', '.join(map(str, fields))}}}"


def _is_own(op: Op) -> bool:
    return op["name"] in _OWN


def _roles_text(roles: list[Role]) -> str:
    each = ("{%d, %d, Role::Kind(%d)}" % role for role in roles)  # noqa: UP031
    return f"{{{', '.join(each)}}}"


def _own_creation(row: int, op: Op) -> str:
    """The custom op has the row's name, and the row's parameters in their order."""
    roles = [
        Role(i, -1, _KINDS.get(parameter["type"], Kind.OTHER))
        for i, parameter in enumerate(op["parameters"])
    ]
    name = op["name"]
    arguments = f'"{name}", {row}, Reach::kBackEnds, {_roles_text(roles)}'
    return f'new Overload({arguments}, "gemops::{name}", "", nullptr)'


def _creation(match: Match) -> str:
    name = _full_name(match.schema).removeprefix("aten::").replace(".", "_")
    op = _core.table()["ops"][match.row]
    carrier = "Call" if match.op == op["name"] else "ListCall"
    reach = f"Reach::{_REACHES.get(match.op, 'kBackEnds')}"
    arguments = f'"{match.op}", {match.row}, {reach}, {_roles_text(match.roles)}'
    return f"OverloadOf<at::_ops::{name}, {carrier}>::Create({arguments})"


def _full_name(schema: torch.FunctionSchema) -> str:
    return f"{schema.name}.{schema.overload_name}".removesuffix(".")


def _match_all() -> Iterator[tuple[torch.FunctionSchema, Match | None]]:
    rows: dict[str, list[tuple[int, Op]]] = {}
    for row, op in enumerate(_core.table()["ops"]):
        if op["serves_pytorch"]:
            rows.setdefault(op["name"], []).append((row, op))
            if op["family"] in ("pointwise", "shape"):
                rows[_FOREACH + op["name"]] = [(row, op)]
    for name, candidates in rows.items():
        for schema in _leaf_schemas(name):
            fits = (
                Match(schema, name, row, roles)
                for row, op in candidates
                if (roles := _roles(op, schema))
            )
            yield schema, next(fits, None)


def _leaf_schemas(name: str) -> Iterator[torch.FunctionSchema]:
    for each in (name, f"{name}_", *_ALIASES.get(name, ())):
        packet = getattr(torch.ops.aten, each, None)
        for overload in packet.overloads() if packet is not None else ():
            schema = getattr(packet, overload)._schema
            if _is_leaf(schema):
                yield schema


def _is_leaf(schema: torch.FunctionSchema) -> bool:
    """Whether the overload has a kernel that does more than call another overload.

    An implicit composite does not, and taking it over would cut its gradient. Nor
    does a factory, which calls its `out=` form. The `out=` form of a `_foreach_` op
    calls the functional form, as do `vec_out` and the generated forms that have an
    `out0`. The ops of _REACHES are exceptions.
    """
    name = _full_name(schema)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    if reach := _REACHES.get(schema.name.removeprefix("aten::")):
        can_run = reach != "kCudaOnly" or has_kernel(name, "CUDA")
        return can_run and not schema.is_mutable
    return (
        torch._C._dispatch_has_kernel(name)
        and schema.overload_name != "vec_out"
        and (
            has_kernel(name, "CPU") or not has_kernel(name, "CompositeImplicitAutograd")
        )
        and not any(
            argument.name in ("layout", "out0")
            or (argument.is_out and _FOREACH in name)
            for argument in schema.arguments
        )
    )


def _roles(op: Op, schema: torch.FunctionSchema) -> list[Role] | None:
    """Returns the role of each of the schema's arguments, if it fits the row."""
    # PyTorch has rules of its own for a product's destination, which BLAS writes.
    if op["family"] == "product" and schema.is_mutable:
        return None
    is_foreach = _FOREACH in schema.name and _FOREACH not in op["name"]
    unfilled = dict(enumerate(op["parameters"]))
    roles: list[Role] = []
    outputs = 0
    for argument in schema.arguments:
        is_written = argument.alias_info is not None and argument.alias_info.is_write
        packs_numbers = is_foreach and (argument.name, str(argument.type)) == (
            "scalars",
            "Tensor",
        )
        given = "number" if packs_numbers else str(argument.real_type)
        index = (
            -1
            if argument.is_out
            else _claim(argument.name, given, unfilled, is_foreach)
        )
        if index is None:
            return None
        wanted = op["parameters"][index]["type"] if index >= 0 else ""
        kind = Kind.PACKED_NUMBERS if packs_numbers else _KINDS.get(wanted, Kind.OTHER)
        roles.append(Role(index, outputs if is_written else -1, kind))
        outputs += is_written

    returns = ["Tensor"] * op["outputs"]
    if _FOREACH in schema.name:
        returns = [] if outputs else ["List[Tensor]"]
    fits = (
        all(parameter["has_default"] for parameter in unfilled.values())
        and [str(result.type) for result in schema.returns] == returns
        and (outputs in (0, op["outputs"]) or not op["outputs"])
    )
    return roles if fits else None


def _claim(
    name: str, given: str, unfilled: dict[int, Parameter], is_foreach: bool
) -> int | None:
    """Takes an argument's parameter out of `unfilled`, if their types agree."""
    named = [i for i, p in unfilled.items() if p["name"] == name]
    ordered = [i for i, p in unfilled.items() if is_foreach or p["type"] in _BY_ORDER]
    index = next(iter(named + ordered), None)
    if index is None:
        return None
    parameter = unfilled.pop(index)
    if parameter["has_default"]:
        given = re.sub(r"^Optional\[(.*)\]$", r"\1", given)
    if is_foreach:
        given = re.sub(r"^List\[(.*)\]$", r"\1", given)
    return index if given in _ACCEPTED[parameter["type"]] else None
