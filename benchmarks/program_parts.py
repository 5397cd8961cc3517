"""What the whole programs are built from."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
import transformers

Step = Callable[[], object]
# It is applied where a user would apply torch.compile.
Wrap = Callable[[Any], Any]
Program = Callable[[str, Wrap], Step]
Size = TypeVar("Size")


def by_device(device: str, gpu: Size, cpu: Size) -> Size:
    return gpu if device == "cuda" else cpu


def training(model: Any, loss: Callable[[], Any], *, autocast: bool) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> object:
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return value.detach()

    return step


def random_model(
    kind: Any, device: str, dtype: torch.dtype, name: str, **sizes: Any
) -> Any:
    with torch.device(device):
        model = kind.from_config(transformers.AutoConfig.for_model(name, **sizes))
    return model.to(by_device(device, dtype, torch.float32))


def random_ids(device: str, words: int, gpu: list[int], cpu: list[int]) -> torch.Tensor:
    return torch.randint(words, by_device(device, gpu, cpu), device=device)


class Footprint(NamedTuple):
    """A generous estimate of a program's GPU memory, in GB."""

    kept: float  # Weights, inputs and the optimizer's state.
    compiled_step: float
    eager_step: float
