"""Runs an ATen graph on the adapter's graph runner, or in part from Python."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.passes.split_module import split_module

from gemops._torch.backend import encode, nodes, prologue
from gemops._torch.backend.compiled import Compiled, Options, describe, entry_point
from gemops._torch.backend.eager import MustRunEagerlyError

# A compiled graph. It takes its inputs as a list, which it may empty.
Runner = Callable[[list[Any]], Any]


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
        if nodes.is_strided(nodes.value(node)) and (node.users or node in written)
    ]
    changed = [i for i, is_written in tensors if is_written]
    others = [i for i, is_written in tensors if not is_written]
    may_overlap = bool(changed) and len(tensors) > 1
    overlap = entry_point("overlap")
    numbers = prologue.hoist(graph, written)
    ints = [
        i
        for i, node in enumerate(graph.find_nodes(op="placeholder"))
        if node.users and isinstance(nodes.value(node), torch.SymInt)
    ]
    body: Runner
    if in_python := _python_nodes(graph):
        body = _split(module, in_python, options)
    else:
        body = Compiled(describe(module, options))

    def run(inputs: list[Any]) -> Any:
        if may_overlap and overlap(
            [inputs[i] for i in changed], [inputs[i] for i in others]
        ):
            raise MustRunEagerlyError("it writes to an input that overlaps another")
        if numbers is not None:
            inputs += numbers(inputs)
        if ints and max(abs(inputs[i]) for i in ints) >> 63:
            raise MustRunEagerlyError("an op is given an int past int64")
        return body(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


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


def _split(module: GraphModule, in_python: set[Node], options: Options) -> Runner:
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
        compiled = Compiled(describe(part, replace(options, frees_inputs=True)))
        setattr(whole, call.target, _Part(compiled))
    whole.recompile()
    return lambda inputs: whole(*inputs)


class _Part(torch.nn.Module):
    def __init__(self, compiled: Runner) -> None:
        super().__init__()
        self.forward = compiled
