"""Tells the user what a graph's calls cost, and why some are not fused."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch.fx import GraphModule, Node

from gemops._torch import source_lines, traffic, wording
from gemops._torch.backend import aliases, nodes, own_ops, remedies, steps
from gemops._torch.backend.segments import Schedule, Segment

# Round figures for the bytes that memory moves in a second. They only rank the calls.
_CPU_SPEED = 20e9
_GPU_SPEED = 2e12
# So many groups with the same steps show their passes only once.
_FEWEST_FOLDED = 3
_MOST_LINES_NAMED = 3


class _Cost(NamedTuple):
    seconds: float
    size: int
    # Of the user's program.
    lines: tuple[str, ...]


def print_break(module: GraphModule) -> None:
    """Says where and why Dynamo ended this graph early, if it did."""
    reason = getattr(module, "compile_subgraph_reason", None)
    if reason is None or not reason.graph_break:
        return
    line, cause = source_lines.of_break(reason)
    so_far = wording.counted(len(source_lines.graph_breaks()), "graph break")
    _print(
        f"gemops: {so_far} so far. The next graph ends at {line}: {cause}",
        "  remedy: Nothing fuses across a break. Move that line out of the compiled"
        " function, or write it with tensor ops.",
    )


def print_graph(schedule: Schedule, role: str, why_not_replayed: str) -> None:
    """Prints the calls, the costliest first. `role` is such as "forward".

    It gives a heading to each fused group whose first call should print its passes.
    """
    fused = [each for each in schedule.calls if isinstance(each, Segment)]
    ranked: list[tuple[float, str, str]] = []
    for number, alike in enumerate(_with_the_same_steps(fused), 1):
        costs = list(map(_cost_of_group, alike))
        length = wording.counted(len(alike[0].members), "step")
        text = f"fused: {len(alike)} of group {number}, with {length} {_details(costs)}"
        computing = [s for node, s in alike[0].members.items() if not _is_view(node)]
        ranked.append((_seconds(costs), text, remedies.for_group(computing)))
        heading = f"group {number} of the {role} graph ({_lines(costs)})"
        if len(alike) >= _FEWEST_FOLDED:
            heading, alike = f"{heading}, the largest of {len(alike)}", alike[:1]
        for group in alike:
            group.heading = f"{heading}:"

    harmless = []
    for (op, reason, is_harmless), calls in _unfused(schedule).items():
        costs = list(map(_cost_of_op, calls))
        text = f"unfused: {len(calls)} of {op}, as {reason}"
        if is_harmless:
            harmless.append(f"{text} ({_lines(costs)}; harmless)")
        else:
            remedy = remedies.for_op(calls[0], reason)
            ranked.append((_seconds(costs), f"{text} {_details(costs)}", remedy))

    count = sum(len(each.members) for each in fused)
    _print(
        f"gemops: a graph has {count} steps in {len(fused)} fused functions ({role})",
        *(f"gemops: {n} of {kind}" for kind, n in _own_kernels(schedule).items()),
        *_costliest_first(ranked),
        *harmless,
        *[f"not replayed: the graph, as {why_not_replayed}"] * bool(why_not_replayed),
    )


def _print(*lines: str) -> None:
    print("\n".join(lines), file=sys.stderr, flush=True)


def _costliest_first(ranked: list[tuple[float, str, str]]) -> Iterator[str]:
    for _, text, remedy in sorted(ranked, key=lambda each: -each[0]):
        yield text
        if remedy:
            yield f"  remedy: {remedy}"


def _with_the_same_steps(fused: list[Segment]) -> list[list[Segment]]:
    """Sorts groups by their steps and dtypes. In each list, the costliest is first."""
    alike = defaultdict(list)
    for group in sorted(fused, key=lambda each: -_cost_of_group(each).seconds):
        dtypes = (t.dtype for node in group.results for t in nodes.results(node))
        alike[(*(node.target for node in group.members), *dtypes)].append(group)
    return sorted(alike.values(), key=lambda each: -_seconds(map(_cost_of_group, each)))


def _unfused(schedule: Schedule) -> dict[tuple[str, str, bool], list[Node]]:
    """The single ops by their name, their reason, and whether they are harmless."""
    found = defaultdict(list)
    for call in schedule.calls:
        if (
            isinstance(call, Node)
            and call in schedule.reasons
            and nodes.results(call)
            and not nodes.is_pick(call)
            and call.target not in own_ops.ATTENTIONS
        ):
            reason = schedule.reasons[call]
            harmless = remedies.why_harmless(call, reason)
            found[str(call.target), harmless or reason, bool(harmless)].append(call)
    return found


def _own_kernels(schedule: Schedule) -> Counter[str]:
    """What the rewrites have made of attention and of quantized weights."""
    kinds: Counter[str] = Counter()
    for call in schedule.calls:
        for node in [call] if isinstance(call, Node) else call.members:
            if node.target in own_ops.ALL:
                rotates = nodes.arguments(node).get("cos") is not None
                kinds[remedies.op_name(node) + ", with the rotation" * rotates] += 1
    return kinds


def _cost_of_op(node: Node) -> _Cost:
    size = sum(_bytes_used(each, node) for each in node.all_input_nodes)
    size += _bytes_used(node, node) if nodes.mutates(node) else _bytes(node)
    return _cost(size, nodes.results(node)[0].device, [node])


def _cost_of_group(group: Segment) -> _Cost:
    """The least that it moves: each operand and each result once."""
    computing = [each for each in group.members if not _is_view(each)]
    read = {
        operand: _bytes_used(operand, node)
        for node in computing
        for operand in node.all_input_nodes
        if not nodes.is_pick(node) and _base(operand, group) not in group.members
    }
    # Several views of one tensor read at most all of it.
    by_base: Counter[Node] = Counter()
    for operand, size in read.items():
        by_base[_base(operand, group)] += size
    size = sum(min(size, _bytes(base)) for base, size in by_base.items())
    size += sum(_bytes(each) for each in group.results if nodes.is_tensor(each))
    return _cost(size, group.device, computing)


def _is_view(node: Node) -> bool:
    return aliases.is_view(node) or steps.is_view_op(node.target)


def _base(node: Node, group: Segment) -> Node:
    while node in group.members and _is_view(node):
        node = nodes.first_operand(node)
    return node


def _bytes_used(operand: Node, call: Node) -> int:
    """An op that looks up or updates some elements uses no more than it is handed."""
    if not traffic.depends_on_data(remedies.op_name(call)):
        return _bytes(operand)
    if nodes.mutates(call):
        return min(_bytes(operand), sum(map(_bytes, call.all_input_nodes[1:])))
    is_table = operand is nodes.first_operand(call)
    return min(_bytes(operand), _bytes(call)) if is_table else _bytes(operand)


def _bytes(node: Node) -> int:
    """For the sizes that were traced. Broadcast elements count once."""
    return sum(
        int(tensor.itemsize)
        * math.prod(
            nodes.likely(size)
            for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
            if nodes.likely(stride) != 0
        )
        for tensor in filter(nodes.is_strided, nodes.results(node))
    )


def _cost(size: int, device: torch.device, calls: list[Node]) -> _Cost:
    speed = _CPU_SPEED if device.type == "cpu" else _GPU_SPEED
    return _Cost(size / speed, size, tuple(map(source_lines.of_node, calls)))


def _seconds(costs: Iterable[_Cost]) -> float:
    return sum(each.seconds for each in costs)


def _details(costs: list[_Cost]) -> str:
    size = wording.size(sum(each.size for each in costs))
    return f"({_lines(costs)}; {size}, about {wording.duration(_seconds(costs))})"


def _lines(costs: list[_Cost]) -> str:
    """Names the lines of the costliest calls first, and each file once."""
    ranked = sorted(costs, key=lambda each: -each.seconds)
    lines = list(dict.fromkeys(line for each in ranked for line in each.lines if line))
    by_file = defaultdict(list)
    for file, _, number in (each.rpartition(":") for each in lines[:_MOST_LINES_NAMED]):
        by_file[file].append(number)
    text = ", ".join(
        f"{file}:{','.join(sorted(each, key=int))}" for file, each in by_file.items()
    )
    if rest := lines[_MOST_LINES_NAMED:]:
        text += f" and {wording.counted(len(rest), 'more line')}"
    return text or "no source line"
