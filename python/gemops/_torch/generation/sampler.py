"""The end of the step: it chooses the token and advances the positions."""

import torch
from torch import Tensor
from transformers import EosTokenCriteria

from gemops._torch.generation.processors import (
    Operands,
    Processor,
    Progress,
    Translator,
)
from gemops._torch.generation.request import Request, UnsupportedError

# A sequence's status is 0 while it runs.
FINISHED = 1
NO_DISTRIBUTION = 2  # Its probabilities were NaN.


class Sampler:
    """The state of a batch of sequences. Its tensors keep their addresses."""

    def __init__(self, batch: int, vocabulary: int, device: torch.device) -> None:
        # One tensor, so that few kernels write it.
        self.state = torch.zeros(5, batch, dtype=torch.int64, device=device)
        # All that the host reads: the latest tokens, and then the statuses.
        self.report = self.state[:2]
        # The model's next inputs, and where in the cache their keys and values go.
        self.tokens = self.state[2, :, None]
        self.position_ids = self.state[3, :, None]
        self.position = self.state[4, :1]
        self.vocabulary = vocabulary
        self._operands = Operands(device)

    def start(self, request: Request) -> None:
        """Takes on a call's settings, and stands at the last token of its prompts.

        Raises:
            UnsupportedError: One of its logits processors is unknown.
        """
        ids, operands = request.input_ids, self._operands
        self.state.zero_()
        self.tokens.copy_(ids[:, -1:])
        self.position_ids.copy_(request.last_positions())
        self.position.fill_(ids.shape[1] - 1)

        operands.restart()
        stops = [
            token
            for each in request.criteria
            if type(each) is EosTokenCriteria
            for token in each.eos_token_id.flatten().tolist()
        ]
        self.stops = operands.place_set(stops, self.vocabulary)
        # As in transformers, finished sequences go on unless a token can stop them.
        self.pad: Tensor | None = None
        if any(hasattr(each, "eos_token_id") for each in request.criteria):
            if request.config._pad_token_tensor is None:
                raise UnsupportedError("the call has stop tokens but no pad token")
            self.pad = operands.place(request.config._pad_token_tensor.reshape(()))
        # The caller fills this with exponential variates before each choice.
        self.noise: Tensor | None = None
        if request.config.do_sample:
            sizes = len(ids), self.vocabulary
            self.noise = operands.place(ids.new_empty(sizes, dtype=torch.float32))
        translator = Translator(request, self.vocabulary, operands)
        self.processors: list[Processor] = [
            translator.translate(each) for each in request.processors
        ]
        self.returns_scores = request.asks_for("scores")

    def finish(self, which: Tensor) -> bool:
        """Ends the marked sequences, and returns whether all have ended."""
        return bool(self.report[1].masked_fill_(which, FINISHED).all())


def choose(sampler: Sampler, logits: Tensor) -> Tensor | None:
    """Chooses each sequence's next token. Returns the scores, if they are wanted."""
    _, statuses, inputs, _, positions = sampler.state.unbind()
    scores = logits.float()
    progress = Progress(inputs[:, None], positions[:1] + 1)
    for processor in sampler.processors:
        scores = processor(scores, progress)

    errors: Tensor | int = 0
    if sampler.noise is None:
        tokens = (scores if sampler.processors else logits).argmax(-1)
    else:
        # This is how torch.multinomial draws one sample, so a seed gives its tokens.
        best, tokens = (scores.softmax(-1) / sampler.noise).max(-1)
        errors = best.isnan() * NO_DISTRIBUTION
    if sampler.pad is not None:
        tokens = torch.where(statuses == FINISHED, sampler.pad, tokens)
    # The pad token need not be in the vocabulary.
    inputs = tokens.clamp(0, logits.shape[1] - 1)
    statuses = ((statuses == FINISHED) | sampler.stops[inputs]) * FINISHED + errors

    rows = tokens[None], statuses[None], inputs[None], sampler.state[3:] + 1
    sampler.state.copy_(torch.cat(rows))
    # A graph has no result for an input that it returns unchanged.
    return scores.clone() if sampler.returns_scores else None
