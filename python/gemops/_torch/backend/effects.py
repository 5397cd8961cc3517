"""Keeps the ops that matter even if nothing uses their results.

An unused random draw still advances its generator, and an unused lookup or integer
division still raises for a bad index or a zero. Tracing drops both as dead code.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch._inductor import config as inductor_config
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.fx.node import _side_effectful_functions
from torch.utils.checkpoint import CheckpointPolicy

from gemops._torch.backend import nodes
from gemops._torch.backend.nodes import aten
from gemops._torch.backend.steps import Lowered

_DIVISIONS = (aten.div, aten.floor_divide, aten.fmod, aten.remainder)
_CHECKING_INDICES = (
    *(aten.embedding, aten.gather, aten.index, aten.index_select, aten.take),
    *nodes.INDEXED_UPDATES,
    *(aten.nll_loss_forward, aten.nll_loss2d_forward, aten._embedding_bag),
)
# These steps may leave some elements of their first argument unread, or all.
_SKIPPING_FIRST = (
    *("embedding", "gather", "index", "index_select"),
    *("copy_like", "fill_like", "constant_pad_nd"),
)


def draws(node: Node) -> bool:
    """Whether the node takes numbers from a random generator."""
    return (
        isinstance(node.target, OpOverload)
        and torch.Tag.nondeterministic_seeded in node.target.tags
        and nodes.arguments(node).get("dropout_p") != 0
    )


def may_raise(node: Node) -> bool:
    """Whether the node raises an error for some values of its operands."""
    packet = getattr(node.target, "overloadpacket", None)
    if packet not in _DIVISIONS:
        return packet in _CHECKING_INDICES
    result = nodes.value(node)
    divisor = node.args[1]
    # PyTorch's GPU kernels do not check for a zero.
    return bool(
        result.is_cpu
        and not (result.is_floating_point() or result.is_complex())
        and (isinstance(divisor, Node) or divisor == 0)
    )


def partly_read_checks(lowered: Mapping[Node, Lowered]) -> Iterator[Node]:
    """The steps that may raise an error, which fusion could hide by skipping elements.

    `lowered` has all steps of a graph, in its order.
    """
    read_whole: set[Node] = set()
    for node in filter(nodes.results, reversed(list(lowered))):
        if any(
            user not in lowered
            or (user in read_whole and _reads_all_of(node, user, lowered[user]))
            for user in node.users
            if nodes.reads_elements(user) and not _is_empty(user)
        ):
            read_whole.add(node)
        elif may_raise(node):
            read_whole.add(node)
            yield node


def _reads_all_of(operand: Node, user: Node, lowered: Lowered) -> bool:
    """Whether computing all of a step takes every element of one of its operands."""
    step = lowered.step
    if step.op in ("select", "slice"):
        return nodes.same_sizes(
            [nodes.value(user).numel()], [nodes.value(operand).numel()]
        )
    return step.op not in _SKIPPING_FIRST or operand is not step.arguments[0]


def _is_empty(node: Node) -> bool:
    return nodes.is_tensor(node) and nodes.likely_count(node) == 0


@functools.cache
def _candidates() -> frozenset[Any]:
    """The overloads for which `may_raise` can hold."""
    packets: Any = (*_DIVISIONS, *_CHECKING_INDICES)
    checking = (getattr(each, name) for each in packets for name in each.overloads())
    return frozenset(checking) - _side_effectful_functions


@contextlib.contextmanager
def kept_by_tracing(keeps: bool = True) -> Iterator[None]:
    """Sets whether PyTorch's dead code elimination keeps random ops and checks."""
    before = _candidates() & _side_effectful_functions
    _side_effectful_functions.difference_update(before)
    _side_effectful_functions.update(_candidates() if keeps else ())
    try:
        # This setting of Inductor's keeps random ops, under any back end.
        with inductor_config.patch(fallback_random=keeps):
            yield
    finally:
        _side_effectful_functions.difference_update(_candidates())
        _side_effectful_functions.update(before)


@torch.fx.has_side_effect
def _anchor(_: object) -> None:
    """Uses a value, so that it is not dead code."""


def anchor(node: Node) -> None:
    """Has the forward pass compute the node, whether or not its results need it."""
    with node.graph.inserting_after(node):
        user = node.graph.call_function(_anchor, (node,))
    user.meta.update(val=(), partitioner_tag="must_be_in_forward")


def is_anchor(node: Node) -> bool:
    return node.target is _anchor


def anchor_unneeded(graph: Graph, results: Any) -> None:
    """Anchors the forward pass's random ops and checks that `results` do not need."""
    needed = nodes.ancestors(results)
    for node in list(graph.nodes):
        if node in needed or nodes.is_backward(node):
            continue
        if draws(node) or may_raise(node):
            anchor(node)


def drop_anchors(graph: Graph) -> None:
    """Removes the anchors. Call it after the last elimination of dead code."""
    for user in graph.find_nodes(op="call_function", target=_anchor):
        graph.erase_node(user)


def save_for_backward(node: Node) -> None:
    """Has the backward pass get a node of a joint graph, or a later value, as saved."""
    node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    # The partitioner heeds that mark only on nodes that the forward pass must compute.
    anchor(node)
