"""Arithmetic on sizes and other plain numbers, which Python does before a graph runs.

Python's ints do not wrap, and its floats round where the program rounds them.
"""

import functools
import math
import operator
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._sympy.printers import PythonPrinter

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, value

# Takes the list of a graph's inputs, and returns the numbers to append to it.
Prologue = Callable[[list[Any]], tuple[Any, ...]]

_METHODS: dict[object, str] = {
    aten.sym_size.int: "size",
    aten.sym_stride.int: "stride",
    aten.sym_numel.default: "numel",
    aten.sym_storage_offset.default: "storage_offset",
    aten._local_scalar_dense.default: "item",
}


def hoist(graph: Graph, written: Collection[Node]) -> Prologue | None:
    """Replaces the numbers that follow from the graph's inputs with further inputs.

    `written` are the inputs that the graph writes to. Returns None if it adds none.
    """
    builder = _Builder(graph.find_nodes(op="placeholder"), written)
    hoisted = [
        node
        for node in graph.nodes
        if node.op == "call_function" and nodes.is_number(node) and builder.add(node)
    ]
    inside = set(hoisted)
    wanted = [node for node in hoisted if not inside.issuperset(node.users)]
    first_call = next(node for node in graph.nodes if node.op != "placeholder")
    for node in wanted:
        with graph.inserting_before(first_call):
            given = graph.placeholder(f"{node.name}_given")
        given.meta["val"] = value(node)
        node.replace_all_uses_with(given)
    for node in reversed(hoisted):
        graph.erase_node(node)
    return builder.finish(wanted) if hoisted else None


class _Builder:
    """Writes the prologue, as a graph of its own."""

    def __init__(self, inputs: list[Node], written: Collection[Node]) -> None:
        self._graph = Graph()
        self._list = self._graph.placeholder("inputs")
        self._positions = {node: i for i, node in enumerate(inputs)}
        self._written = written
        self._twins: dict[Node, Any] = {}
        # Where each symbol can be read: an input, and the dim if that is a tensor.
        self._sources: dict[Any, tuple[Node, int | None]] = {}
        for node in inputs:
            fake = value(node)
            if isinstance(fake, torch.SymInt):
                self._sources[fake.node.expr] = (node, None)
            for dim, size in enumerate(fake.shape if nodes.is_strided(fake) else ()):
                if isinstance(size, torch.SymInt):
                    self._sources.setdefault(size.node.expr, (node, dim))

    def add(self, node: Node) -> bool:
        """Adds a node to the prologue if it can be computed there, and says so."""
        operands = node.all_input_nodes
        is_known = all(a in self._twins or a in self._positions for a in operands)
        args: Any = node.args
        if is_known and node.target in _METHODS and self._is_readable(node):
            method = _METHODS[node.target]
            twin = self._graph.call_method(method, map_arg(args, self._twin))
        elif is_known and not isinstance(node.target, OpOverload):
            if not all(map(nodes.is_number, operands)):
                return False
            twin = self._graph.node_copy(node, self._twin)
        elif node.target in (
            aten.sym_size.int,
            aten.sym_numel.default,
            aten.sym_stride.int,
        ):
            twin = self._from_symbols(value(node))
        else:
            twin = None
        if twin is not None:
            self._twins[node] = twin
        return twin is not None

    def finish(self, wanted: list[Node]) -> Prologue:
        self._graph.output(tuple(self._twins[node] for node in wanted))
        return GraphModule({}, self._graph).forward

    def _is_readable(self, node: Node) -> bool:
        """Reading an element early must neither wait for a GPU nor miss a write."""
        tensor = nodes.first_operand(node)
        return not nodes.reads_elements(node) or (
            value(tensor).is_cpu and tensor not in self._written
        )

    def _twin(self, node: Node) -> Any:
        if node not in self._twins:
            self._twins[node] = self._graph.call_function(
                operator.getitem, (self._list, self._positions[node])
            )
        return self._twins[node]

    def _from_symbols(self, number: Any) -> Any:
        """Computes a size of an intermediate tensor, without waiting for the tensor."""
        if isinstance(number, int):
            return number
        expression = number.node.expr
        if not expression.free_symbols.issubset(self._sources):
            return None
        symbols = list(expression.free_symbols)
        arguments = []
        for source, dim in map(self._sources.__getitem__, symbols):
            twin = self._twin(source)
            arguments.append(
                twin if dim is None else self._graph.call_method("size", (twin, dim))
            )
        # The symbols have PyTorch's own names, such as s7.
        names, body = ", ".join(map(str, symbols)), PythonPrinter().doprint(expression)
        text = f"lambda {names}: {body}"
        return self._graph.call_function(_evaluate, (text, *arguments))


def _evaluate(source: str, *values: int) -> Any:
    """Calls a function that is given as text, in which form it can be pickled."""
    return _function_of(source)(*values)


@functools.cache
def _function_of(source: str) -> Any:
    return eval(source, {"math": math, "torch": torch})
