"""The step that makes one token, and what is kept of it between calls."""

import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import Cache

from gemops._torch.generation import cuda_graph
from gemops._torch.generation.kv_cache import KvCache, capacity_for, tensors_of
from gemops._torch.generation.request import (
    CACHE,
    Request,
    UnsupportedError,
    prepares_own_inputs,
)
from gemops._torch.generation.sampler import Sampler, choose
from gemops._torch.generation.tracing import Call, Tracer

# A cache starts with room for at most so many new tokens, and doubles when it is full.
_FIRST_ROOM = 1024
# A larger cache is freed when its call ends.
_KEPT_BYTES = 2 << 30


class Outputs(NamedTuple):
    """What a step gives beside its token. The next step may overwrite it."""

    logits: Tensor
    scores: Sequence[Tensor]  # One, or none if the call does not ask for them.


def _forward(model: Any, inputs: dict[str, Any], makes_mask: bool) -> Tensor:
    cache = inputs[CACHE]
    cache.tie_lengths()
    if makes_mask:
        inputs = {**inputs, "attention_mask": cache.causal_mask()}
    logits: Tensor = model(**inputs, use_cache=True, return_dict=True).logits
    return logits[:, -1].contiguous()


def _takes_causal_mask(request: Request) -> bool:
    """Whether transformers would make just that mask, which takes it seven kernels."""
    model = request.model
    # Some configs give a cache that has no layers until it is filled.
    is_sliding = request.empty_cache().is_sliding or [True]
    return (
        model.config._attn_implementation == "sdpa"
        and request.passes("attention_mask")
        and not any(is_sliding)
        and not hasattr(model, "create_masks_for_generate")
        and not prepares_own_inputs(model)
    )


class _Buffers:
    """The device's memory for one generation at a time, and the graph that uses it."""

    def __init__(self, logits: Tensor, like: Cache, capacity: int) -> None:
        batch, vocabulary = logits.shape
        self.sampler = Sampler(batch, vocabulary, logits.device)
        self.cache = KvCache(like, capacity, self.sampler.position)
        self.replayer = cuda_graph.Replayer[Outputs]()
        self.signature: object = None  # Of the calls that the replayer has seen.

    def serves(self, logits: Tensor, like: Cache, capacity: int) -> bool:
        return (
            self.sampler.vocabulary == logits.shape[1]
            and self.cache.capacity >= capacity
            and self.cache.fits(like)
        )


class _Kept:
    """What outlives a call. It refers neither to the model nor to its parameters."""

    def __init__(self) -> None:
        self.forward, self.choose = Tracer(_forward), Tracer(choose)
        # A call takes these out while it runs, so that other threads make their own.
        self.idle: deque[_Buffers] = deque(maxlen=1)
        # Why the model did not trace, by _variant_of(model).
        self.failures: dict[object, str] = {}
        # What aligned copies have replaced. Another thread may still be reading it.
        self.misaligned: list[Tensor] = []


_kept: weakref.WeakKeyDictionary[Any, _Kept] = weakref.WeakKeyDictionary()


def _variant_of(model: Any) -> object:
    """Changes when a user does one of the usual things that let a model trace."""
    modules = [
        (type(each), *each._forward_hooks, *each._forward_pre_hooks)
        for each in model.modules()
    ]
    return model.device, model.dtype, model.config._attn_implementation, *modules


def _run_prompt(request: Request) -> tuple[Tensor, Cache]:
    """Returns the last position's logits and the cache, as transformers finds them."""
    cache = request.empty_cache()
    arguments = request.model_kwargs | {CACHE: cache}
    output = request.model._prefill(request.input_ids, request.config, arguments)
    request.prefilled.append((output, arguments))
    if any(each is None or each.ndim != 4 for each in tensors_of(cache)):
        raise UnsupportedError("some of the model's layers cache no keys and values")
    return output.logits[:, -1].clone(memory_format=torch.contiguous_format), cache


