"""Describes a graph as the nested tuples that adapter/runner.h reads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.fx import GraphModule, Node

from gemops._torch.backend import aliases, capturable, effects, memory, nodes, own_ops
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import aten
from gemops._torch.backend.segments import Segment
from gemops._torch.backend.steps import PRODUCTS, Step, is_view_op

_PLAIN = (type(None), bool, int, float, complex, str, torch.device)
_ENUMS = (torch.dtype, torch.layout, torch.memory_format)
# In the order of their numbers, to which PyTorch's bindings do not convert them.
_MEMORY_FORMATS = (
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
)
# Where a fused function's result goes, if not over another tensor.
_NEW, _INNER = -1, -2
# Making so many results takes the host about as long as another call.
_RESULTS_PER_CALL = 8


def is_callable_from_cpp(node: Node) -> bool:
    """Whether the dispatcher has the node's op, and C++ can hold its arguments.

    Some overloads, such as those for arithmetic on numbers, are not in the dispatcher.
    """
    return (
        isinstance(node.target, OpOverload)
        and torch._C._dispatch_has_kernel(node.target.name())  # type: ignore[no-untyped-call]
        and all(map(_is_encodable, nodes.arguments(node).values()))
    )


def _is_encodable(argument: Any) -> bool:
    if isinstance(argument, (list, tuple)):
        return all(map(_is_encodable, argument))
    if isinstance(argument, Node):
        return (
            nodes.is_tensor(argument)
            or nodes.is_number(argument)
            or nodes.is_pick(argument)
        )
    if isinstance(argument, int):
        return -(1 << 63) <= argument < 1 << 63
    return isinstance(argument, (*_PLAIN, *_ENUMS))


class _Entry(NamedTuple):
    """As `Entry` in adapter/runner.h."""

    kind: str
    fields: tuple[Any, ...]
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    is_view: bool = False
    draws: bool = False
    in_place: tuple[int, ...] = ()
    obstacle: str = ""
    calls: int = 1


class Encoder:
    def __init__(
        self, explains: bool, gpu: torch.device | None, module: GraphModule
    ) -> None:
        """`gpu` is where the graph may be replayed."""
        graph = module.graph
        self._explains, self._gpu = explains, gpu
        # Of a node, or of one of its several results.
        self.slots: dict[Node | tuple[Node, int], int] = {}
        self._nodes = list(graph.nodes)
        self._aliases = Aliases(graph.nodes)
        visible = nodes.returned(graph)[: module.meta.get(nodes.VISIBLE_COUNT)]
        self._visible = {
            self._aliases.buffer(n) for n in visible if isinstance(n, Node)
        }

    def slot(self, node: Node, index: int | None = None) -> int:
        if index is None and nodes.is_pick(node):
            source, picked = node.args
            assert isinstance(source, Node)
            assert isinstance(picked, int)
            if _result_count(source) > 1:
                return self.slot(source, picked)
        key = node if index is None else (node, index)
        return self.slots.setdefault(key, len(self.slots))

    def slots_of(self, wanted: Iterable[Node]) -> tuple[int, ...]:
        return tuple(map(self.slot, wanted))

    def tagged(self, tag: str) -> tuple[int, ...]:
        """The slots of the nodes that have this key in their meta."""
        return self.slots_of(node for node in self._nodes if tag in node.meta)

    def block(self, calls: Iterable[Node | Segment], kept: Iterable[int]) -> Any:
        """The block frees every slot that it uses, except those `kept`."""
        entries: list[_Entry] = []
        for call in calls:
            if isinstance(call, Segment):
                entries.append(self._fused(call))
            else:
                entries += (self._with_traits(each, call) for each in self._op(call))
        return tuple(map(tuple, entries)), tuple(kept)

    def _with_traits(self, entry: _Entry, node: Node) -> _Entry:
        is_view = nodes.is_pick(node) or aliases.is_view(node)
        entry = entry._replace(is_view=is_view, calls=int(not is_view))
        if self._gpu is None:
            return entry
        in_place = [] if nodes.is_pick(node) else capturable.operands_in_place(node)
        # The functional batch norm writes only to copies of its statistics.
        if node.target is aten._native_batch_norm_legit_functional.default:
            in_place = []
        return entry._replace(
            draws=effects.draws(node),
            in_place=self.slots_of(in_place),
            obstacle=capturable.obstacle(node, self._gpu),
        )

    def _op(self, node: Node) -> list[_Entry]:
        if nodes.is_pick(node):
            source, index = node.args
            assert isinstance(source, Node)
            if _result_count(source) > 1:
                return []
            items, item = self.slot(source), self.slot(node)
            return [_Entry("getitem", (items, index, item), (items,), (item,))]
        count = _result_count(node)
        results = [self.slot(node, i if count > 1 else None) for i in range(count)]
        assert isinstance(node.target, OpOverload)
        schema = node.target._schema
        arguments = [
            _as_list(given, each)
            for given, each in zip(
                nodes.arguments(node).values(), schema.arguments, strict=True
            )
        ]
        if node.target is aten._native_batch_norm_legit_functional.default:
            return self._batch_norm(arguments, results)
        name, overload = schema.name, schema.overload_name
        # Our results have eager's strides, which fake ones may not.
        if node.target is aten.view.default:
            name = "aten::reshape"
        if self._is_inner_view(node):
            view = self._call(name, overload, arguments, results)
            return [_Entry("view", view.fields, view.reads, view.writes)]
        on_cpu = all(each.is_cpu for each in nodes.results(node))
        is_inner = on_cpu and all(map(self._is_inner, memory.made_by(node)))
        ours = node.target in own_ops.ALL or _may_be_served_boxed(schema)
        return [self._call(name, overload, arguments, results, ours, is_inner)]

    def _is_inner(self, node: Node) -> bool:
        """Whether no result that the program gets shares the node's memory."""
        return self._aliases.buffer(node) not in self._visible

    def _is_inner_view(self, node: Node) -> bool:
        """Whether it is a view that layouts alone decide, and that stays inside."""
        return (
            is_view_op(node.target)
            and self._is_inner(node)
            and not any(map(nodes.is_tensor, node.all_input_nodes[1:]))
        )

    def _batch_norm(self, arguments: list[Any], results: list[int]) -> list[_Entry]:
        """As the op that gemops has, on copies of the running statistics."""
        copies = [
            self._call("aten::clone", "", [running, None], [copy])
            for running, copy in zip(arguments[3:5], results[3:], strict=True)
        ]
        arguments[3:5] = map(_Slot, results[3:])
        return [
            *copies,
            self._call("aten::native_batch_norm", "", arguments, results[:3], True),
        ]

    def _call(
        self,
        name: str,
        overload: str,
        arguments: Sequence[Any],
        results: list[int],
        ours: bool = False,
        is_inner: bool = False,
    ) -> _Entry:
        reads: list[int] = []

        def encoded(argument: Any) -> tuple[str, Any]:
            if isinstance(argument, (list, tuple)):
                return "list", tuple(map(encoded, argument))
            if isinstance(argument, torch.memory_format):
                return "constant", _MEMORY_FORMATS.index(argument)
            if not isinstance(argument, (Node, _Slot)):
                return "constant", argument
            reads.append(
                self.slot(argument) if isinstance(argument, Node) else argument.index
            )
            return "slot", reads[-1]

        given = tuple(map(encoded, arguments))
        fields = (name, overload, given, tuple(results), ours, is_inner)
        return _Entry("op", fields, tuple(reads), tuple(results))

    def _fused(self, segment: Segment) -> _Entry:
        inputs = {
            operand: None
            for member in segment.members
            for operand in member.all_input_nodes
            if operand not in segment.members
        }
        reads, results = self.slots_of(inputs), self.slots_of(segment.results)
        destinations = (
            self.slot(segment.destinations[each])
            if each in segment.destinations
            else (_INNER if self._is_inner(each) else _NEW)
            for each in segment.results
        )
        fields = (
            _text(list(inputs), segment),
            segment.device,
            reads,
            results,
            tuple(destinations),
            self.block(segment.members, reads + results),
            self._explains,
            segment.heading,
        )
        products = sum(step.op in PRODUCTS for step in segment.members.values())
        is_elsewhere = segment.device != self._gpu
        return _Entry(
            "fused",
            fields,
            reads,
            results,
            in_place=self.slots_of(segment.destinations.values()),
            obstacle=f"some steps run on {segment.device}" if is_elsewhere else "",
            calls=1 + products + len(results) // _RESULTS_PER_CALL,
        )


