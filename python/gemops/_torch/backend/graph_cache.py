"""Keeps compiled graphs on disk, so that a later process has only Dynamo to run.

AOTAutograd makes an entry of our runners and of what it does around them, and can
rebuild the compiled function from that entry. The key, the guards and the files are
ours, so PyTorch's own cache neither sees nor serves these graphs. See docs/startup.md.
"""

import contextlib
import dataclasses
import functools
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._functorch import config
from torch._functorch._aot_autograd import autograd_cache
from torch.fx import GraphModule

from gemops._torch import cache_files
from gemops._torch.backend import graph_key, pickling, run, shape_guards, tracing
from gemops._torch.backend.compiled import Settings
from gemops._torch.backend.graph_key import UncacheableError

_log = logging.getLogger(__name__)


def load_or_compile(
    module: GraphModule, example_inputs: Sequence[Any], settings: Settings
) -> Callable[..., Any]:
    """As `tracing.compile_graph`. Whatever goes wrong in the cache only costs time."""
    try:
        folder = _folder(settings)
        guards = shape_guards.Recorder()
        key = graph_key.key_of(module, example_inputs, settings, guards.assumptions())
    except Exception as error:
        _log.info("gemops: a graph bypasses the cache: %s", error)
        folder = None
    if folder is None:
        with config.patch(force_autograd_cache=False):
            return tracing.compile_graph(module, example_inputs, settings)

    if (content := folder.read(key)) is not None:
        try:
            loaded = _load(content, guards)
        except Exception as error:
            _log.info("gemops: graph %s cannot be loaded: %s", key, error)
        else:
            _log.info("gemops: graph %s was loaded", key)
            return loaded

    with _collected_entries() as entries:
        compiled = tracing.compile_graph(module, example_inputs, settings)
    try:
        folder.write(key, _pickled(entries, guards))
    except Exception as error:
        _log.info("gemops: graph %s cannot be stored: %s", key, error)
    else:
        _log.info("gemops: graph %s was stored", key)
    return compiled


def _folder(settings: Settings) -> cache_files.PrivateFolder:
    chosen = os.environ.get("GEMOPS_GRAPH_CACHE")
    if chosen == "" or not autograd_cache.should_use_local_autograd_cache():
        raise UncacheableError("the cache is turned off")
    if settings.explains:
        raise UncacheableError("only compiling it explains it")
    try:
        return cache_files.PrivateFolder(Path(chosen or cache_files.root() / "graphs"))
    except cache_files.SharedFolderError as error:
        _warn_once(str(error))
        raise


@functools.cache
def _warn_once(problem: str) -> None:
    _log.warning(
        "gemops: compiled graphs are not cached, as %s. Set GEMOPS_GRAPH_CACHE to a"
        " private folder, or to an empty value for no cache.",
        problem,
    )


def _load(content: bytes, guards: shape_guards.Recorder) -> Callable[..., Any]:
    added, entry = pickle.loads(content)
    if not guards.add(added):
        raise UncacheableError("its guards cannot be repeated")
    takes_list = entry.wrap_post_compile([], entry.sanitized_aot_config, {})

    def call(*inputs: Any) -> Any:
        return takes_list(list(inputs))

    loaded: Callable[..., Any] = torch.compiler.disable(call)  # type: ignore[no-untyped-call]
    return run.finish(loaded, entry.compiled_fw.result)


def _pickled(entries: list[Any], guards: shape_guards.Recorder) -> bytes:
    if len(entries) != 1:
        raise UncacheableError("AOTAutograd made no entry of it")
    (entry,) = entries
    # From an entry, AOTAutograd does not rebuild the wrapper that passes these.
    if entry.runtime_metadata.tokens or entry.runtime_metadata.num_backward_tokens:
        raise UncacheableError("it has an op with an ordered effect")
    # Compiled autograd would trace a loaded backward graph again, and keep one draw.
    if entry.compiled_bw is not None and entry.compiled_bw.result.draws:
        raise UncacheableError("its backward pass draws random numbers of its own")
    if (added := guards.added()) is None:
        raise UncacheableError("its guards cannot be repeated")
    # Only PyTorch's logs read these, and they would be most of the file.
    texts = [f"aot_{each}_graph_str" for each in ("joint", "forward", "backward")]
    return pickling.dumps((added, dataclasses.replace(entry, **dict.fromkeys(texts))))


@contextlib.contextmanager
def _collected_entries() -> Iterator[list[Any]]:
    """Has AOTAutograd miss its own cache, and put the entry into this list instead."""
    entries: list[Any] = []
    theirs = autograd_cache.AOTAutogradCache
    with (
        config.patch(
            force_autograd_cache=True,
            bundled_autograd_cache=True,
            # An entry holds both passes, so it cannot wait for the first backward().
            force_non_lazy_backward_lowering=True,
        ),
        _replaced(autograd_cache, "autograd_cache_key", lambda *_, **__: ("", [])),
        _replaced(theirs, "_lookup", lambda *_, **__: None),
        _replaced(theirs, "generate_guards_expression", lambda *_, **__: None),
        _replaced(theirs, "save", lambda _, entry, **__: entries.append(entry)),
    ):
        yield entries


def _replaced(owner: object, name: str, ours: Callable[..., Any]) -> Any:
    """Replaces a function for this thread alone, as Inductor may be using another."""
    original, thread = getattr(owner, name), threading.get_ident()

    def call(*args: Any, **kwargs: Any) -> Any:
        return (ours if threading.get_ident() == thread else original)(*args, **kwargs)

    return mock.patch.object(owner, name, call)
