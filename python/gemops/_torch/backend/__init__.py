"""`torch.compile(backend="gemops")`; see docs/fusion.md."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from gemops import _nvrtc
from gemops._torch import loader, progress, switch
from gemops._torch.backend import (
    arguments,
    attention,
    eager,
    explain,
    factors,
    flex,
    graph_cache,
    one_token,
    upsampling,
)

# torch.compile() imports this module before Dynamo traces anything.
progress.follow_compiles()


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Callable[..., Any]:
    """Compiles one of Dynamo's graphs."""
    settings = arguments.settings_of(mode, options or {})
    explains = settings.explains
    factors.restore_ops(module)
    if switch.is_off():
        flex.warn_if_present(module, f"{switch.ENABLE} is 0")
        return eager.runner_of(module)
    loader.library()
    _nvrtc.load()
    progress.follow_compiles()
    if explains:
        explain.print_break(module)

    @functools.cache
    def eager_runner(reason: str) -> Callable[..., Any]:
        if explains:
            print(f"gemops: a graph runs eagerly, as {reason}", file=sys.stderr)
        flex.warn_if_present(module, f"its graph runs eagerly: {reason}")
        return eager.runner_of(module)

    try:
        eager.check_recorded(module)
        attention.simplify_masks(module, explains)
        one_token.take_attention(module)
        upsampling.wrap(module)
        compiled = graph_cache.load_or_compile(module, example_inputs, settings)
    except eager.MustRunEagerlyError as error:
        return eager_runner(str(error))

    @functools.wraps(compiled)
    def run(*inputs: Any) -> Any:
        try:
            return compiled(*inputs)
        except eager.MustRunEagerlyError as error:
            reason = str(error)
        return eager_runner(reason)(*inputs)

    return run
