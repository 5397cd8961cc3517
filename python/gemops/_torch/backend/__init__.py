"""`torch.compile(backend="gemops")`; see docs/fusion.md."""

import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from gemops import _nvrtc
from gemops._torch import loader, progress, switch
from gemops._torch.backend import (
    attention,
    eager,
    explain,
    factors,
    graph_cache,
    one_token,
    upsampling,
)
from gemops._torch.backend.compiled import Settings

# torch.compile() imports this module before Dynamo traces anything.
progress.follow_compiles()


def _settings_of(options: Mapping[str, object]) -> Settings:
    if unknown := set(options) - {"explain", "replay"}:
        raise ValueError(
            f"gemops has no option {min(unknown)!r}; it has 'explain' and 'replay'"
        )
    replays = options.get("replay")
    if replays is not None and not isinstance(replays, bool):
        raise ValueError(f"the option 'replay' is True, False or None, not {replays!r}")
    by_variable = os.environ.get("GEMOPS_EXPLAIN", "0") not in ("", "0")
    return Settings(bool(options.get("explain", by_variable)), replays)


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Callable[..., Any]:
    """Compiles one of Dynamo's graphs. Inductor's modes all mean the same here."""
    settings = _settings_of(options or {})
    explains = settings.explains
    factors.restore_ops(module)
    if switch.is_off():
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
