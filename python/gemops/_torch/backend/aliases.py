"""Which nodes of an ATen graph share memory."""

from collections.abc import Iterable

import torch
from torch._ops import OpOverload
from torch.fx import Node

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, value


def is_view(node: Node) -> bool:
    """Whether the node gives views of its first operand, or picks one of them."""
    if nodes.is_pick(node):
        return is_view(nodes.first_operand(node))
    return node.target is aten._unsafe_view.default or (
        isinstance(node.target, OpOverload) and node.target.is_view
    )


def is_fresh(buffer: Node) -> bool:
    """Whether an op of PyTorch's or ours allocated the buffer.

    Another library's op might return a tensor that it also keeps.
    """
    source = nodes.first_operand(buffer) if nodes.is_pick(buffer) else buffer
    return nodes.is_built_in(source)


def _storages(tensors: Iterable[torch.Tensor]) -> set[int]:
    return {nodes.storage_of(each) for each in tensors if nodes.is_strided(each)}


def _aliased_operand(node: Node) -> Node | None:
    if is_view(node):
        return nodes.first_operand(node)
    if nodes.is_pick(node):
        operands = nodes.first_operand(node).all_input_nodes
    else:
        operands = node.all_input_nodes
    # An in-place op returns its operand. An op that has no schema may do so too.
    own = _storages([value(node)])
    return next((each for each in operands if own & _storages([value(each)])), None)


class Aliases:
    """Groups nodes by their buffer, which is the node that allocated their memory."""

    def __init__(self, ordered: Iterable[Node], inputs_may_alias: bool = False) -> None:
        """`inputs_may_alias` makes one buffer of inputs whose fakes share a storage."""
        self._buffers: dict[Node, Node] = {}
        self._members: dict[Node, list[Node]] = {}
        first_inputs: dict[int, Node] = {}
        for node in ordered:
            self.add(node)
            if inputs_may_alias and node.op == "placeholder":
                for storage in _storages([value(node)]):
                    if first_inputs.setdefault(storage, node) is not node:
                        self.merge(node, first_inputs[storage])

    def add(self, node: Node) -> None:
        """Adds a node whose operands have already been added."""
        operand = _aliased_operand(node)
        buffer = node if operand is None else self._buffers[operand]
        self._buffers[node] = buffer
        self._members.setdefault(buffer, []).append(node)

    def merge(self, node: Node, into: Node) -> None:
        """Moves `node` and all its aliases to the buffer of `into`."""
        buffer = self._buffers[into]
        moved = self._members.pop(self._buffers[node])
        self._buffers.update(dict.fromkeys(moved, buffer))
        self._members[buffer] += moved

    def buffer(self, node: Node) -> Node:
        return self._buffers[node]

    def of(self, node: Node) -> list[Node]:
        """All nodes that share the buffer of `node`, itself included."""
        return self._members[self._buffers[node]]

    def readers(self, node: Node) -> list[Node]:
        """The nodes that read or write the elements of the buffer of `node`."""
        found = (user for alias in self.of(node) for user in alias.users)
        return [
            user
            for user in dict.fromkeys(found)
            if not is_view(user) and nodes.reads_elements(user)
        ]
