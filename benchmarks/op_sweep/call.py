"""A PyTorch call with its operands, and the bytes that it has to move."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

# The first two cost the least for each call, and the last has every op.
_NAMESPACES = (torch._C._VariableFunctions, torch._C._nn, torch.ops.aten)


def find_op(name: str) -> Any:
    return next(getattr(each, name) for each in _NAMESPACES if hasattr(each, name))


def tensors_of(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


@dataclass(frozen=True)
class Call:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # For operands that the op need not read whole: by position, the elements it must.
    partly_read: dict[int, int] = field(default_factory=dict)
    # The elements written, if the op updates only a part of its result.
    written: int | None = None
    # How many of the results have defined values, if not all.
    defined: int | None = None
    # Whether the host waits for the GPU, which a CUDA graph cannot capture.
    waits: bool = False
    # Whether PyTorch's GPU kernel has a fault that docs/pytorch.md lists.
    is_wrong_on_gpu: bool = False

    def __call__(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def __str__(self) -> str:
        keywords = (f"{key}={_describe(value)}" for key, value in self.kwargs.items())
        return f"{self.name}({', '.join([*map(_describe, self.args), *keywords])})"

    def reading(self, position: int, elements: int) -> "Call":
        return replace(self, partly_read=self.partly_read | {position: elements})

    def writing(self, elements: int) -> "Call":
        return replace(self, written=elements)

    def defining(self, results: int) -> "Call":
        return replace(self, defined=results)

    def waiting(self) -> "Call":
        return replace(self, waits=True)

    def judged_on_cpu(self) -> "Call":
        return replace(self, is_wrong_on_gpu=True)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Call":
        args, kwargs = tree_map_only(Tensor, change, (self.args, self.kwargs))
        return replace(self, args=args, kwargs=kwargs)

    def copy(self) -> "Call":
        """Returns the call on operands of the same layouts, in fresh memory."""
        return self.map(_copy_view)

    @property
    def operand_bytes(self) -> int:
        return replace(self, partly_read={}).bytes_read

    @property
    def bytes_read(self) -> int:
        return sum(
            min(_distinct(x), self.partly_read.get(position, x.numel())) * x.itemsize
            for position, operand in enumerate((*self.args, self.kwargs))
            for x in tensors_of(operand)
        )

    def bytes_written(self, results: list[Tensor]) -> int:
        if self.written is not None:
            return self.written * results[0].itemsize
        return sum(result.nbytes for result in results)


def call(op: str | Callable[..., Any], /, *args: Any, **kwargs: Any) -> Call:
    """Returns a call of a function, or of the PyTorch op that has that name."""
    if isinstance(op, str):
        return Call(op, find_op(op), args, kwargs)
    return Call(op.__name__, op, args, kwargs)


def _distinct(x: Tensor) -> int:
    return math.prod(n for n, step in zip(x.shape, x.stride(), strict=True) if step)


def _copy_view(x: Tensor) -> Tensor:
    stored = x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0)
    return stored.clone().as_strided(x.shape, x.stride(), x.storage_offset())


def _describe(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if not isinstance(value, Tensor):
        return repr(value)
    text = f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    if not value.is_contiguous():
        text += f" by {list(value.stride())}"
    return text + (f" at {value.storage_offset()}" if value.storage_offset() else "")
