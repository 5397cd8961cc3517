"""A graph that runs wholly in C++, on the adapter's graph runner."""

import operator
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from gemops._torch.backend import (
    capturable,
    encode,
    explain,
    nodes,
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
    # Or "forward" or "backward", for the explanation.
    role: str = "inference"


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
        why = "replay is turned off" if settings.replays is False else "it uses no GPU"
        explain.print_graph(schedule, options.role, why if gpu is None else "")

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
