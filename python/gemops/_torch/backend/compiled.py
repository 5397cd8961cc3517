"""A graph that runs wholly in C++, on the adapter's graph runner."""

import operator
import sys
import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from gemops._torch.backend import (
    capturable,
    encode,
    nodes,
    own_ops,
    recording,
    segments,
)


@dataclass(frozen=True)
class Settings:
    """The options that a user gives to torch.compile."""

    explains: bool = False
    # Whether to replay CUDA graphs: never, wherever possible, or if None where it pays.
    replays: bool | None = None


@dataclass(frozen=True)
class Options:
    settings: Settings
    # Whether the caller lets go of the inputs, so that they can be freed early.
    frees_inputs: bool
    # The most bytes that eager's tensors take at once.
    eager_peak: int


@dataclass(frozen=True)
class Description:
    """All that running a graph takes. It refers to no node of the graph."""

    # As adapter/runner_ops.cc reads it.
    encoded: tuple[Any, ...]
    # The positions of the inputs that the graph uses.
    tensors: list[int]
    numbers: list[int]
    constants: list[torch.Tensor]
    # The results that no node gives, with their positions.
    literals: list[tuple[int, Any]]
    has_single_result: bool
    frees_inputs: bool


def describe(module: GraphModule, options: Options) -> Description:
    """Schedules a graph in which C++ can make every call."""
    graph, settings = module.graph, options.settings
    inputs = graph.find_nodes(op="placeholder")
    constants = [each for each in graph.find_nodes(op="get_attr") if each.users]
    tensors = [i for i, n in enumerate(inputs) if n.users and nodes.is_tensor(n)]
    numbers = [i for i, n in enumerate(inputs) if n.users and nodes.is_number(n)]

    gpu = None if settings.replays is False else capturable.gpu_of(graph)
    encoder = encode.Encoder(settings.explains, gpu, module)
    for node in (
        *(inputs[i] for i in tensors),
        *constants,
        *(inputs[i] for i in numbers),
    ):
        encoder.slot(node)
    schedule = segments.schedule(graph, options.frees_inputs, options.eager_peak)
    if settings.explains:
        _explain(schedule, settings, gpu)

    listed = nodes.returned(graph)
    results = tuple(encoder.slot(each) for each in listed if isinstance(each, Node))
    body = encoder.block(schedule.calls, results)
    replay = gpu and (
        gpu,
        settings.replays is True,
        settings.explains,
        encoder.slots_of(constants) + encoder.tagged(capturable.STATIONARY_TAG),
        encoder.tagged(capturable.SAVED_ONLY_TAG),
    )
    return Description(
        (len(encoder.slots), body, results, replay),
        tensors,
        numbers,
        [operator.attrgetter(each.target)(module) for each in constants],
        [(i, each) for i, each in enumerate(listed) if not isinstance(each, Node)],
        isinstance(graph.output_node().args[0], Node),
        options.frees_inputs,
    )


def _explain(
    schedule: segments.Schedule, settings: Settings, gpu: torch.device | None
) -> None:
    left = Counter(
        (str(call.target), schedule.reasons[call])
        for call in schedule.calls
        if isinstance(call, Node)
        and call in schedule.reasons
        and nodes.results(call)
        and not nodes.is_pick(call)
        and call.target not in own_ops.ATTENTIONS
    )
    fused = [each for each in schedule.calls if isinstance(each, segments.Segment)]
    steps = sum(len(each.members) for each in fused)
    lines = [f"gemops: a graph has {steps} steps in {len(fused)} fused functions"]
    lines += (f"gemops: {n} of {kind}" for kind, n in _own_kernels(schedule).items())
    lines += (f"unfused: {n} of {op}, as {why}" for (op, why), n in left.most_common())
    if gpu is None:
        why = "replay is turned off" if settings.replays is False else "it uses no GPU"
        lines.append(f"not replayed: the graph, as {why}")
    print("\n".join(lines), file=sys.stderr, flush=True)


def _own_kernels(schedule: segments.Schedule) -> Counter[str]:
    """What the rewrites have made of attention and of quantized weights."""
    kinds: Counter[str] = Counter()
    for call in schedule.calls:
        for node in [call] if isinstance(call, Node) else call.members:
            if node.target in own_ops.ALL:
                rotates = nodes.arguments(node).get("cos") is not None
                name = str(node.target).split(".")[1]
                kinds[name + ", with the rotation" * rotates] += 1
    return kinds


def entry_point(name: str) -> Callable[..., Any]:
    """One of the custom ops in adapter/runner_ops.cc, without its Python wrapper."""
    function: Callable[..., Any] = getattr(torch.ops.gemops, name).op
    return function


class Compiled:
    """Runs a graph on a list of its inputs."""

    def __init__(self, description: Description) -> None:
        recording.register()
        self._description = description
        self._hold, self._run = entry_point("hold"), entry_point("run_graph")
        self._handle = entry_point("open_graph")(description.encoded)
        closer: Any = weakref.finalize(self, entry_point("close_graph"), self._handle)
        # Another thread may be running it while the process ends.
        closer.atexit = False

    def __call__(self, inputs: list[Any]) -> Any:
        graph = self._description
        # PyTorch converts None much faster than an empty list.
        numbers = [inputs[i] for i in graph.numbers] if graph.numbers else None
        tensors: list[Any] | None = [inputs[i] for i in graph.tensors] + graph.constants
        if graph.frees_inputs:
            self._hold(tensors)
            tensors = None
            inputs.clear()
        results = self._run(self._handle, tensors, numbers)
        for index, literal in graph.literals:
            results.insert(index, literal)
        return results[0] if graph.has_single_result else results
