"""Runs a call on the loop, or on transformers' own."""

import inspect
import logging
import types
import weakref
from typing import Any

from transformers.generation.utils import GENERATION_MODES_MAPPING

from gemops._torch.generation import loop
from gemops._torch.generation.request import CACHE, Request, UnsupportedError, check

_log = logging.getLogger(__name__)
# For each model, the reasons that have been logged.
_logged: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def run(request: Request) -> Any:
    try:
        return _run_on_either_loop(request)
    finally:
        # transformers keeps a static cache for its next call, and then raises if
        # nothing has ever filled it.
        kept = vars(request.model).get("_cache")
        is_this_calls = kept is request.model_kwargs.get(CACHE)
        if kept is not None and is_this_calls and not kept.is_initialized:
            vars(request.model).pop("_cache", None)


def _run_on_either_loop(request: Request) -> Any:
    try:
        check(request)
        return loop.run(request)
    except UnsupportedError as error:
        reason = str(error)
    logged = _logged.setdefault(request.model, set())
    if reason not in logged:
        logged.add(reason)
        _log.warning("gemops: generate() runs on transformers' loop, as %s", reason)
    return _run_on_transformers(request)


class _Prefilled:
    """Stands for a model whose prompt has run, so that its hooks see that only once."""

    def __init__(self, model: Any, output: Any) -> None:
        self._model, self._outputs = model, [output]

    def _prefill(self, *_: object, **__: object) -> Any:
        return self._outputs.pop()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._model(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def _run_on_transformers(request: Request) -> Any:
    model, arguments = request.model, request.loop_arguments()
    name = GENERATION_MODES_MAPPING[request.mode]
    if not hasattr(model, name):
        raise ValueError(
            f"{request.mode.value} has a loop of its own:"
            f" pass custom_generate={name!r} in place of gemops.generate"
        )
    model._validate_generation_mode(request.mode, request.config, arguments)
    method, model_kwargs = getattr(model, name), request.model_kwargs
    if request.prefilled:
        model_kwargs = request.prefilled[0][1]
        stand_in = _Prefilled(model, request.prefilled.pop()[0])
        method = types.MethodType(method.__func__, stand_in)
    if "inputs_tensor" in inspect.signature(method).parameters:
        arguments["inputs_tensor"] = request.caller["inputs_tensor"]
    return method(
        request.input_ids,
        logits_processor=request.processors,
        stopping_criteria=request.criteria,
        generation_config=request.config,
        **arguments,
        **model_kwargs,
    )
