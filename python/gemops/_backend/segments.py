"""Orders a graph as calls of single ops, and of functions that can be fused.

A step waits until some other op needs its result. It then runs with the steps that
it depends on, and with those that read the same memory and need not wait. Which of
them share a pass is for the library to decide, once it knows their layouts.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from networkx.utils import UnionFind  # type: ignore[import-untyped]
from torch.fx import Graph, Node
from torch.multiprocessing.reductions import StorageWeakRef

from gemops._backend import nodes, steps
from gemops._backend.nodes import aten, value
from gemops._backend.steps import Kind, Lowered, Step

# Waiting keeps operands alive, and running early makes results live sooner. These
# bound how many large tensors either may add to what eager would hold.
_MOST_HELD = 6
_MOST_EARLY = 6
_LARGE = 1 << 14


@dataclass
class Segment:
    members: dict[Node, Step]  # In the graph's order.
    results: list[Node]
    device: torch.device


@dataclass
class Schedule:
    calls: list[Node | Segment]
    # For the ops that are in no segment.
    reasons: dict[Node, str]


def schedule(graph: Graph) -> Schedule:
    scheduler = _Scheduler(graph)
    scheduler.run()
    return Schedule(scheduler.calls, scheduler.reasons)


def _device(node: Node) -> torch.device:
    return nodes.results(node)[0].device


def _memory(node: Node) -> object:
    """The same for all nodes that show one storage."""
    if not nodes.is_tensor(node) or value(node).layout != torch.strided:
        return node
    return StorageWeakRef(value(node).untyped_storage()).cdata  # type: ignore[no-untyped-call]


class _Scheduler:
    def __init__(self, graph: Graph) -> None:
        self.calls: list[Node | Segment] = []
        self.reasons: dict[Node, str] = {}
        self._nodes = list(graph.nodes)
        self._positions = {node: i for i, node in enumerate(self._nodes)}
        self._steps: dict[Node, Lowered] = {}
        # For each step, the position of the last other op that it waits for.
        self._waits: dict[Node, int] = {}
        self._done: set[Node] = set()
        self._now = 0
        last_write = -1
        for position, node in enumerate(self._nodes):
            lowered = self._lower(node)
            if isinstance(lowered, str):
                self.reasons[node] = lowered
                last_write = position if nodes.mutates(node) else last_write
                continue
            self._steps[node] = lowered
            waits = (
                self._waits.get(a, self._positions[a]) for a in node.all_input_nodes
            )
            self._waits[node] = max([last_write, *waits])

    def _lower(self, node: Node) -> Lowered | str:
        if nodes.is_pick(node) and node.args[0] in self._steps:
            return Lowered(Kind.POINTWISE, Step("pick", *node.args))
        return steps.lower(node)

    def run(self) -> None:
        has_written = False
        held: dict[Node, set[Node]] = {}
        urgent: list[Node] = []
        for position, node in enumerate(self._nodes):
            self._now = position
            if node in self._done:
                continue
            if node in self._steps:
                held[node] = self._held_by(node, held)
                urgent += [node] * self._frees_memory(node, held[node])
                continue
            if nodes.mutates(node):
                if not has_written:
                    self._fuse_last_writes()
                has_written = True
                self._settle_earlier_steps()
            if node not in self._done:
                self._call(node, urgent if nodes.results(node) else [])

    def _held_by(self, node: Node, held: dict[Node, set[Node]]) -> set[Node]:
        """The large intermediate results that wait with a step."""
        operands = node.all_input_nodes
        return {
            each
            for each in operands
            if not self._is_pending(each)
            and each.op == "call_function"
            and nodes.is_tensor(each)
            and nodes.likely_count(each) >= _LARGE
        }.union(*(held[each] for each in operands if self._is_pending(each)))

    def _frees_memory(self, node: Node, held: set[Node]) -> bool:
        if self._kind(node) is Kind.VIEW or not nodes.is_tensor(node):
            return False
        own = nodes.likely_count(node)
        return len(held) > _MOST_HELD or any(
            nodes.likely_count(n) > 4 * own for n in held
        )

    def _call(self, node: Node, urgent: list[Node] | None = None) -> None:
        for operand in node.all_input_nodes:
            self._compute(operand)
        while urgent:
            self._compute(urgent.pop())
        self._done.add(node)
        if node.op == "call_function":
            self.calls.append(node)

    def _compute(self, node: Node) -> None:
        views = []
        while self._is_pending(node) and self._kind(node) is Kind.VIEW:
            views.append(node)
            node = node.all_input_nodes[0]
        if node not in self._done:
            self._emit(self._with_neighbours(node), [node])
        for view in reversed(views):
            self._call(view)

    def _kind(self, node: Node) -> Kind | None:
        return self._steps[node].kind if node in self._steps else None

    def _is_pending(self, node: Node) -> bool:
        return node in self._steps and node not in self._done

    def _gather(self, node: Node, members: set[Node]) -> list[Node]:
        """Adds the node and the pending steps under it, and returns the new ones."""
        added, waiting = [], [node]
        while waiting:
            each = waiting.pop()
            if each in members or not self._is_pending(each):
                continue
            if _device(each) != _device(node):
                self._compute(each)
                continue
            members.add(each)
            added.append(each)
            waiting += each.all_input_nodes
            waiting += filter(nodes.is_pick, each.users)
        return added

    def _readers(self, node: Node) -> Iterator[Node]:
        """Those yet to run that use the node, or a view of it."""
        waiting = list(node.users)
        while waiting:
            user = waiting.pop()
            if self._kind(user) is Kind.VIEW and user not in self._done:
                waiting += user.users
            elif user not in self._done:
                yield user

    def _with_neighbours(self, node: Node) -> set[Node]:
        members: set[Node] = set()
        seen: set[Node] = set()
        large = nodes.likely_count(node) / 2
        waiting: list[Node] = []

        def take(wanted: Node) -> None:
            for each in self._gather(wanted, members):
                if self._kind(each) is not Kind.CHEAP or each.all_input_nodes:
                    waiting.append(each)
                waiting.extend(
                    operand
                    for operand in each.all_input_nodes
                    if nodes.is_tensor(operand) and nodes.likely_count(operand) >= large
                )

        take(node)
        early = 0
        while waiting:
            for user in waiting.pop().users:
                if user in seen or not self._can_join(user, node):
                    continue
                seen.add(user)
                waiting.append(user)
                if early < _MOST_EARLY and self._must_be_stored(user):
                    early += user not in members and nodes.likely_count(user) >= large
                    take(user)
        return members

    def _can_join(self, user: Node, node: Node) -> bool:
        return (
            self._is_pending(user)
            and self._waits[user] < self._now
            and _device(user) == _device(node)
        )

    def _must_be_stored(self, node: Node) -> bool:
        """Whether it gains nothing by waiting for the steps after it."""
        if self._kind(node) is Kind.VIEW:
            return False
        return self._steps[node].step.op == "sum" or any(
            reader not in self._steps and not nodes.mutates(reader)
            for reader in self._readers(node)
        )

    def _emit(self, members: set[Node], wanted: Iterable[Node]) -> None:
        ordered = sorted(members, key=self._positions.__getitem__)
        computing = [each for each in ordered if self._kind(each) is not Kind.VIEW]
        ops = [each for each in computing if not nodes.is_pick(each)]
        if len(ops) == 1 and self._kind(ops[0]) is Kind.FOLD:
            self.reasons[ops[0]] = "it has no neighbour to fuse with"
            for each in computing:
                self._call(each)
            return

        wanted = set(wanted)
        results = [n for n in computing if n in wanted or self._escapes(n, members)]
        own = {each: self._steps[each].step for each in ordered}
        self.calls.append(Segment(own, results, _device(ordered[0])))
        spent = [
            each
            for each in computing
            if self._kind(each) is not Kind.CHEAP
            or not self._is_needed_again(each, members)
        ]
        self._done.update(results, spent)

    def _escapes(self, node: Node, members: set[Node]) -> bool:
        outside = (reader for reader in self._readers(node) if reader not in members)
        if self._kind(node) is Kind.CHEAP:
            return any(reader not in self._steps for reader in outside)
        # What is cheap may be computed again later, from this.
        return any(outside) or any(
            self._kind(reader) is Kind.CHEAP and self._is_needed_again(reader, members)
            for reader in self._readers(node)
        )

    def _is_needed_again(self, cheap: Node, members: set[Node]) -> bool:
        return not self._escapes(cheap, members) and any(
            reader not in members
            or (
                self._kind(reader) is Kind.CHEAP
                and self._is_needed_again(reader, members)
            )
            for reader in self._readers(cheap)
        )

    def _settle_earlier_steps(self) -> None:
        """Computes what would otherwise be read after a write."""
        for node in reversed(self._nodes[: self._now]):
            if (
                self._is_pending(node)
                and nodes.is_tensor(node)
                and any(
                    self._positions[user] >= self._now and user not in self._done
                    for user in node.users
                )
            ):
                self._compute(node)

    def _fuse_last_writes(self) -> None:
        """Has steps write straight into inputs, if the graph ends by updating some."""
        *writes, output = self._nodes[self._now :]
        if any(each.target is not aten.copy_.default for each in writes):
            return
        written = {_memory(each.all_input_nodes[0]) for each in writes}
        if any(_memory(each.all_input_nodes[-1]) in written for each in writes):
            return
        # A step on a GPU reads a number on the CPU, whose write must not join it.
        for node in self._nodes[: self._now]:
            if self._is_pending(node) and any(
                _memory(each) in written and _device(each) != _device(node)
                for each in node.all_input_nodes
            ):
                return
        roots = [each for each in output.all_input_nodes if each not in writes]
        for write in writes:
            into, source = write.all_input_nodes[0], write.all_input_nodes[-1]
            if self._is_pending(source) and _can_write(into, source):
                step = Step("copy_like", into, source)
                if nodes.same_sizes(value(into).shape, value(source).shape):
                    step = Step("cast", source, value(into).dtype)
                self._steps[write] = Lowered(Kind.POINTWISE, step)
                self._waits[write] = self._now
                roots.append(write)
            else:
                roots.append(source)
        roots = [self._stored_for(each) for each in roots]
        for members in self._components(roots, written):
            self._emit(members, [each for each in roots if each in members])

    def _stored_for(self, node: Node) -> Node:
        while self._is_pending(node) and self._kind(node) is Kind.VIEW:
            node = node.all_input_nodes[0]
        return node

    def _components(self, roots: list[Node], written: set[object]) -> list[set[Node]]:
        """The pending steps, parted where they share no step and no written input."""
        # This computes whatever one device takes from another.
        pending: set[Node] = set()
        for root in roots:
            self._gather(root, pending)
        # Nor need one number tie a whole list's updates together.
        for node in sorted(pending, key=self._positions.__getitem__):
            is_number = nodes.is_tensor(node) and value(node).ndim == 0
            if is_number and len(node.users) > _MOST_EARLY:
                self._compute(node)

        sets = UnionFind()
        members: set[Node] = set()
        for root in roots:
            for node in self._gather(root, members):
                for each in node.all_input_nodes:
                    if self._is_pending(each):
                        sets.union(node, each)
                    if _memory(each) in written:
                        sets.union(node, _memory(each))
        groups: dict[object, set[Node]] = {}
        for node in sorted(members, key=self._positions.__getitem__):
            groups.setdefault(sets[node], set()).add(node)
        return list(groups.values())


def _can_write(into: Node, source: Node) -> bool:
    return (
        into.op == "placeholder"
        and _device(into) == _device(source)
        and value(into).dtype == value(source).dtype
    )
