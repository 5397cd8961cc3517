"""Moves the update of a KV cache, and the rotation before it, into our attention.

    keys.index_copy_(2, positions, rotated(new_keys))
    values.index_copy_(2, positions, new_values)
    attention(rotated(query), keys, values, mask)

becomes one call of `append_and_attend`. That call writes and reads later than the ops
that it replaces, so each move first checks that nothing in between could tell.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from gemops._torch.backend import aliases, effects, nodes, own_ops
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace

# In a tensor of [batch, heads, positions, width].
_POSITIONS, _WIDTH = 2, 3


class _Append(NamedTuple):
    """A write of whole rows into a cache."""

    write: Node
    positions: Node
    rows: Node

    @property
    def wraps(self) -> bool:
        """Whether a negative position counts from the end."""
        return self.write.target is aten.index_put_.default


class _Rotation(NamedTuple):
    x: Node
    cos: Node
    sin: Node
    # The earliest of its nodes that reads any of those.
    first: Node


def append_in_attention(graph: Graph) -> None:
    """Rewrites a graph whose updates have been put back in place."""
    rewriter = _Rewriter(graph)
    for call in graph.find_nodes(op="call_function", target=own_ops.attention):
        rewriter.visit(call)


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._aliases = Aliases(graph.nodes)
        self._wrapped: dict[tuple[Node, int], Node] = {}

    def visit(self, call: Node) -> None:
        query, keys, values, mask, is_causal, scale = nodes.arguments(call).values()
        of_keys, of_values = (self._append_to(each, call) for each in (keys, values))
        if is_causal or of_keys is None or of_values is None:
            return
        operands = [query, of_keys.rows, of_values.rows, of_keys.positions, mask]
        if (
            self._aliases.buffer(keys) is self._aliases.buffer(values)
            or not self._are_same(of_keys.positions, of_values.positions)
            or self._share_memory(operands, [keys, values])
            or of_keys.wraps != of_values.wraps
            or (of_keys.wraps and not isinstance(value(keys).shape[_POSITIONS], int))
            or _may_raise_before(call, [of_keys.write, of_values.write])
        ):
            return

        # The attention may see the caches through further views, which change nothing.
        keys, values = (
            nodes.first_operand(each.write) for each in (of_keys, of_values)
        )
        add = Writer(call)
        positions = self._without_zero(add, of_keys.positions, call)
        if of_keys.wraps:
            positions = self._wrap(add, positions, value(keys).shape[_POSITIONS], call)
        new_keys, cos, sin = of_keys.rows, None, None
        if rotations := self._rotations(query, new_keys, [keys, values], call):
            (query, cos, sin, _), (new_keys, *_) = rotations
        appended = (new_keys, of_values.rows, positions, cos, sin)
        op = own_ops.append_and_attend
        merged = add.giving(
            value(call), op, query, keys, values, *appended, mask, scale
        )
        self._aliases.add(merged)
        self._aliases.merge(call, merged)
        replace(call, merged)
        _erase([call, of_keys.write, of_values.write])

    def _append_to(self, cache: Node, call: Node) -> _Append | None:
        """The last use of the cache before the call, if it can wait until the call."""
        earlier = [each for each in self._aliases.readers(cache) if each < call]
        write = max(earlier, default=None)
        append = None if write is None else _append_of(write)
        if append is None or append.write.users:
            return None
        batch, heads, _, width = value(cache).shape
        queries = value(call).shape[_POSITIONS]
        positions, rows = value(append.positions), value(append.rows)
        fits = (
            self._are_same(nodes.first_operand(append.write), cache)
            and (positions.dtype, rows.dtype) == (torch.int64, value(cache).dtype)
            and positions.device == rows.device == value(cache).device
            and nodes.same_sizes(positions.shape, [queries])
            and nodes.same_sizes(rows.shape, [batch, heads, queries, width])
            and self._stay([append.positions, append.rows], append.write, call)
        )
        return append if fits else None

    def _are_same(self, a: Node, b: Node) -> bool:
        """Whether both are the same view of one buffer."""
        return a is b or (
            self._aliases.buffer(a) is self._aliases.buffer(b)
            and nodes.same_view(value(a), value(b))
        )

    def _share_memory(self, some: Iterable[Node | None], others: list[Node]) -> bool:
        buffers = set(map(self._aliases.buffer, others))
        return any(self._aliases.buffer(each) in buffers for each in filter(None, some))

    def _stay(self, tensors: Iterable[Node], first: Node, last: Node) -> bool:
        """Whether no node between `first` and `last` may write to the tensors."""
        return not any(
            first < user < last and self._may_write(user, tensor)
            for tensor in tensors
            for user in self._aliases.readers(tensor)
        )

    def _may_write(self, node: Node, tensor: Node) -> bool:
        return not nodes.is_built_in(node) or self._share_memory(
            nodes.written_operands(node), [tensor]
        )

    def _without_zero(self, add: Writer, positions: Node, call: Node) -> Node:
        """`arange(1) + counter` is the counter, which needs no kernel to compute."""
        for zero, counter in _operand_orders(positions, aten.add.Tensor):
            if (
                zero.target is aten.arange.default
                and zero.args[0] == 1
                and self._stay([zero], zero, positions)
                and value(counter).dtype == torch.int64
                and value(counter).device == value(positions).device
                and nodes.same_sizes(value(positions).shape, [1])
                and self._stay([counter, positions], positions, call)
            ):
                if value(counter).ndim == 1:
                    return counter
                vector = add(aten.unsqueeze.default, counter, 0)
                self._aliases.add(vector)
                return vector
        return positions

    def _wrap(self, add: Writer, positions: Node, length: int, call: Node) -> Node:
        """Counts negative positions from the end, once for all layers."""
        known = self._wrapped.get((positions, length))
        if known is not None and self._stay([positions], known, call):
            return known
        is_negative = add(aten.lt.Scalar, positions, 0)
        moved = add(aten.add.Tensor, positions, length)
        wrapped = add(aten.where.self, is_negative, moved, positions)
        for each in (is_negative, moved, wrapped):
            self._aliases.add(each)
        self._wrapped[positions, length] = wrapped
        return wrapped

    def _rotations(
        self, query: Node, key: Node, caches: list[Node], call: Node
    ) -> tuple[_Rotation, _Rotation] | None:
        """The rotations of both, if they have the same angles and can wait."""
        of_query, of_key = _rotation_of(query), _rotation_of(key)
        if of_query is None or of_key is None:
            return None
        fits = (
            self._are_same(of_query.cos, of_key.cos)
            and self._are_same(of_query.sin, of_key.sin)
            and not self._share_memory([*of_query[:3], of_key.x], caches)
            and all(self._stay(r[:3], r.first, call) for r in (of_query, of_key))
            and all(self._stay([each], each, call) for each in (query, key))
            and self._stay(of_query[1:3], min(of_query.first, of_key.first), call)
        )
        return (of_query, of_key) if fits else None


def _append_of(write: Node) -> _Append | None:
    if write.target is aten.index_copy_.default:
        cache, dim, positions, rows = nodes.arguments(write).values()
        is_along_positions = value(cache).ndim == 4 and dim % 4 == _POSITIONS
        return _Append(write, positions, rows) if is_along_positions else None
    if write.target is aten.index_put_.default:
        _, indices, rows, accumulates = nodes.arguments(write).values()
        dims = [dim for dim, index in enumerate(indices) if index is not None]
        if dims == [_POSITIONS] and not accumulates:
            return _Append(write, indices[_POSITIONS], rows)
    return None


def _may_raise_before(call: Node, writes: list[Node]) -> bool:
    """Whether an op between may raise an error, after which the rows must be cached."""
    node = min(writes)
    while node is not call:
        if node not in writes and effects.may_raise(node):
            return True
        node = node.next
    return False


def _operand_orders(node: Node, op: Any) -> list[tuple[Node, Node]]:
    """Both orders of the operands, if the node is that op on just two tensors."""
    if node.target is not op or node.kwargs.get("alpha", 1) != 1:
        return []
    a, b = node.args
    if isinstance(a, Node) and isinstance(b, Node) and nodes.is_tensor(b):
        return [(a, b), (b, a)]
    return []


def _rotation_of(node: Node) -> _Rotation | None:
    """Matches x * cos + cat(-x[..., d/2:], x[..., :d/2]) * sin."""
    for plain, crossed in _operand_orders(node, aten.add.Tensor):
        for x, cos in _operand_orders(plain, aten.mul.Tensor):
            for turned, sin in _operand_orders(crossed, aten.mul.Tensor):
                negated = _negated_half(turned, x)
                if negated is None:
                    continue
                # Then nothing else can have written to them.
                are_private = all(
                    len(each.users) == 1 for each in (plain, crossed, turned, negated)
                )
                if are_private and all(_are_angles(t, x) for t in (cos, sin)):
                    return _Rotation(x, cos, sin, min(plain, negated))
    return None


def _negated_half(turned: Node, x: Node) -> Node | None:
    """The negation in cat(-x[..., d/2:], x[..., :d/2]), if `turned` is that."""
    if turned.target is not aten.cat.default or value(x).ndim != 4:
        return None
    parts, dim = nodes.arguments(turned).values()
    if len(parts) != 2 or dim % 4 != _WIDTH or parts[0].target is not aten.neg.default:
        return None
    negated: Node = parts[0]
    fits = _is_half(nodes.first_operand(negated), x, 1) and _is_half(parts[1], x, 0)
    return negated if fits else None


def _is_half(part: Node, x: Node, index: int) -> bool:
    """Whether it is the view of x's first or second half, however it was taken."""
    whole, own = value(x), value(part)
    half = whole.shape[_WIDTH] // 2
    offset = whole.storage_offset() + index * half * whole.stride(_WIDTH)
    base = part
    while base is not x and aliases.is_view(base):
        base = nodes.first_operand(base)
    return (
        base is x
        and own.dtype == whole.dtype
        and nodes.same_sizes([2 * half], [whole.shape[_WIDTH]])
        and nodes.same_sizes(own.shape, [*whole.shape[:_WIDTH], half])
        and nodes.same_sizes(own.stride(), whole.stride())
        and nodes.same_sizes([own.storage_offset()], [offset])
    )


def _are_angles(table: Node, x: Node) -> bool:
    """Whether it has x's dtype, and broadcasts to x alike for all heads."""
    own, whole = value(table), value(x)
    batch, _, queries, width = whole.shape
    sizes = zip(own.shape[::-1], (width, queries, 1, batch), strict=False)
    return (
        (own.dtype, own.device) == (whole.dtype, whole.device)
        and 1 <= own.ndim <= 4
        and all(
            nodes.same_sizes([a], [1]) or nodes.same_sizes([a], [b]) for a, b in sizes
        )
    )


def _erase(replaced: list[Node]) -> None:
    """Erases these, and the ops that were computed only for them."""
    waiting = [each for node in replaced for each in node.all_input_nodes]
    for node in replaced:
        node.graph.erase_node(node)
    while waiting:
        node = waiting.pop()
        is_pure = (nodes.is_built_in(node) or nodes.is_pick(node)) and not (
            nodes.mutates(node) or effects.draws(node) or effects.may_raise(node)
        )
        if is_pure and not node.users and not node._erased:
            waiting += node.all_input_nodes
            node.graph.erase_node(node)
