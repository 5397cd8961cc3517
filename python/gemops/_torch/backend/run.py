"""Runs an ATen graph on the adapter's graph runner, or in part from Python."""

import operator
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.passes.split_module import split_module

from gemops._torch.backend import encode, nodes, prologue, segments
from gemops._torch.backend.eager import MustRunEagerlyError

# A compiled graph. It takes its inputs as a list, which it may empty.
Runner = Callable[[list[Any]], Any]


@dataclass(frozen=True)
class Options:
    explains: bool
    # Whether the caller lets go of the inputs, so that they can be freed early.
    frees_inputs: bool
    # The most bytes that eager's tensors take at once.
    eager_peak: int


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
    overlap = _entry("overlap")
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
        body = _Compiled(module, options)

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
            if options.explains and latest % 2:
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
        compiled = _Compiled(part, Options(options.explains, True, options.eager_peak))
        setattr(whole, call.target, _Part(compiled))
    whole.recompile()
    return lambda inputs: whole(*inputs)


class _Part(torch.nn.Module):
    def __init__(self, compiled: Runner) -> None:
        super().__init__()
        self.forward = compiled


def _entry(name: str) -> Callable[..., Any]:
    """One of the custom ops in adapter/runner_ops.cc, without its Python wrapper."""
    function: Callable[..., Any] = getattr(torch.ops.gemops, name).op
    return function


class _Compiled:
    """A graph that runs wholly in C++."""

    def __init__(self, module: GraphModule, options: Options) -> None:
        graph = module.graph
        inputs = graph.find_nodes(op="placeholder")
        constants = graph.find_nodes(op="get_attr")
        self._tensors = [
            i for i, n in enumerate(inputs) if n.users and nodes.is_tensor(n)
        ]
        self._numbers = [
            i for i, n in enumerate(inputs) if n.users and nodes.is_number(n)
        ]
        self._constants = [
            operator.attrgetter(n.target)(module) for n in constants if n.users
        ]
        self._frees_inputs = options.frees_inputs

        encoder = encode.Encoder(options.explains)
        for node in (
            *(inputs[i] for i in self._tensors),
            *(each for each in constants if each.users),
            *(inputs[i] for i in self._numbers),
        ):
            encoder.slot(node)
        schedule = segments.schedule(graph, options.frees_inputs, options.eager_peak)
        if options.explains:
            _explain(schedule)

        self._is_single = isinstance(graph.output_node().args[0], Node)
        listed = nodes.returned(graph)
        self._literals = [
            (i, r) for i, r in enumerate(listed) if not isinstance(r, Node)
        ]
        results = tuple(encoder.slot(each) for each in listed if isinstance(each, Node))
        body = encoder.block(schedule.calls, results)

        self._hold, self._run = _entry("hold"), _entry("run_graph")
        self._handle = _entry("open_graph")((len(encoder.slots), body, results))
        closer: Any = weakref.finalize(self, _entry("close_graph"), self._handle)
        # Another thread may be running it while the process ends.
        closer.atexit = False

    def __call__(self, inputs: list[Any]) -> Any:
        # PyTorch converts None much faster than an empty list.
        numbers = [inputs[i] for i in self._numbers] if self._numbers else None
        tensors: list[Any] | None = [inputs[i] for i in self._tensors] + self._constants
        if self._frees_inputs:
            self._hold(tensors)
            tensors = None
            inputs.clear()
        results = list(self._run(self._handle, tensors, numbers))
        for index, literal in self._literals:
            results.insert(index, literal)
        return results[0] if self._is_single else results


def _explain(schedule: segments.Schedule) -> None:
    left = Counter(
        (str(call.target), schedule.reasons[call])
        for call in schedule.calls
        if isinstance(call, Node)
        and call in schedule.reasons
        and nodes.results(call)
        and not nodes.is_pick(call)
    )
    fused = [each for each in schedule.calls if isinstance(each, segments.Segment)]
    steps = sum(len(each.members) for each in fused)
    lines = [f"gemops: a graph has {steps} steps in {len(fused)} fused functions"]
    lines += (f"unfused: {n} of {op}, as {why}" for (op, why), n in left.most_common())
    print("\n".join(lines), file=sys.stderr, flush=True)
