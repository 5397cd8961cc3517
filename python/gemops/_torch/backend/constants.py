"""Finds the tensors of a Dynamo graph that are the same in every call."""

import builtins
import functools
import operator
from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten, example

_PURE_OPERATORS = {
    builtins.getattr,
    *(
        getattr(operator, name)
        for name in (
            *("abs", "add", "floordiv", "mod", "mul", "neg", "pow", "sub", "truediv"),
            *("and_", "invert", "or_", "xor", "eq", "ge", "gt", "le", "lt", "ne"),
            *("getitem", "matmul"),
        )
    ),
}
# Methods that have no ATen op of their name.
_CASTS = ("bfloat16", "bool", "double", "float", "half", "int", "long")
# Their schemas do not say that they update their running statistics.
_SECRETLY_WRITING = ("batch_norm", "instance_norm", "native_batch_norm")
# These write to their first argument alone.
_WRITING_TO_FIRST = (operator.setitem, "copy_", "index_copy_", "masked_fill_")
_PYTORCH_MODULES = (torch, torch.nn.functional)


def value_of(node: Node) -> torch.Tensor | None:
    """The node's value, if that provably is the same in every call and at every use."""
    needed = sorted(nodes.ancestors(node))
    if not all(map(_is_computed_purely, needed)) or not _is_never_written(needed):
        return None
    values: dict[Node, Any] = {}
    try:
        with unset_fake_temporarily(), _OnlyRepeatableOps():  # type: ignore[no-untyped-call]
            for each in needed:
                args: Any = map_arg(each.args, values.__getitem__)
                kwargs: Any = map_arg(each.kwargs, values.__getitem__)
                if isinstance(each.target, str):
                    values[each] = getattr(args[0], each.target)(*args[1:], **kwargs)
                else:
                    values[each] = each.target(*args, **kwargs)
                # The graph may have turned autocast on or off before this node.
                if values[each].dtype != example(each).dtype:
                    return None
    except _NotConstantError:
        return None
    result: torch.Tensor = values[node]
    return result


class _NotConstantError(Exception):
    pass


class _OnlyRepeatableOps(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if op.namespace != "aten" or torch.Tag.nondeterministic_seeded in op.tags:
            raise _NotConstantError
        try:
            return op(*args, **(kwargs or {}))
        except (IndexError, RuntimeError) as error:  # The call will raise it.
            raise _NotConstantError from error


def _is_computed_purely(node: Node) -> bool:
    return nodes.is_strided(example(node)) and _is_pure(node)


@functools.cache
def _is_pure_name(name: str) -> bool:
    """Whether ATen has an op of that name, which writes only if given `out=`."""
    packet: Any = getattr(aten, name, None)
    if name in _SECRETLY_WRITING or not hasattr(packet, "overloads"):
        return name in _CASTS
    return all(
        argument.is_out or not argument.is_write
        for overload in packet.overloads()
        for argument in getattr(packet, overload)._schema.arguments
        if "Tensor" in str(argument.type) and "List" not in str(argument.type)
    ) and not name.startswith("_")


def _is_pure(node: Node) -> bool:
    """Whether the node is a call that is known to write to no argument."""
    if "out" in node.kwargs:
        return False
    if node.op == "call_method":
        # Some releases of Dynamo record `a == b` as `a.__eq__(b)`.
        name = str(node.target)
        return getattr(operator, name, None) in _PURE_OPERATORS or _is_pure_name(name)
    if node.op != "call_function":
        return False
    name = getattr(node.target, "__name__", "")
    is_pytorchs = any(getattr(m, name, None) is node.target for m in _PYTORCH_MODULES)
    return node.target in _PURE_OPERATORS or (is_pytorchs and _is_pure_name(name))


def _is_never_written(sources: list[Node]) -> bool:
    """Whether no node writes to any of `sources`, directly or through a view."""
    seen = set(sources)
    waiting = list(sources)
    while waiting:
        node = waiting.pop()
        storages = _storages(node)
        # A flag such as `inplace=True` shows in the tensor's version.
        if any(each.is_inference() or each._version for each in _tensors(node)):
            return False
        for user in node.users:
            only_reads = user.target in _WRITING_TO_FIRST and user.args[0] is not node
            if not (user.op == "output" or only_reads or _is_pure(user)):
                return False
            if user not in seen and storages & _storages(user):
                seen.add(user)
                waiting.append(user)
    return True


def _tensors(node: Node) -> list[torch.Tensor]:
    return list(filter(nodes.is_strided, tree_leaves(example(node))))


def _storages(node: Node) -> set[int]:
    return set(map(nodes.storage_of, _tensors(node)))
