"""A graph that runs from C++."""

import operator
import sys
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.passes.split_module import split_module

from gemops._backend import encode, nodes, rewrite, segments

# It takes its inputs as a list, which it may empty.
Runner = Callable[[list[Any]], Any]


def runner_of(module: GraphModule, explains: bool, frees_inputs: bool) -> Runner:
    rewrite.settle_sizes(module)
    if not any(map(_needs_python, module.graph.nodes)):
        compiled = _Compiled(module, explains, frees_inputs)

        def run(inputs: list[Any]) -> Any:
            return compiled(inputs)
    else:
        around_python = _split(module, explains)

        def run(inputs: list[Any]) -> Any:
            return around_python(*inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _needs_python(node: Node) -> bool:
    if node.op == "output":
        return False
    if node.op in ("placeholder", "get_attr"):
        is_plain = nodes.is_tensor(node) or encode.is_number(node)
        return bool(node.users) and not is_plain
    if any(
        each.op != "call_function" and _needs_python(each)
        for each in node.all_input_nodes
    ):
        return True
    if nodes.is_pick(node):
        return _needs_python(node.all_input_nodes[0])
    return node.op != "call_function" or encode.schema_of(node) is None


def _split(module: GraphModule, explains: bool) -> GraphModule:
    """Compiles the stretches between the nodes that only Python can call."""
    parts: dict[Node, int] = {}
    latest = 0
    for node in module.graph.nodes:
        if nodes.is_pick(node):
            parts[node] = parts[node.all_input_nodes[0]]
            continue
        # Odd parts stay in Python.
        if node.op == "call_function" and _needs_python(node) != latest % 2:
            latest += 1
            if explains and latest % 2:
                print(f"gemops: {node.target} runs from Python", file=sys.stderr)
        parts[node] = latest
    whole = split_module(module, module, parts.__getitem__, keep_original_order=True)
    for name, part in list(whole.named_children()):
        if not name.startswith("submod_") or not isinstance(part, GraphModule):
            continue
        if not any(map(_needs_python, part.graph.nodes)):
            setattr(whole, name, _Part(_Compiled(part, explains, frees_inputs=False)))
    return whole


class _Part(torch.nn.Module):
    def __init__(self, compiled: Runner) -> None:
        super().__init__()
        self._compiled = compiled

    def forward(self, *inputs: Any) -> Any:
        return self._compiled(list(inputs))


def _entry(name: str) -> Callable[..., Any]:
    """One of those in adapter/graph.cc."""
    return torch._C._jit_get_operation(f"gemops::{name}")[0]


class _Compiled:
    def __init__(self, module: GraphModule, explains: bool, frees_inputs: bool) -> None:
        graph = module.graph
        inputs = graph.find_nodes(op="placeholder")
        constants = graph.find_nodes(op="get_attr")
        self._tensors = [
            i for i, n in enumerate(inputs) if n.users and nodes.is_tensor(n)
        ]
        self._numbers = [
            i for i, n in enumerate(inputs) if n.users and encode.is_number(n)
        ]
        self._constants = [
            operator.attrgetter(n.target)(module) for n in constants if n.users
        ]
        self._frees_inputs = frees_inputs

        encoder = encode.Encoder(explains)
        for node in (
            *(inputs[i] for i in self._tensors),
            *(each for each in constants if each.users),
            *(inputs[i] for i in self._numbers),
        ):
            encoder.slot(node)
        schedule = segments.schedule(graph)
        if explains:
            _explain(schedule)

        returned: Any = graph.output_node().args[0]
        self._is_single = isinstance(returned, Node)
        listed = [returned] if self._is_single else list(returned or ())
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
        numbers = [inputs[i] for i in self._numbers]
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
