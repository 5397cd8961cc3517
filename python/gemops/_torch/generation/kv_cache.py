"""The static cache of keys and values that the step reads and writes."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import Cache, StaticLayer

_SHORTEST = 1024


def capacity_for(length: int) -> int:
    """Rounds a number of positions up, so that a cache serves many calls."""
    return max(_SHORTEST, 1 << (length - 1).bit_length())


class _Layer(StaticLayer):  # type: ignore[no-untyped-call]
    """Holds every position, also under a sliding window, which the mask then applies.

    All layers share one position, which only the sampler advances.
    """

    keys: torch.Tensor
    values: torch.Tensor

    def __init__(self, like: Any, capacity: int, position: torch.Tensor) -> None:
        super().__init__(capacity)
        self.keys, self.values = (
            each.new_zeros(*each.shape[:2], capacity, each.shape[3])
            for each in (like.keys, like.values)
        )
        for each in (self.keys, self.values):
            torch._dynamo.mark_static_address(each, guard=False)
            torch._dynamo.maybe_mark_dynamic(each, 2)
        self.position = position
        self.is_initialized = True

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self.keys.index_copy_(2, self.position, key_states.to(self.keys.dtype))
        self.values.index_copy_(2, self.position, value_states.to(self.values.dtype))
        return self.keys, self.values

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self.keys.shape[2], 0

    def get_seq_length(self) -> Any:
        return self.position


class KvCache(Cache):
    """Room for `capacity` positions, with the heads and dtypes of the cache `like`."""

    def __init__(self, like: Cache, capacity: int, position: torch.Tensor) -> None:
        super().__init__(layers=[_Layer(x, capacity, position) for x in like.layers])
        self.capacity = capacity
        # False at the prompts' padding. The causal mask hides what is yet to come.
        batch = tensors_of(like)[0].shape[0]
        self.mask = position.new_ones(batch, capacity, dtype=torch.bool)
        self.places = torch.arange(capacity, device=position.device)
        self.position = position
        torch._dynamo.maybe_mark_dynamic(self.mask, 1)
        torch._dynamo.maybe_mark_dynamic(self.places, 0)

    def tie_lengths(self) -> None:
        """Tells the tracer that its tensors, of any length, all have the same one."""
        torch._check(self.places.shape[0] == self.mask.shape[1])
        for each in tensors_of(self):
            torch._check(each.shape[2] == self.mask.shape[1])

    def causal_mask(self) -> torch.Tensor:
        """What the next token sees under full attention, as [batch, 1, 1, capacity]."""
        return (self.mask & (self.places <= self.position))[:, None, None]

    def fits(self, other: Cache) -> bool:
        """Whether the other cache differs from this one in its length alone."""
        return _layout(tensors_of(self)) == _layout(tensors_of(other))

    def load(self, source: Cache, length: int, mask: torch.Tensor | None) -> None:
        """Starts over from a cache that has seen `length` positions."""
        ours, theirs = tensors_of(self), tensors_of(source)
        # PyTorch's attention would spread a NaN that an earlier call left behind.
        torch._foreach_zero_(ours)
        for target, held in zip(ours, theirs, strict=True):
            # A layer with a sliding window holds only the latest positions.
            target[:, :, length - held.shape[2] : length] = held
        self.mask.fill_(True)
        if mask is not None:
            self.mask[:, :length] = mask

    def copy_to(self, target: Cache, length: int) -> None:
        """Appends the first `length` positions to one of transformers' caches."""
        tensors = [each[:, :, :length] for each in tensors_of(self)]
        for index in range(len(self.layers)):
            target.update(tensors[2 * index], tensors[2 * index + 1], index)


def tensors_of(cache: Any) -> list[torch.Tensor]:
    """The keys and the values of each layer in turn."""
    return [each for layer in cache.layers for each in (layer.keys, layer.values)]


def _layout(tensors: Sequence[torch.Tensor]) -> list[tuple[object, ...]]:
    return [(x.shape[:2], x.shape[3], x.dtype, x.device) for x in tensors]
