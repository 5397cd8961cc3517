"""Runs a call on the loop, or on transformers' own."""

import inspect
import logging
import weakref
from typing import Any

from transformers.generation.utils import GENERATION_MODES_MAPPING

from gemops._torch.generation import loop
from gemops._torch.generation.request import Request, UnsupportedError, check

_log = logging.getLogger(__name__)
# For each model, the reasons that have been logged.
_logged: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def run(request: Request) -> Any:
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


def _run_on_transformers(request: Request) -> Any:
    model, arguments = request.model, request.loop_arguments()
    name = GENERATION_MODES_MAPPING[request.mode]
    if not hasattr(model, name):
        raise ValueError(
            f"{request.mode.value} has a loop of its own:"
            f" pass custom_generate={name!r} in place of gemops.generate"
        )
    model._validate_generation_mode(request.mode, request.config, arguments)
    method = getattr(model, name)
    if "inputs_tensor" in inspect.signature(method).parameters:
        arguments["inputs_tensor"] = request.caller["inputs_tensor"]
    return method(
        request.input_ids,
        logits_processor=request.processors,
        stopping_criteria=request.criteria,
        generation_config=request.config,
        **arguments,
        **request.model_kwargs,
    )
