"""Finds out what an expression that unpacks quantized weights means.

It does not match a spelling. For each tensor of the expression it works out which
element of the stored codes or scales each element comes from. Whatever is done to a
byte of codes on the way is evaluated on all 256 bytes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, value

# An element's position in row-major order is written in digits of mixed radix, the
# most significant first. Each digit is a (size, stride), and the sum of each digit's
# value times its stride is a position in the row-major order of a source.
Digits = tuple[tuple[int, int], ...]

CODE_DTYPES = (torch.uint8, torch.int8, torch.float8_e4m3fn, torch.float8_e5m2)
_CASTS = (aten._to_copy.default, torch.ops.prims.convert_element_type.default)
_KEEPING_ORDER = (
    *nodes.RESHAPES,
    *(aten.alias.default, aten.clone.default, aten.unsqueeze.default),
    *(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims),
)
# On ints, these give the same on every device.
_EXACT_ON_INTS = (
    *(aten.bitwise_and, aten.bitwise_or, aten.bitwise_xor, aten.bitwise_not),
    *(aten.bitwise_left_shift, aten.bitwise_right_shift),
    *(aten.__lshift__, aten.__rshift__, aten.__and__, aten.__or__, aten.__xor__),
    *(aten.add, aten.sub, aten.mul, aten.neg, aten.where),
    *(aten.div, aten.floor_divide, aten.remainder, aten.fmod),
    *(aten.lt, aten.le, aten.gt, aten.ge, aten.eq, aten.ne),
)
# On floats these do, if their numbers are whole and no greater than this.
_EXACT_ON_FLOATS = (aten.add, aten.sub, aten.where, aten.lt, aten.le, aten.gt, aten.ge)
_GREATEST_EXACT = 256
# No unpacking has a longer chain of ops.
_DEEPEST = 48


@dataclass(frozen=True)
class Codes:
    """Each element is a function of one byte of `source`."""

    source: Node
    # With two rows in the table, these count halves of bytes.
    digits: Digits
    # [1 or 2, 256], by the byte's bits. A byte that gives two elements has two rows.
    table: torch.Tensor


@dataclass(frozen=True)
class Scales:
    """Each element is one of `source`, rounded to `dtype`."""

    source: Node
    digits: Digits
    dtype: torch.dtype


@dataclass(frozen=True)
class Weights:
    """Each element is a code times a scale, in float32 and then rounded once."""

    codes: Codes
    scales: Scales


def all_bytes(dtype: torch.dtype) -> torch.Tensor:
    """The 256 values of a dtype of one byte, in the order of their bits."""
    return torch.arange(256, device="cpu").to(torch.uint8).view(dtype)


def merged(digits: Sequence[tuple[int, int]]) -> Digits:
    """The shortest digits that mean the same, so that equal meanings compare equal."""
    result: list[tuple[int, int]] = []
    for size, stride in digits:
        if size == 1:
            continue
        if result and result[-1][1] == size * stride:
            size *= result.pop()[0]
        result.append((size, stride))
    return tuple(result)


def by_dim(digits: Digits, sizes: Sequence[int]) -> list[Digits] | None:
    """The digits of each dim of a tensor, unless one digit straddles two dims."""
    waiting, result = list(reversed(digits)), []
    for left in sizes:
        own = []
        while left > 1:
            size, stride = waiting.pop()
            if size > left and size % left == 0:
                waiting.append((size // left, stride))
                size, stride = left, stride * (size // left)
            if left % size != 0:
                return None
            own.append((size, stride))
            left //= size
        result.append(tuple(own))
    return result


def _joined(dims: Sequence[Digits]) -> Digits:
    return merged([digit for each in dims for digit in each])


def _expanded(digits: Digits, old: Node, new: Node) -> Digits | None:
    sizes = value(new).shape
    padded = [1] * (len(sizes) - value(old).ndim) + list(value(old).shape)
    dims = by_dim(digits, padded)
    if dims is None:
        return None
    return _joined([own or ((size, 0),) for own, size in zip(dims, sizes, strict=True)])


def _dim_order(view: Node) -> list[int] | None:
    """The operand's dims in the view's order, if the view only reorders them."""
    order = list(range(value(view).ndim))
    given: Any = view.args[1:]
    if view.target is aten.t.default:
        return order[::-1]
    if view.target is aten.permute.default:
        return [order[dim] for dim in given[0]]
    if view.target is aten.transpose.int and order:
        order[given[0]], order[given[1]] = order[given[1]], order[given[0]]
        return order
    return None


def _only_moves(node: Node) -> bool:
    """Whether each of the node's elements is one of its operand's."""
    return (
        node.target in (*_KEEPING_ORDER, aten.expand.default)
        or _dim_order(node) is not None
    )


def _moved(digits: Digits, node: Node) -> Digits | None:
    """The digits of a node that only moves elements, given its operand's."""
    operand = nodes.first_operand(node)
    if node.target in _KEEPING_ORDER:
        return digits
    order = _dim_order(node)
    if order is None:
        return _expanded(digits, operand, node)
    dims = by_dim(digits, value(operand).shape)
    return None if dims is None else _joined([dims[dim] for dim in order])


