"""Has Inductor compile a graph's flex attention, for which gemops has no kernel.

Uncompiled, that op stores the score of every query against every key.
"""

import functools
import logging
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from gemops._torch.backend import eager, nodes
from gemops._torch.backend.nodes import value

_log = logging.getLogger(__name__)

_NAMES = ("flex_attention", "flex_attention_backward")


def compile_with_inductor(module: GraphModule) -> None:
    """Replaces each flex attention of an ATen graph by a call of Inductor's kernel.

    One that Inductor cannot compile stays, with a warning.
    """
    for call in _calls_in(module):
        region, inputs = list(_with_picks(call)), _inputs_of(call)
        results = list(filter(nodes.is_tensor, region))
        try:
            kernel = _Kernel(module, region, inputs, results)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            _warn(f"Inductor cannot compile it: {cause}")
            continue
        with module.graph.inserting_before(call):
            new = module.graph.call_function(kernel, tuple(inputs))
            new.meta["val"] = tuple(map(value, results))
            for index, old in enumerate(results):
                pick = module.graph.call_function(operator.getitem, (new, index))
                old.replace_all_uses_with(pick, propagate_meta=True)
        bodies = [each for each in call.all_input_nodes if each not in inputs]
        for node in (*reversed(region), *bodies):
            if not node.users:
                module.graph.erase_node(node)
    for body in module.children():
        if isinstance(body, GraphModule):
            warn_if_present(body, "it is inside a higher-order op such as torch.cond")


def warn_if_present(module: GraphModule, reason: str) -> None:
    """Gives the reason why the module's flex attention, if any, runs uncompiled."""
    if any(map(_calls_in, eager.graphs_in(module))):
        _warn(reason)


@functools.cache
def _warn(reason: str) -> None:
    _log.warning("gemops: flex_attention stores its whole score matrix, as %s", reason)


def _calls_in(module: GraphModule) -> list[Node]:
    return [
        node
        for node in module.graph.nodes
        if isinstance(node.target, torch._ops.HigherOrderOperator)
        and node.target.__name__ in _NAMES
    ]


def _with_picks(node: Node) -> Iterator[Node]:
    """The node, and the items taken from its result, which may be a nested tuple."""
    yield node
    if isinstance(value(node), (tuple, list)):
        for user in node.users:
            yield from _with_picks(user)


def _inputs_of(call: Node) -> list[Node]:
    # Inductor cannot recover a symbol from a size that is an expression of it.
    symbols = [
        each
        for each in call.graph.find_nodes(op="placeholder")
        if isinstance(value(each), torch.SymInt)
    ]
    # The other operands are the graphs of `score_mod` and `mask_mod`.
    operands = [
        each
        for each in call.all_input_nodes
        if nodes.is_tensor(each) or nodes.is_number(each)
    ]
    return list(dict.fromkeys(symbols + operands))


class _Kernel:
    """Inductor's code for some nodes of a module, as the target of a node."""

    def __init__(
        self,
        module: GraphModule,
        region: list[Node],
        inputs: list[Node],
        results: list[Node],
    ) -> None:
        self.__name__ = region[0].name
        graph = Graph()
        twins = {each: graph.placeholder(f"input{i}") for i, each in enumerate(inputs)}
        bodies = [each for each in region[0].all_input_nodes if each not in twins]
        for node in bodies + region:
            twins[node] = graph.node_copy(node, twins.__getitem__)
        graph.output([twins[each] for each in results])
        with torch.no_grad():
            self._run = torch._inductor.standalone_compile(
                GraphModule(module, graph),
                list(map(value, inputs)),
                dynamic_shapes="from_tracing_context",
            )

    def __call__(self, *inputs: Any) -> Any:
        return self._run(*inputs)

    def __repr__(self) -> str:
        return f"Inductor's kernel for {self.__name__}"
