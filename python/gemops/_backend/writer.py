"""Adding nodes to an ATen graph."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_arg

from gemops._backend import nodes
from gemops._backend.nodes import aten, value


class Writer:
    """Adds nodes before one that they will stand for."""

    def __init__(self, old: Node) -> None:
        self._old = old

    def __call__(self, op: OpOverload, *args: Any, **kwargs: Any) -> Node:
        fakes: Any = map_arg((args, kwargs), value)
        mode = detect_fake_mode(nodes.results(self._old)) or contextlib.nullcontext()
        with mode, enable_python_dispatcher():
            fake = op(*fakes[0], **fakes[1])
        return self.giving(fake, op, *args, **kwargs)

    def giving(
        self, fake: object, op: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Node:
        graph = self._old.graph
        with graph.inserting_before(self._old):
            node = graph.call_function(op, args, kwargs)
        node.meta = {**self._old.meta, "val": fake}
        node.meta.pop("tensor_meta", None)
        return node

    def cast(self, a: Node, dtype: torch.dtype) -> Node:
        return (
            a
            if value(a).dtype == dtype
            else self(aten._to_copy.default, a, dtype=dtype)
        )

    def size(self, a: Node, dim: int) -> Node | int:
        size = value(a).shape[dim]
        return (
            size
            if isinstance(size, int)
            else self(aten.sym_size.int, a, dim % value(a).ndim)
        )

    def number(self, number: float, like: Node) -> Node:
        fake = value(like)
        return self(
            aten.scalar_tensor.default, number, dtype=fake.dtype, device=fake.device
        )


def replace(old: Node, new: Node) -> Node:
    if new is not old:
        old.replace_all_uses_with(new)
    return new
