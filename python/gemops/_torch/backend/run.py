"""Runs an ATen graph on the adapter's graph runner, or in part from Python."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import torch
from torch._functorch._aot_autograd.descriptors import ForwardTokenAOTInput
from torch._inductor.output_code import OutputCode
from torch.fx import Graph, GraphModule, Node
from torch.fx.passes.split_module import split_module

from gemops._torch.backend import effects, encode, nodes, prologue, tangents
from gemops._torch.backend.compiled import (
    Compiled,
    Description,
    Options,
    describe,
    entry_point,
)
from gemops._torch.backend.eager import MustRunEagerlyError


@dataclass(eq=False)
class Runner(OutputCode):
    """A compiled graph. It takes its inputs as a list, which it may empty.

    AOTAutograd makes cache entries only of an OutputCode.
    """

    # Either C++ runs the whole graph, or the module calls the parts that C++ runs.
    body: Description | GraphModule
    numbers: prologue.Prologue | None
    # Positions among the inputs: of written tensors, of other tensors, and of ints.
    changed: list[int]
    others: list[int]
    ints: list[int]
    draws: bool  # Whether it draws random numbers.
    # In a forward graph, a result whose tangent needs no zeros. In its backward graph,
    # the inputs that autograd may then leave out.
    spared_result: int | None
    optional: dict[int, tangents.Tangent]

    def __post_init__(self) -> None:
        self._boxed_call = True
        self._may_overlap = bool(self.changed) and len(self.changed + self.others) > 1
        self._overlap = entry_point("overlap")
        body = self.body
        self._run: Callable[[list[Any]], Any] = (
            Compiled(body)
            if isinstance(body, Description)
            else lambda inputs: body(*inputs)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        given = (each for each in fields(self) if each.init)
        return Runner, tuple(getattr(self, each.name) for each in given)

    def __call__(self, inputs: Any) -> Any:
        if self.optional:
            tangents.fill_in(inputs, self.optional)
        if self._may_overlap and self._overlap(
            [inputs[i] for i in self.changed], [inputs[i] for i in self.others]
        ):
            raise MustRunEagerlyError("it writes to an input that overlaps another")
        if self.numbers is not None:
            inputs += self.numbers(inputs)
        if self.ints and max(abs(inputs[i]) for i in self.ints) >> 63:
            raise MustRunEagerlyError("an op is given an int past int64")
        return self._run(inputs)

    def post_compile(self, *args: Any, **kwargs: Any) -> None:
        """AOTAutograd calls this on an unpickled runner, which is ready as it is."""


def finish(compiled: Callable[..., Any], forward: Runner) -> Callable[..., Any]:
    """Completes what AOTAutograd has made around a forward or an inference graph.

    The result's attribute `draws` says whether a call draws random numbers.
    """
    finished: Any = tangents.without_zeros(compiled, forward.spared_result)
    finished.draws = forward.draws
    return cast(Callable[..., Any], finished)


def runner_of(
    module: GraphModule, written: Collection[Node], options: Options
) -> Runner:
    """Compiles a graph, of whose inputs the program writes to those in `written`.

    The runner raises MustRunEagerlyError if one of those overlaps another input,
    or if C++ cannot hold an int.
    """
    graph = module.graph
    tensors = [
        (i, node in written)
        for i, node in enumerate(graph.find_nodes(op="placeholder"))
        if nodes.is_strided(nodes.value(node))
        and (node.users or node in written)
        # A token that orders side effects is traced as a tensor, but passed as None.
        and not isinstance(node.meta.get("desc"), ForwardTokenAOTInput)
    ]
    changed = [i for i, is_written in tensors if is_written]
    others = [i for i, is_written in tensors if not is_written]
    spared = module.meta.get(tangents.SPARED_RESULT)
    optional = tangents.marked_in(graph)
    numbers = prologue.hoist(graph, written)
    ints = [
        i
        for i, node in enumerate(graph.find_nodes(op="placeholder"))
        if node.users and isinstance(nodes.value(node), torch.SymInt)
    ]
    draws = any(map(effects.draws, graph.nodes))
    in_python = _python_nodes(graph)
    body = (
        _split(module, in_python, options) if in_python else describe(module, options)
    )
    return Runner(body, numbers, changed, others, ints, draws, spared, optional)


def _python_nodes(graph: Graph) -> set[Node]:
    """The calls that only Python can make, and the inputs that only it can hold."""
    found: set[Node] = set()
    for node in graph.nodes:
        if node.op == "output":
            continue
        if node.op in ("placeholder", "get_attr"):
            is_plain = nodes.is_tensor(node) or nodes.is_number(node)
            needs_python = bool(node.users) and not is_plain
        elif nodes.is_pick(node):
            needs_python = not found.isdisjoint(node.all_input_nodes)
        else:
            needs_python = not encode.is_callable_from_cpp(node) or any(
                each.op != "call_function" and each in found
                for each in node.all_input_nodes
            )
        if needs_python:
            found.add(node)
    return found


def _split(module: GraphModule, in_python: set[Node], options: Options) -> GraphModule:
    """Compiles the stretches between the nodes that only Python can call."""
    parts: dict[Node, int] = {}
    latest = 0
    for node in module.graph.nodes:
        if nodes.is_pick(node):
            parts[node] = parts[node.all_input_nodes[0]]
            continue
        # Odd parts stay in Python.
        if node.op == "call_function" and (node in in_python) != latest % 2:
            latest += 1
            if options.settings.explains and latest % 2:
                print(f"gemops: {node.target} runs from Python", file=sys.stderr)
        parts[node] = latest
    whole = split_module(module, module, parts.__getitem__, keep_original_order=True)
    for call in [each for each in whole.graph.nodes if each.op == "call_module"]:
        part = whole.get_submodule(call.target)
        assert isinstance(part, GraphModule)
        if _python_nodes(part.graph):
            continue
        # Passing a list lets the caller drop its own references first.
        with whole.graph.inserting_before(call):
            call.args = (whole.graph.call_function(list, (call.args,)),)
        description = describe(part, replace(options, frees_inputs=True))
        setattr(whole, call.target, _Part(description))
    whole.recompile()
    return whole


class _Part(torch.nn.Module):
    def __init__(self, description: Description) -> None:
        super().__init__()
        self._description = description
        self.forward = Compiled(description)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Part, (self._description,)
