"""Compiles a function, and calls it without Dynamo's guards.

Checking the guards of a whole model takes a good part of a token's time. Nothing that
they check changes within a generation, so they are checked once, by `Tracer.bind`.
"""

import re
import threading
import types
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import torch
from torch._dynamo import config, exc
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.variables.base import (
    AttributeMutationExisting,
    ValueMutationExisting,
)
from torch.fx import GraphModule

from gemops._torch.backend import backend
from gemops._torch.generation.request import UnsupportedError

# Some releases of PyTorch patch Dynamo's options for all threads at once.
_patching = threading.RLock()


@dataclass(frozen=True)
class Call:
    """A compiled graph, and the weights and other inputs that Dynamo found for it."""

    graph: Callable[..., Sequence[torch.Tensor]]
    inputs: list[Any]
    result_count: int
    # Whether the function also changes Python's objects, which the graph does not.
    changes_objects: bool

    def __call__(self) -> Sequence[torch.Tensor]:
        return self.graph(*self.inputs)

    def replace(self, old: torch.Tensor, new: torch.Tensor) -> "Call":
        """The same call with another input, which must be laid out like the old."""
        inputs = [new if each is old else each for each in self.inputs]
        return replace(self, inputs=inputs)

    def signature(self) -> tuple[object, ...]:
        """Equal for calls that launch the same kernels on the same addresses."""
        return (
            self.graph,
            *(x.data_ptr() if isinstance(x, torch.Tensor) else x for x in self.inputs),
        )


class _Reached(Exception):  # noqa: N818
    """Carries a Call out of Dynamo, in place of making it."""


def _changes_objects() -> bool:
    """Whether the function being traced changes an object that outlives its call.

    The globals of transformers, and of the `kernels` package that it uses, do not
    count, since a call restores what it sets there.
    """
    effects = InstructionTranslator.current_tx().output.side_effects
    existing = (AttributeMutationExisting, ValueMutationExisting)
    return any(
        isinstance(each.mutation_type, existing)
        and not re.search("__import_(transformers|kernels)_dot_", repr(each.source))
        for each in effects._get_modified_vars()
    )


def _backend(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., NoReturn]:
    if any(node.meta.get("unbacked_bindings") for node in module.graph.nodes):
        raise UnsupportedError("it reads a tensor's values on the host")
    # The caller captures a CUDA graph of its own.
    graph = backend(module, inputs, options={"replay": False})
    # Its draws would come after those of the token that it is queued with.
    if getattr(graph, "draws", False):
        raise UnsupportedError("the model or a hook draws random numbers")
    result_count = len(module.graph.output_node().args[0])  # type: ignore[arg-type]
    changes_objects = _changes_objects()

    def hand_over(*inputs: Any) -> NoReturn:
        raise _Reached(Call(graph, list(inputs), result_count, changes_objects))

    return hand_over


class Tracer:
    """Compiles one function, and keeps the graphs for as long as it lives."""

    def __init__(self, function: Callable[..., object]) -> None:
        # Dynamo keeps graphs with the code object and its globals, so copy both.
        code = function.__code__.replace()
        copy = types.FunctionType(code, dict(function.__globals__))
        self._function = torch.compile(
            copy, backend=_backend, fullgraph=True, dynamic=False
        )
        closer: Any = weakref.finalize(
            self, torch._C._dynamo.eval_frame.reset_code, code
        )
        closer.atexit = False

    def bind(self, *arguments: object) -> Call:
        """Finds or compiles the graph for these arguments, and runs nothing.

        Raises:
            UnsupportedError: The function does not trace as one graph.
        """
        try:
            with (
                _patching,
                config.patch(
                    recompile_limit=config.accumulated_recompile_limit,
                    skip_nnmodule_hook_guards=False,
                ),
            ):
                self._function(*arguments)
        except _Reached as reached:
            call: Call = reached.args[0]
            return call
        except (exc.TorchDynamoException, exc.FailOnRecompileLimitHit) as error:
            cause = getattr(error, "inner_exception", error)
            summary = str(cause).strip().partition("\n")[0]
            raise UnsupportedError(f"the step does not compile: {summary}") from error
        raise UnsupportedError("torch.compile is turned off")
