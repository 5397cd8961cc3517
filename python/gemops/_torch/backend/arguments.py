"""Reads the `mode=` and `options=` that a program gives to torch.compile."""

import difflib
import functools
import logging
import os
from collections.abc import Mapping

from torch._inductor import list_options

from gemops._torch.backend.compiled import Settings

_log = logging.getLogger(__name__)

_OWN_OPTIONS = ("explain", "replay")


def settings_of(mode: str | None, options: Mapping[str, object]) -> Settings:
    """Inductor's modes and options are accepted, and logged as ignored.

    Raises:
        ValueError: Neither gemops nor Inductor knows an option.
    """
    replays = options.get("replay")
    if replays is not None and not isinstance(replays, bool):
        raise ValueError(f"the option 'replay' is True, False or None, not {replays!r}")
    if mode is not None:
        _say_ignored(f"mode {mode!r}")
    if others := sorted(set(options) - set(_OWN_OPTIONS)):
        for name in others:
            _check_option(name)
        _say_ignored(f"option{'s' * (len(others) > 1)} {', '.join(map(repr, others))}")
    by_variable = os.environ.get("GEMOPS_EXPLAIN", "0") not in ("", "0")
    return Settings(bool(options.get("explain", by_variable)), replays)


def _check_option(name: str) -> None:
    known = list_options()
    # Inductor reads a dash as an underscore.
    if name.replace("-", "_") in known:
        return
    near = difflib.get_close_matches(name, [*_OWN_OPTIONS, *known], n=1, cutoff=0.8)
    raise ValueError(
        f"gemops has no option {name!r}; it has 'explain' and 'replay', and accepts and"
        " ignores Inductor's" + (f". Did you mean {near[0]!r}?" if near else "")
    )


@functools.cache
def _say_ignored(what: str) -> None:
    _log.warning(
        "gemops ignores Inductor's %s. It replays CUDA graphs where that pays, unless"
        " given options={'replay': False}.",
        what,
    )