@dataclass
class _Slot:
    index: int


def _may_be_served_boxed(schema: torch.FunctionSchema) -> bool:
    """As `ServeBoxed` in adapter/overload.h requires."""
    return (
        not any(each.is_write for each in schema.arguments[1:])
        and all(str(each.type) == "Tensor" for each in schema.returns)
        and not (schema.is_mutable and "_foreach_" in schema.name)
    )


def _result_count(node: Node) -> int:
    return (
        len(node.target._schema.returns) if isinstance(node.target, OpOverload) else 1
    )


def _as_list(given: Any, argument: Any) -> Any:
    """One int stands for each of an `int[2]`."""
    is_single = isinstance(given, int) or (
        isinstance(given, Node) and nodes.is_number(given)
    )
    return (
        [given] * (argument.N or 1)
        if is_single and "List" in str(argument.type)
        else given
    )


def _text(inputs: list[Node], segment: Segment) -> str:
    """As docs/c-api.md has it."""
    lines = [str(len(inputs))]
    names: dict[Node | Step, str] = {node: f"%{i}" for i, node in enumerate(inputs)}

    def word(argument: Any) -> str:
        if isinstance(argument, Step) and argument not in names:
            lines.append(" ".join([argument.op, *map(word, argument.arguments)]))
            names[argument] = f"%{len(inputs) + len(lines) - 2}"
        if isinstance(argument, (Node, Step)):
            return names[argument]
        if isinstance(argument, (list, tuple)):
            return " ".join(["[", *map(word, argument), "]"])
        if isinstance(argument, str):
            return f"'{argument}"
        return str(argument).removeprefix("torch.")

    for node, step in segment.members.items():
        names[node] = word(step)
    word(Step("list", *segment.results))
    return "\n".join(lines)
