"""Pickles compiled graphs, which hold ops and FX graphs."""

import io
import operator
import pickle
from typing import Any, NamedTuple

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses import FakeTensor
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate, map_arg

from gemops._torch.backend import nodes


def dumps(value: object) -> bytes:
    """As `pickle.dumps`. `pickle.loads` reads the result."""
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (FakeTensor, *nodes.SYMBOLIC_NUMBERS)):
            raise pickle.PicklingError(f"a {type(value).__name__} outlived tracing")
        if isinstance(value, OpOverload):
            return _find_op, (str(value),)
        if isinstance(value, HigherOrderOperator):
            return _find_op, (f"higher_order.{value.__name__}",)
        # Its own way is to trace its code again when it is loaded.
        if isinstance(value, GraphModule):
            attributes = {
                node.target: operator.attrgetter(node.target)(value)
                for node in value.graph.nodes
                if node.op in ("get_attr", "call_module")
            }
            return _build_module, (attributes, list(map(_call_of, value.graph.nodes)))
        return NotImplemented


def _find_op(path: str) -> Any:
    return operator.attrgetter(path)(torch.ops)


class _Call(NamedTuple):
    name: str
    op: str
    target: Any
    # The node's args and kwargs, with a _Name in place of each other node.
    arguments: Any


class _Name(str):
    __slots__ = ()


def _call_of(node: Node) -> _Call:
    arguments = map_arg((node.args, node.kwargs), lambda each: _Name(each.name))
    return _Call(node.name, node.op, node.target, arguments)


def _build_module(attributes: dict[str, Any], calls: list[_Call]) -> GraphModule:
    graph = Graph()
    made: dict[str, Node] = {}
    for name, op, target, arguments in calls:
        args, kwargs = map_aggregate(
            arguments, lambda each: made[each] if isinstance(each, _Name) else each
        )
        made[name] = graph.create_node(op, target, args, kwargs, name)
    return GraphModule(attributes, graph)
