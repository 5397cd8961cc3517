"""`torch.compile(backend="gemops")`; see docs/fusion.md."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from gemops import _adapter, _nvrtc, _switch
from gemops._backend import attention, rewrite, run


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
    if _switch.is_off():
        return module.forward
    _adapter.library()
    _nvrtc.load()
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
