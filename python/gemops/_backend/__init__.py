"""`torch.compile(backend="gemops")`; see docs/fusion.md."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from gemops import _adapter
from gemops._backend import attention, rewrite, run

_NVRTC = "nvidia/cu13/lib/libnvrtc.so.13"


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Callable[..., Any]:
    """Compiles one of Dynamo's graphs. Inductor's modes all mean the same here."""
    if unknown := set(options or ()) - {"explain"}:
        raise ValueError(f"gemops has no option {min(unknown)!r}; it has 'explain'")
    by_variable = os.environ.get("GEMOPS_EXPLAIN", "0") not in ("", "0")
    explains = bool((options or {}).get("explain", by_variable))
    _adapter.library()
    _load_nvrtc()
    attention.simplify_masks(module, explains)

    def partition(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
        rewrite.expose_steps(joint)
        # A checkpoint would otherwise draw other random numbers than eager's.
        with config.patch(graphsafe_rng_functionalization=False):
            return min_cut_rematerialization_partition(joint, *args, **kwargs)

    def runner(graph: GraphModule, _: object, frees_inputs: bool = False) -> run.Runner:
        rewrite.expose_late_steps(graph)
        return run.runner_of(graph, explains, frees_inputs=frees_inputs)

    def inference(graph: GraphModule, inputs: object) -> run.Runner:
        rewrite.expose_steps(graph)
        return runner(graph, inputs)

    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=runner,
        bw_compiler=functools.partial(runner, frees_inputs=True),
        inference_compiler=inference,
        partition_fn=partition,
        decompositions=rewrite.decompositions(),
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    return compiled


@functools.cache
def _load_nvrtc() -> None:
    """PyTorch's wheels bring it, in a folder that the loader does not search."""
    if torch.version.cuda is None:
        return
    for folder in sys.path:
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(Path(folder) / _NVRTC))
            return