class Decoder:
    """Queues the tokens of one call on the device, and never waits for them."""

    def __init__(self, request: Request, count: int, kept: _Kept) -> None:
        """Runs the prompt, and prepares for at most `count` tokens."""
        self._request, self._kept = request, kept
        if kept.failures and (reason := kept.failures.get(_variant_of(request.model))):
            raise UnsupportedError(reason)
        self._first_logits, prompt = _run_prompt(request)
        # The number of positions in the cache, once the queued steps have run.
        self._length = request.input_ids.shape[1]
        self._has_started = False

        capacity = capacity_for(self._length + min(count - 1, _FIRST_ROOM))
        needs = self._first_logits, prompt, capacity
        self.buffers = _take_idle(kept, *needs) or _Buffers(*needs)
        self.sampler = self.buffers.sampler
        self.sampler.start(request)
        mask = request.model_kwargs.get("attention_mask")
        self.buffers.cache.load(prompt, self._length, mask)
        self._choose = kept.choose.bind(self.sampler, self._first_logits)
        self._bind_forward()
        request.prefilled.clear()

    def queue_token(self) -> Outputs:
        """Queues one step, which leaves its token in the sampler's report."""
        if self.sampler.noise is not None:
            with cuda_graph.capturing:
                self.sampler.noise.exponential_()
        if not self._has_started:
            self._has_started = True
            return Outputs(self._first_logits, self._choose())
        if self._length == self.buffers.cache.capacity:
            self._grow()
        self._length += 1
        if self._first_logits.is_cuda:
            return self.buffers.replayer.run(self._step)
        return self._step()

    def _step(self) -> Outputs:
        (logits,) = self._forward()
        return Outputs(logits, self._choose.replace(self._first_logits, logits)())

    def _grow(self) -> None:
        full = self.buffers.cache
        self.buffers.cache = KvCache(full, 2 * full.capacity, self.sampler.position)
        self.buffers.cache.load(full, full.capacity, full.mask)
        try:
            self._bind_forward()
        except UnsupportedError as error:
            # Tokens have been streamed, so the call cannot start again elsewhere.
            raise RuntimeError(f"the cache cannot grow, as {error}") from error

    def _bind_forward(self) -> None:
        model, buffers = self._request.model, self.buffers
        inputs = {"input_ids": self.sampler.tokens, CACHE: buffers.cache}
        for name, value in (
            ("attention_mask", buffers.cache.mask),
            ("position_ids", self.sampler.position_ids),
        ):
            if self._request.passes(name):
                inputs[name] = value
        makes_mask = _takes_causal_mask(self._request)
        # This switches a mixture of experts to the kernels that suit few tokens. Later
        # releases of transformers lack it, and choose those in forward().
        for_decoding = getattr(model, "_optimize_model_for_decode", nullcontext)
        try:
            with for_decoding():
                self._forward = self._kept.forward.bind(model, inputs, makes_mask)
            _check_forward(self._forward, model.device)
        except UnsupportedError as error:
            self._kept.failures[_variant_of(model)] = str(error)
            raise
        self._align_weights()
        # The logits that the graph passes on are its own, so their address is not ours.
        chooser = self._choose.replace(self._first_logits, self.sampler.report)
        signature = self._forward.signature(), chooser.signature()
        if signature != buffers.signature:
            buffers.replayer, buffers.signature = cuda_graph.Replayer(), signature

    def _align_weights(self) -> None:
        """Weights that are mapped from a file may start at any byte.

        gemops leaves such tensors to PyTorch, so the model gets aligned copies.
        """
        for each in self._forward.inputs:
            if isinstance(each, Tensor) and each.data_ptr() % each.itemsize:
                self._kept.misaligned.append(each.data)
                each.data = each.data.clone()


def _take_idle(kept: _Kept, *needs: Any) -> _Buffers | None:
    try:
        buffers = kept.idle.pop()
    except IndexError:
        return None
    return buffers if buffers.serves(*needs) else None


def _check_forward(call: Call, device: torch.device) -> None:
    if call.result_count != 1:
        raise UnsupportedError("the model or a hook keeps tensors from its forward()")
    if call.changes_objects:
        raise UnsupportedError("the model or a hook changes an object in its forward()")
    if any(isinstance(x, Tensor) and x.device != device for x in call.inputs):
        raise UnsupportedError("the model's tensors are on several devices")


@contextmanager
def decoding(request: Request, count: int) -> Iterator[Decoder]:
    """Gives a decoder for at most `count` tokens, and then keeps its buffers.

    Raises:
        UnsupportedError: Before any token, though perhaps after the prompt.
    """
    model, device = request.model, request.input_ids.device
    kept = _kept.get(model) or _kept.setdefault(model, _Kept())
    on_gpu = device.type == "cuda"
    # Tensors that are made in inference mode could not serve a call outside it.
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.cuda.device(device) if on_gpu else nullcontext(),
    ):
        decoder = Decoder(request, count, kept)
        try:
            yield decoder
        finally:
            if on_gpu:  # Steps may still be running, and the next call's stream differ.
                torch.cuda.current_stream().synchronize()
    if sum(each.nbytes for each in tensors_of(decoder.buffers.cache)) <= _KEPT_BYTES:
        kept.idle.append(decoder.buffers)
