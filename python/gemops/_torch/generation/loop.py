"""Queues tokens ahead of the host, and receives them in order."""

import logging
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import (
    EosTokenCriteria,
    MaxLengthCriteria,
    MaxTimeCriteria,
    StoppingCriteriaList,
)
from transformers.generation.utils import GenerateDecoderOnlyOutput

from gemops._torch.generation.decoder import Decoder, decoding
from gemops._torch.generation.request import CACHE, Request
from gemops._torch.generation.sampler import FINISHED, NO_DISTRIBUTION

_log = logging.getLogger(__name__)

# How many steps are queued behind the one that the host waits for.
_AHEAD = {"cpu": 0, "cuda": 2}


class _Step(NamedTuple):
    """A step that has been queued."""

    report: Tensor  # On the host. It is valid once `done` has happened.
    done: torch.cuda.Event | None
    logits: Tensor | None
    scores: Tensor | None
    generator_state: Tensor | None  # Just after its draw.


class _Queue:
    """The steps that are on their way to the host."""

    def __init__(self, request: Request, decoder: Decoder, ahead: int) -> None:
        self._decoder, self._ahead = decoder, ahead
        self._keeps_logits = request.asks_for("logits")
        self._steps: deque[_Step] = deque()
        report = decoder.sampler.report
        self._reports = torch.empty(
            (ahead + 1, *report.shape),
            dtype=report.dtype,
            device="cpu",
            pin_memory=report.is_cuda,
        ).unbind()
        self._generator = None
        if ahead and request.config.do_sample:
            self._generator = (
                torch.cuda.default_generators[report.device.index]
                if report.is_cuda
                else torch.default_generator
            )

    def steps(self, count: int) -> Iterator[_Step]:
        """Yields each of `count` steps when it is done. The next reuses its report."""
        queued = 0
        for received in range(count):
            while queued < min(count, received + 1 + self._ahead):
                self._push(self._reports[queued % len(self._reports)])
                queued += 1
            step = self._steps.popleft()
            if step.done is not None:
                step.done.synchronize()
            yield step

    def undo_draws_after(self, last: _Step) -> None:
        """Rewinds the random generator, unless something else has drawn from it."""
        if self._generator is None or not self._steps:
            return
        ours, wanted = self._steps[-1].generator_state, last.generator_state
        assert ours is not None
        assert wanted is not None
        if torch.equal(self._generator.get_state(), ours):
            self._generator.set_state(wanted)

    def _push(self, report: Tensor) -> None:
        logits, scores = self._decoder.queue_token()
        report.copy_(self._decoder.sampler.report, non_blocking=True)
        step = _Step(
            report,
            torch.cuda.current_stream().record_event() if logits.is_cuda else None,
            logits.to(torch.float32, copy=True) if self._keeps_logits else None,
            scores[0].clone() if scores else None,
            None if self._generator is None else self._generator.get_state(),
        )
        self._steps.append(step)


def _positions_left(request: Request) -> int | None:
    """How many tokens the model's table of positions allows, if it has such a table.

    Rotary embeddings have none, and transformers lets those run past their length.
    """
    config = request.model.config.get_text_config(decoder=True)
    names = ("max_position_embeddings", "max_target_positions")
    size: int | None = next(filter(None, (getattr(config, x, 0) for x in names)), None)
    if size is None or getattr(config, "rope_parameters", None):
        return None
    used = int(request.last_positions().max()) + 1
    if used > size:
        raise ValueError(
            f"the prompt has {used} tokens, but the model has only {size} positions"
        )
    return size - used + 1  # The last token is never an input.


def run(request: Request) -> Any:
    """Generates, and returns what transformers' loop would.

    Raises:
        UnsupportedError: Before any token, though perhaps after the prompt.
    """
    ids, criteria = request.input_ids, request.criteria
    longest = min(x.max_length for x in criteria if isinstance(x, MaxLengthCriteria))
    wanted = max(1, longest - ids.shape[1])
    count = min(wanted, _positions_left(request) or wanted)
    streamer = request.caller["streamer"]

    with decoding(request, count) as decoder:
        tokens, steps, has_stopped = _receive(request, decoder, count)
        if count < wanted and not has_stopped:
            _log.warning(
                "gemops: generate() ends after %d tokens, at the model's last position",
                count,
            )
        if streamer is not None:
            streamer.end()
        sequences = torch.cat((ids, torch.tensor(tokens, device=ids.device).T), dim=1)
        if not request.config.return_dict_in_generate:
            return sequences
        cache = request.empty_cache()
        decoder.buffers.cache.copy_to(cache, sequences.shape[1] - 1)
    outputs: dict[str, Any] = {
        name: tuple(getattr(step, name) for step in steps)
        for name in ("scores", "logits")
        if request.asks_for(name)
    }
    outputs[CACHE] = cache
    return GenerateDecoderOnlyOutput(sequences, **outputs)  # type: ignore[arg-type]


def _receive(
    request: Request, decoder: Decoder, count: int
) -> tuple[list[list[int]], list[_Step], bool]:
    """Returns each step's tokens, the steps, and whether a criterion stopped them."""
    sequences, streamer = request.input_ids, request.caller["streamer"]
    clocks = [each for each in request.criteria if type(each) is MaxTimeCriteria]
    others = StoppingCriteriaList(
        each
        for each in request.criteria
        if type(each) not in (EosTokenCriteria, MaxLengthCriteria, MaxTimeCriteria)
    )
    # What other criteria decide is an input of the next step, which so must wait.
    queue = _Queue(request, decoder, 0 if others else _AHEAD[sequences.device.type])
    received: list[list[int]] = []
    steps: list[_Step] = []
    for step in queue.steps(count):
        tokens, statuses = step.report.tolist()
        if max(statuses) >= NO_DISTRIBUTION:
            raise RuntimeError("cannot sample, as the probabilities are NaN")
        received.append(tokens)
        steps.append(step._replace(done=None))
        if streamer is not None:
            streamer.put(torch.tensor(tokens, device="cpu"))
        stops = min(statuses) == FINISHED
        if others:
            latest = decoder.sampler.report[0]
            sequences = torch.cat((sequences, latest[:, None]), dim=1)
            scores = None if step.scores is None else tuple(x.scores for x in steps)
            stops = decoder.sampler.finish(others(sequences, scores))
        # A clock reads only the batch size and the device of its first argument.
        if stops or any(clock(step.report, None).all() for clock in clocks):
            queue.undo_draws_after(step)
            return received, steps, True
    return received, steps, False
