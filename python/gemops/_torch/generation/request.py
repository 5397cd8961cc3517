"""One call's arguments, and whether the loop can serve them."""

import inspect
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import DynamicCache, GenerationMixin, StaticCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer
from transformers.generation.configuration_utils import GenerationMode
from transformers.generation.utils import GenerateDecoderOnlyOutput

from gemops._torch import switch

# The name of the KV cache among a model's arguments and in generate()'s result.
# transformers changed it between releases 5.17 and 5.27.
CACHE = "cache" if hasattr(GenerateDecoderOnlyOutput, "cache") else "past_key_values"
# The arguments of the model that the step knows how to advance from token to token.
_KNOWN_INPUTS = {
    CACHE,
    "attention_mask",
    "logits_to_keep",
    "position_ids",
    "use_cache",
}


class UnsupportedError(Exception):
    """The call must run on transformers' loop. The message completes "as ..."."""


def _variables_of_caller() -> dict[str, Any]:
    """The local variables of the transformers generate() that is running.

    It gives a custom loop neither the streamer nor the assistant model, so there is
    no other way to honour them.
    """
    code = inspect.unwrap(GenerationMixin.generate).__code__
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    if frame is None:
        raise TypeError(
            "gemops.generate is not called directly. Write"
            " model.generate(..., custom_generate=gemops.generate)"
        )
    return dict(frame.f_locals)


@dataclass(frozen=True)
class Request:
    """What transformers has prepared for a decoding loop."""

    model: Any
    input_ids: torch.Tensor
    processors: Any
    criteria: Any
    config: Any
    model_kwargs: dict[str, Any]
    caller: dict[str, Any] = field(default_factory=_variables_of_caller)
    # Once the prompt has run, the model's output for it and the arguments after it.
    prefilled: list[tuple[Any, dict[str, Any]]] = field(default_factory=list)

    @property
    def mode(self) -> GenerationMode:
        mode: GenerationMode = self.caller["generation_mode"]
        return mode

    def loop_arguments(self) -> dict[str, Any]:
        """The streamer and whatever else transformers would give its own loop."""
        given = (self.caller[x] for x in ("synced_gpus", "assistant_model", "streamer"))
        return dict(self.model._extract_generation_mode_kwargs(None, {}, *given))

    def asks_for(self, output: str) -> bool:
        """Whether the result is to have "scores", "logits" or the like."""
        config = self.config
        return bool(
            config.return_dict_in_generate and getattr(config, f"output_{output}")
        )

    def passes(self, name: str) -> bool:
        """Whether each step gives the model this "attention_mask" or "position_ids".

        transformers may have dropped a mask that hides nothing. The step still has
        one, so that the same graph serves prompts with and without padding.
        """
        if self.model_kwargs.get(name) is not None:
            return True
        parameters = inspect.signature(self.model.forward).parameters
        return name in self.model_kwargs and name in parameters

    def empty_cache(self) -> DynamicCache:
        return DynamicCache(config=self.model.config.get_text_config(decoder=True))

    def last_positions(self) -> torch.Tensor:
        """The position of each prompt's last token, as [batch, 1]."""
        batch, length = self.input_ids.shape
        positions: torch.Tensor | None = self.model_kwargs.get("position_ids")
        if positions is None:
            return self.input_ids.new_full((batch, 1), length - 1)
        return positions[:, -1:].expand(batch, 1)


def check(request: Request) -> None:
    """Raises UnsupportedError unless the loop can serve the call."""
    if reason := (
        _why_not_call(request) or _why_not_model(request) or _why_not_inputs(request)
    ):
        raise UnsupportedError(reason)


def _why_not_call(request: Request) -> str | None:
    if switch.is_off():
        return "GEMOPS_ENABLE is 0"
    if request.mode not in (GenerationMode.GREEDY_SEARCH, GenerationMode.SAMPLE):
        return f"the call asks for {request.mode.value.replace('_', ' ')}"
    if request.asks_for("attentions") or request.asks_for("hidden_states"):
        return "the call asks for attentions or hidden states"
    if request.loop_arguments()["synced_gpus"]:
        return "several processes generate in step"
    if request.criteria.max_length is None:
        return "the call has no maximum length"
    if request.caller["kwargs"].get(CACHE) is not None:
        return "the call brings its own cache"
    return None


def _why_not_model(request: Request) -> str | None:
    model = request.model
    attention = model.config.get_text_config(decoder=True)._attn_implementation
    if model.config.is_encoder_decoder:
        return "the model has an encoder"
    if model.training:
        return "the model is in training mode"
    if not model._can_compile_fullgraph:
        return f"{type(model).__name__} does not declare that it compiles whole"
    if attention not in ("sdpa", "eager"):
        return f"the model's attention is {attention}, not sdpa or eager"
    if model.device.type not in ("cpu", "cuda"):
        return f"the model is on {model.device}"
    cache = request.model_kwargs.get(CACHE)
    if cache is None or not request.config.use_cache:
        return "the model uses no cache of keys and values"
    if type(cache) not in (DynamicCache, StaticCache) or cache.offloading:
        return "the cache is quantized, offloaded or of the model's own kind"
    for layer in request.empty_cache().layers:
        if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer):
            return f"the model's cache has a {type(layer).__name__}"
    return None


def _why_not_inputs(request: Request) -> str | None:
    ids = request.input_ids
    given = {name for name, value in request.model_kwargs.items() if value is not None}
    if unknown := given - _KNOWN_INPUTS:
        return f"the model is given {min(unknown)}"
    if ids.ndim != 2 or ids.numel() == 0:
        return f"the prompt has sizes {list(ids.shape)}"
    if ids.device != request.model.device:
        return f"the prompt is on {ids.device} and the model on {request.model.device}"
    for name in given & {"attention_mask", "position_ids"}:
        if request.model_kwargs[name].shape[1:] != ids.shape[1:]:
            return f"{name} does not have the prompt's sizes"
    if prepares_own_inputs(request.model) and not _passes_inputs_on(request):
        return "the model changes its inputs before each token"
    return None


def prepares_own_inputs(model: Any) -> bool:
    method = model.prepare_inputs_for_generation
    usual = GenerationMixin.prepare_inputs_for_generation
    return getattr(method, "__func__", None) is not usual


def _passes_inputs_on(request: Request) -> bool:
    """Whether the model would prepare the prompt's last token just as the step does."""
    ids = request.input_ids
    arguments = {
        name: value.clone() if isinstance(value, torch.Tensor) else value
        for name, value in request.model_kwargs.items()
    }
    arguments[CACHE] = request.empty_cache()
    prepared = request.model.prepare_inputs_for_generation(
        ids, next_sequence_length=1, **arguments
    )
    prepared = {name: value for name, value in prepared.items() if value is not None}
    expected = {"input_ids": ids[:, -1:], "position_ids": request.last_positions()}
    return prepared.keys() <= {"input_ids", *_KNOWN_INPUTS} and all(
        prepared[name].shape[1:] == (1,) and bool((prepared[name] == value).all())
        for name, value in expected.items()
        if name in prepared
    )
