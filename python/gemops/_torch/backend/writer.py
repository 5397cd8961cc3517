"""Adding nodes to an ATen graph."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Node
from torch.fx.node import map_arg

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, value


class Writer:
    """Adds nodes before the node that they will replace."""

    def __init__(self, old: Node) -> None:
        self._old = old

    def __call__(self, op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Node:
        fakes: Any = map_arg((args, kwargs), value)
        return self.giving(infer(self._old, op, *fakes), op, *args, **kwargs)

    def giving(
        self, fake: object, op: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Node:
        graph = self._old.graph
        with graph.inserting_before(self._old):
            node = graph.call_function(op, args, kwargs)
        node.meta = {**self._old.meta, "val": fake}
        node.meta.pop("tensor_meta", None)
        node.meta.pop("unbacked_bindings", None)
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

    def replace_picks(self, results: Sequence[Node]) -> None:
        """Puts these in place of the old node's several results, in their dtypes."""
        for pick in list(filter(nodes.is_pick, self._old.users)):
            assert isinstance(pick.args[1], int)
            if nodes.is_tensor(pick):
                replace(pick, self.cast(results[pick.args[1]], value(pick).dtype))


def infer(near: Node, op: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Runs `op` on fake tensors, in the fake mode of the graph that `near` is in."""
    mode = detect_fake_mode(nodes.results(near)) or contextlib.nullcontext()
    with mode, enable_python_dispatcher():
        return op(*args, **kwargs)


def replace(old: Node, new: Node) -> Node:
    if new is not old:
        old.replace_all_uses_with(new)
    return new
