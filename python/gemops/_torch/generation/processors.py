"""transformers' logits processors, in forms that stay on the device.

Their numbers become tensors, so that a new value compiles nothing. Those that read the
sequence or its length, which change size or live on the host, are written anew.
"""

import copy
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from gemops._torch.generation.kv_cache import capacity_for
from gemops._torch.generation.request import Request, UnsupportedError


class Progress(NamedTuple):
    """What a processor may know of the sequences."""

    latest: Tensor  # Each one's latest token, as [batch, 1].
    length: Tensor  # Their length, as [1].


Processor = Callable[[Tensor, Progress], Tensor]


class Operands:
    """Puts values on the device, at the addresses that the previous call used.

    A CUDA graph that reads them then serves the next call too.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._previous: list[Tensor] = []
        self._placed: list[Tensor] = []

    def restart(self) -> None:
        self._previous, self._placed = self._placed[::-1], []

    def place(self, value: Tensor | float) -> Tensor:
        if not isinstance(value, Tensor):
            # As exact as Python's, and with no dims it widens no other operand.
            dtype = torch.float64 if isinstance(value, float) else torch.int64
            value = torch.tensor(value, dtype=dtype, device="cpu")
        target = self._previous.pop() if self._previous else None
        if target is None or (target.shape, target.dtype) != (value.shape, value.dtype):
            target = torch.empty(value.shape, dtype=value.dtype, device=self._device)
        self._placed.append(target.copy_(value))
        return target

    def place_set(self, tokens: Any, vocabulary: int) -> Tensor:
        """Places a bool for each token of the vocabulary: whether it is listed."""
        listed = torch.as_tensor(tokens, dtype=torch.int64, device="cpu").flatten()
        table = torch.zeros(vocabulary, dtype=torch.bool, device="cpu")
        table[listed[(listed >= 0) & (listed < vocabulary)]] = True
        return self.place(table)


def _as_written(processor: Any, scores: Tensor, _: Progress) -> Tensor:
    processed: Tensor = processor(None, scores)
    return processed


def _ban(
    tokens: Tensor, start: Tensor, stop: Tensor, scores: Tensor, progress: Progress
) -> Tensor:
    """Rules out the tokens while the length is in range(start, stop)."""
    applies = (progress.length >= start) & (progress.length < stop)
    return torch.where(tokens & applies, -math.inf, scores)


def _force(tokens: Tensor, at: Tensor, scores: Tensor, progress: Progress) -> Tensor:
    forced = torch.where(tokens, 0.0, -math.inf).to(scores.dtype)
    return torch.where(progress.length == at, forced, scores)


def _top_k(bound: int, k: Tensor, fill: float, scores: Tensor, _: Progress) -> Tensor:
    least = scores.topk(bound).values.index_select(1, k.view(1) - 1)
    return scores.masked_fill(scores < least, fill)


def _penalize_repeats(
    seen: Tensor, ignored: Tensor, penalty: Tensor, scores: Tensor, progress: Progress
) -> Tensor:
    tokens = torch.arange(scores.shape[1], device=scores.device)
    seen |= (tokens == progress.latest) & (progress.length > ignored)
    penalized = torch.where(scores < 0, scores * penalty, scores / penalty)
    return torch.where(seen, penalized, scores)


def _append(history: Tensor, progress: Progress, count: int) -> Tensor:
    """Records the latest token, and returns the last `count` of each sequence."""
    history.index_copy_(1, progress.length - 1, progress.latest)
    places = progress.length + torch.arange(-count, 0, device=history.device)
    return history.index_select(1, places.clamp(min=0))


def _ban_ngrams(history: Tensor, n: int, scores: Tensor, progress: Progress) -> Tensor:
    batch, vocabulary = scores.shape
    suffix = _append(history, progress, n - 1)
    starts = history.shape[1] - n + 1
    matches = torch.arange(starts, device=scores.device) + n <= progress.length
    for i in range(n - 1):
        matches = matches & (history[:, i : starts + i] == suffix[:, i, None])
    # The n-grams that do not match mark a spare column.
    tokens = torch.where(matches, history[:, n - 1 :], vocabulary)
    banned = matches.new_zeros(batch, vocabulary + 1).scatter(1, tokens, True)
    return scores.masked_fill(banned[:, :vocabulary], -math.inf)


def _bias_phrases(
    history: Tensor,
    phrases: Tensor,
    biases: Tensor,
    starts: Tensor,
    scores: Tensor,
    progress: Progress,
) -> Tensor:
    """Biases the tokens that complete phrases, which are padded on the left by -1.

    A phrase counts once the sequences are as long as its element of `starts`.
    """
    prefixes = phrases[:, :-1]
    suffix = _append(history, progress, prefixes.shape[1])
    matches = ((suffix[:, None] == prefixes) | (prefixes < 0)).all(-1)
    matches = matches & (starts <= progress.length)
    amounts = torch.where(matches, biases, 0.0)
    return scores + torch.zeros_like(scores).index_add(1, phrases[:, -1], amounts)


@cache
def _phrase_may_open_sequence() -> bool:
    """Whether transformers biases a phrase that starts at a sequence's first token.

    Its releases differ in that, so this tries the installed one.
    """
    processor = transformers.SequenceBiasLogitsProcessor([[[1, 1], 1.0]])
    ids: Any = torch.ones(1, 1, dtype=torch.int64, device="cpu")
    return bool(processor(ids, ids.new_zeros(1, 2, dtype=torch.float32)).any())


# The processors that trace as they are, and the attribute that holds each one's number.
_AS_WRITTEN = {
    transformers.EpsilonLogitsWarper: "epsilon",
    transformers.EtaLogitsWarper: "epsilon",
    transformers.InfNanRemoveLogitsProcessor: None,
    transformers.LogitNormalization: None,
    transformers.MinPLogitsWarper: "min_p",
    transformers.TemperatureLogitsWarper: "temperature",
    transformers.TopPLogitsWarper: "top_p",
    transformers.TypicalLogitsWarper: "mass",
}
_FOREVER = 1 << 62
# A processor that reads the sequence has room for its greatest length from the start.
_LONGEST_HISTORY = 1 << 20


class Translator:
    """Turns the processors of one call into functions that the step can trace."""

    def __init__(self, request: Request, vocabulary: int, operands: Operands) -> None:
        self._request = request
        self._vocabulary = vocabulary
        self._place = operands.place
        self._place_set = partial(operands.place_set, vocabulary=vocabulary)

    def translate(self, given: Any) -> Processor:
        """Raises UnsupportedError for a class that it does not know, subclasses too."""
        place = self._place
        if type(given) in _AS_WRITTEN:
            given = copy.copy(given)
            if name := _AS_WRITTEN[type(given)]:
                setattr(given, name, place(getattr(given, name) * 1.0))
            return partial(_as_written, given)
        match type(given):
            case transformers.TopKLogitsWarper:
                k = min(given.top_k, self._vocabulary)
                bound = 64
                while bound < k:
                    bound *= 4
                bound = min(bound, self._vocabulary)
                return partial(_top_k, bound, place(k), given.filter_value)
            case transformers.MinLengthLogitsProcessor:
                return self._ban(given.eos_token_id, 0, given.min_length)
            case transformers.MinNewTokensLengthLogitsProcessor:
                stop = given.prompt_length_to_skip + given.min_new_tokens
                return self._ban(given.eos_token_id, 0, stop)
            case transformers.SuppressTokensLogitsProcessor:
                return self._ban(given.suppress_tokens, 0, _FOREVER)
            case transformers.SuppressTokensAtBeginLogitsProcessor:
                start = given.begin_index
                return self._ban(given.begin_suppress_tokens, start, start + 1)
            case transformers.ForcedBOSTokenLogitsProcessor:
                return partial(_force, self._place_set(given.bos_token_id), place(1))
            case transformers.ForcedEOSTokenLogitsProcessor:
                tokens = self._place_set(given.eos_token_id)
                return partial(_force, tokens, place(given.max_length - 1))
            case transformers.RepetitionPenaltyLogitsProcessor:
                return self._penalize_repeats(given)
            case transformers.NoRepeatNGramLogitsProcessor:
                n = given.ngram_size
                return partial(_ban_ngrams, self._history(at_least=n), n)
            case (
                transformers.SequenceBiasLogitsProcessor
                | transformers.NoBadWordsLogitsProcessor
            ):
                return self._bias_phrases(given.sequence_bias)
        raise UnsupportedError(f"it does not know {type(given).__name__}")

    def _ban(self, tokens: Any, start: int, stop: int) -> Processor:
        table = self._place_set(tokens)
        return partial(_ban, table, self._place(start), self._place(stop))

    def _penalize_repeats(self, given: Any) -> Processor:
        ids, vocabulary = self._request.input_ids.long(), self._vocabulary
        # How many of its first tokens each sequence ignores, such as its padding.
        ignored = ids.new_zeros(len(ids))
        if given.prompt_ignore_length is not None:
            ignored[:] = given.prompt_ignore_length
        ignored = ignored[:, None]
        # The ignored tokens mark a spare column, which is then dropped.
        is_penalized = torch.arange(ids.shape[1], device=ids.device) >= ignored
        seen = ids.new_zeros(len(ids), vocabulary + 1, dtype=torch.bool)
        seen.scatter_(1, torch.where(is_penalized, ids, vocabulary), True)
        place = self._place
        seen, ignored = place(seen[:, :vocabulary]), place(ignored)
        return partial(_penalize_repeats, seen, ignored, place(given.penalty))

    def _history(self, at_least: int = 1) -> Tensor:
        ids = self._request.input_ids.long()
        longest = max(self._request.criteria.max_length, ids.shape[1], at_least)
        if longest > _LONGEST_HISTORY:
            raise UnsupportedError("a processor would keep over a million tokens")
        room = capacity_for(longest) - ids.shape[1]
        history = self._place(torch.nn.functional.pad(ids, (0, room)))
        torch._dynamo.maybe_mark_dynamic(history, 1)
        return history

    def _bias_phrases(self, biases: dict[tuple[int, ...], float]) -> Processor:
        # transformers drops a bad word that is a stop token, which may leave none.
        biases = biases or {(0,): 0.0}
        if max(map(max, biases)) >= self._vocabulary:
            raise UnsupportedError("a biased token is not in the vocabulary")
        width = max(2, *map(len, biases))
        phrases = torch.tensor([[-1] * (width - len(x)) + list(x) for x in biases])
        amounts = torch.tensor(list(biases.values()), dtype=torch.float32)
        starts = (phrases >= 0).sum(-1) - int(_phrase_may_open_sequence())
        history, place = self._history(), self._place
        return partial(
            _bias_phrases, history, place(phrases), place(amounts), place(starts)
        )