def _has_fixed_sizes(node: Node) -> bool:
    return nodes.is_strided(value(node)) and all(
        isinstance(size, int) and size > 0 for size in value(node).shape
    )


def _is_cast(node: Node) -> bool:
    return (
        node.target in _CASTS
        and value(node).device == value(nodes.first_operand(node)).device
    )


def _whole(node: Node) -> Digits:
    return merged([(math.prod(value(node).shape), 1)])


class Reader:
    """Reads the expressions of one graph. It needs real tensors, and no fake mode."""

    def __init__(self) -> None:
        self._codes: dict[Node, Codes | None] = {}

    def weights(self, node: Node) -> Weights | None:
        """The node as scaled codes, in its own dtype."""
        moves: list[Node] = []
        # Any other dtype on the way would round the weights a second time.
        dtypes = (value(node).dtype, torch.float32)
        while _has_fixed_sizes(node) and value(node).dtype in dtypes:
            if not (_only_moves(node) or _is_cast(node)):
                return self._product(node, moves)
            moves += [node] * _only_moves(node)
            node = nodes.first_operand(node)
        return None

    def codes(self, node: Node, depth: int = 0) -> Codes | None:
        """The node as a function of stored bytes."""
        if node not in self._codes:
            found = None
            if depth < _DEEPEST and _has_fixed_sizes(node):
                found = self._derived(node, depth + 1)
                if found is None and value(node).dtype in CODE_DTYPES:
                    found = Codes(
                        node, _whole(node), all_bytes(value(node).dtype)[None]
                    )
            self._codes[node] = found
        return self._codes[node]

    def _derived(self, node: Node, depth: int) -> Codes | None:
        is_join = node.target in (aten.stack.default, aten.cat.default)
        if node.op != "call_function" or not (
            is_join or _only_moves(node) or _is_exact(node)
        ):
            return None
        operands: dict[Node, Codes] = {}
        for each in node.all_input_nodes:
            if (found := self.codes(each, depth)) is None:
                return None
            operands[each] = found
        first = next(iter(operands.values()))
        if _only_moves(node):
            digits = _moved(first.digits, node)
            return None if digits is None else replace(first, digits=digits)
        shape = value(nodes.first_operand(node)).shape
        if any(
            (each.source, each.digits, len(each.table), value(operand).shape)
            != (first.source, first.digits, len(first.table), shape)
            for operand, each in operands.items()
        ):
            return None
        if is_join:
            return _interleaved(node, operands)
        table = _evaluated(node, {n: each.table for n, each in operands.items()})
        return None if table is None else replace(first, table=table)

    def _product(self, node: Node, moves: list[Node]) -> Weights | None:
        """`moves` lead from the node to the weight, the last one first."""
        if node.target is not aten.mul.Tensor or len(node.all_input_nodes) != 2:
            return None
        a, b = node.all_input_nodes
        for of_codes, of_scales in ((a, b), (b, a)):
            codes, scales = self.codes(of_codes), _scales_of(of_scales)
            dtype = value(node).dtype
            if codes is None or scales is None:
                continue
            # A scale that the product converts to a half might be rounded, or not.
            if dtype not in (torch.float32, value(of_scales).dtype):
                continue
            code_digits = _followed(_expanded(codes.digits, of_codes, node), moves)
            scale_digits = _followed(_expanded(scales.digits, of_scales, node), moves)
            if code_digits is not None and scale_digits is not None:
                return Weights(
                    Codes(codes.source, code_digits, codes.table.to(dtype)),
                    replace(scales, digits=scale_digits),
                )
        return None


def _followed(digits: Digits | None, moves: list[Node]) -> Digits | None:
    for move in reversed(moves):
        digits = None if digits is None else _moved(digits, move)
    return digits


def _scales_of(node: Node) -> Scales | None:
    """Follows the node back through views, copies and casts that can be done first."""
    moves: list[Node] = []
    if not _has_fixed_sizes(node) or value(node).dtype not in nodes.HELD_IN_FLOAT32:
        return None
    dtype = value(node).dtype
    while _only_moves(node) or _is_cast(node):
        operand = nodes.first_operand(node)
        own = value(operand).dtype
        # Going through float32 rounds nothing, so only one half can count.
        rounds_twice = torch.float32 not in (own, dtype) and own != dtype
        if (
            not _has_fixed_sizes(operand)
            or own not in nodes.HELD_IN_FLOAT32
            or rounds_twice
        ):
            break
        moves += [node] * _only_moves(node)
        node, dtype = operand, (dtype if own == torch.float32 else own)
    digits = _followed(_whole(node), moves)
    return None if digits is None else Scales(node, digits, dtype)


def _is_exact(node: Node) -> bool:
    """Whether the op works on each element alone, and alike on every device."""
    operands = [value(each) for each in node.all_input_nodes]
    if not operands or not all(map(nodes.is_strided, operands)):
        return False
    if node.target is aten.view.dtype:
        return bool(value(node).itemsize == operands[0].itemsize)
    if _is_cast(node):
        # A float that an int cannot hold converts as the device pleases.
        narrows = value(node).is_floating_point() and value(node).itemsize == 1
        is_to_int = (
            operands[0].is_floating_point() and not value(node).is_floating_point()
        )
        return not (narrows or is_to_int)
    packet = getattr(node.target, "overloadpacket", None)
    if not any(each.is_floating_point() for each in (value(node), *operands)):
        return packet in _EXACT_ON_INTS
    numbers = [
        a for a in (*node.args, *node.kwargs.values()) if not isinstance(a, Node)
    ]
    return packet in _EXACT_ON_FLOATS and all(
        isinstance(each, (int, float))
        and abs(each) <= _GREATEST_EXACT
        and each % 1 == 0
        for each in numbers
    )


def _evaluated(node: Node, tables: dict[Node, torch.Tensor]) -> torch.Tensor | None:
    if _is_cast(node):
        return tables[nodes.first_operand(node)].to(value(node).dtype)
    op: Any = node.target
    given: Any = map_arg((node.args, node.kwargs), tables.__getitem__)
    try:
        table: torch.Tensor = op(*given[0], **given[1])
    except RuntimeError:  # Some byte is a divisor of zero.
        return None
    return table if table.dtype == value(node).dtype else None


def _interleaved(join: Node, operands: dict[Node, Codes]) -> Codes | None:
    """A stack or a cat of two functions of the same bytes."""
    parts, dim = nodes.arguments(join).values()
    first = operands[parts[0]]
    dims = by_dim(first.digits, value(parts[0]).shape)
    if len(parts) != 2 or len(first.table) != 1 or dims is None:
        return None
    dims = [tuple((size, 2 * stride) for size, stride in each) for each in dims]
    dims.insert(dim % value(join).ndim, ((2, 1),))
    table = torch.cat([operands[each].table for each in parts])
    return Codes(first.source, _joined(dims), table)
