"""Orders a graph as calls of single ops, and of functions that can be fused.

A step waits until some other op needs its result. It then runs with the steps that
it depends on, and with those that read the same memory and need not wait. Which of
them share a pass is for the library to decide, once it knows their layouts.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from networkx.utils import UnionFind  # type: ignore[import-untyped]
from torch.fx import Graph, Node

from gemops._torch.backend import aliases, capturable, effects, memory, nodes, steps
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.steps import Kind, Lowered, Step

# Waiting keeps operands alive, and running early makes results live sooner. These
# bound how many large tensors either may add, even where memory.Budget has room.
_MOST_HELD = 6
_MOST_EARLY = 6
_LARGE = 1 << 14
# The library cuts a chain of over 64 steps itself, but then holds its input, its
# result and the cuts all at once.
_LONGEST_CHAIN = 60
# A segment looks for neighbours among so many users of each value, and so many in
# all. That keeps scheduling linear where one value has thousands of users.
_MOST_USERS = 64
_MOST_VISITED = 1024
# On a GPU, independent maps share launches if they are in one segment. That matters
# for those with up to so many steps and elements.
_MOST_SMALL_STEPS = 8
_MOST_SMALL_ELEMENTS = 1 << 22

# Some waiting steps, and those of them that must be stored.
_Work = tuple[set[Node], set[Node]]


@dataclass
class Segment:
    members: dict[Node, Step]  # In the graph's order.
    results: list[Node]
    # For some results, the tensor that they are written over.
    destinations: dict[Node, Node]
    device: torch.device
    # The line above its passes in the explanation, if that shows them.
    heading: str = ""


@dataclass
class Schedule:
    calls: list[Node | Segment]
    # For the ops that are in no segment.
    reasons: dict[Node, str]


def schedule(graph: Graph, frees_inputs: bool, eager_peak: int) -> Schedule:
    """Keeps the tensors in use near `eager_peak` bytes, for the traced sizes."""
    scheduler = _Scheduler(graph, frees_inputs, eager_peak)
    scheduler.run()
    return Schedule(scheduler.calls, scheduler.reasons)


def _device(node: Node) -> torch.device:
    return nodes.results(node)[0].device


def _has_one_dim(node: Node) -> bool:
    """Whether at most one of its sizes is over 1."""
    fake = value(node)
    return nodes.is_tensor(node) and nodes.likely_count(node) <= max(
        map(nodes.likely, fake.shape), default=1
    )


def _end_chains(op: Node, depths: dict[Node, int]) -> None:
    """Forgets the depths of the steps that must have run before the op."""
    waiting = list(op.all_input_nodes)
    while waiting:
        if depths.pop(node := waiting.pop(), None) is not None:
            waiting += node.all_input_nodes


class _Scheduler:
    def __init__(self, graph: Graph, frees_inputs: bool, eager_peak: int) -> None:
        self.calls: list[Node | Segment] = []
        self.reasons: dict[Node, str] = {}
        self._nodes = list(graph.nodes)
        self._positions = {node: i for i, node in enumerate(self._nodes)}
        self._done: set[Node] = set()
        self._waiting_users: dict[Node, deque[Node]] = {}
        self._now = 0
        self._steps: dict[Node, Lowered] = {}
        for node in self._nodes:
            lowered = self._lower(node)
            if isinstance(lowered, str):
                self.reasons[node] = lowered
            else:
                self._steps[node] = lowered
        self._memory = memory.Budget(self._nodes, self._steps, frees_inputs, eager_peak)
        self._buffer = self._memory.aliases.buffer
        # The steps that are stored at their own position, whoever needs them.
        self._forced = set(effects.partly_read_checks(self._steps))
        # For each step, the position of the last op or cut that it waits for.
        self._waits: dict[Node, int] = {}
        self._find_waits()

    def _lower(self, node: Node) -> Lowered | str:
        if nodes.is_pick(node) and node.args[0] in self._steps:
            return Lowered(Kind.POINTWISE, Step("pick", *node.args))
        lowered = steps.lower(node)
        if isinstance(lowered, str) or lowered.kind is not Kind.CHEAP:
            return lowered
        # Each segment that computed it again would have to look at all its users.
        is_popular = len(node.users) > _MOST_USERS
        return Lowered(Kind.POINTWISE, lowered.step) if is_popular else lowered

    def _find_waits(self) -> None:
        last_write = -1
        depths: dict[Node, int] = {}
        cuts: set[Node] = set()
        for position, node in enumerate(self._nodes):
            if node not in self._steps:
                last_write = position if nodes.mutates(node) else last_write
                _end_chains(node, depths)
                continue
            operands = node.all_input_nodes
            waits = (
                self._waits[a]
                if a in self._waits and a not in cuts
                else self._positions[a]
                for a in operands
            )
            self._waits[node] = max([last_write, *waits])
            depth = max((depths.get(a, 0) for a in operands), default=0)
            depth += self._kind(node) is not Kind.VIEW
            if depth >= _LONGEST_CHAIN and self._kind(node) is Kind.POINTWISE:
                cuts.add(node)
            elif self._steps[node].step.op in steps.PRODUCTS or (
                self._kind(node) is not Kind.VIEW and self._is_read_by_an_op(node)
            ):
                depths[node] = 0
            else:
                depths[node] = depth
        self._forced |= cuts

    def run(self) -> None:
        first_update = len(self._nodes) - 1
        while first_update and nodes.is_input_update(self._nodes[first_update - 1]):
            first_update -= 1
        held: dict[Node, set[Node]] = {}
        urgent: list[Node] = []
        for position, node in enumerate(self._nodes):
            self._now = position
            if node.op != "placeholder" and node.prev.op == "placeholder":
                self._emit_small(self._parameter_casts())
            if node.op == "output":
                self._emit_small(self._small_results(node))
            if node in self._done:
                continue
            if node in self._forced:
                self._compute(node)
                continue
            if node in self._steps:
                held[node] = self._held_by(node, held)
                urgent += [node] * self._frees_memory(node, held[node])
                continue
            if position == first_update and node.op != "output":
                self._fuse_last_writes()
            if node in self._done:
                continue
            for written in nodes.written_operands(node):
                for reader in self._pending_readers_of([self._buffer(written)]):
                    self._compute(reader)
            self._make_room()
            allocates = nodes.results(node) and not aliases.is_view(node)
            self._call(node, urgent if allocates else [])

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
        self._memory.run([node], memory.made_by(node))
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
        early: list[Node] = []
        while waiting and len(early) < _MOST_EARLY and len(seen) < _MOST_VISITED:
            for user in self._first_waiting_users(waiting.pop()):
                if user in seen or not self._can_join(user, node):
                    continue
                seen.add(user)
                waiting.append(user)
                if len(early) >= _MOST_EARLY or not self._must_be_stored(user):
                    continue
                if user not in members and nodes.likely_count(user) >= large:
                    if not self._memory.has_room_early([*early, user], self._now):
                        continue
                    early.append(user)
                take(user)
        return members

    def _first_waiting_users(self, node: Node) -> list[Node]:
        """Up to _MOST_USERS of the steps that use the node and have yet to run."""
        if node not in self._waiting_users:
            self._waiting_users[node] = deque(node.users)
        users = self._waiting_users[node]
        first: list[Node] = []
        while users and len(first) < _MOST_USERS:
            if self._is_pending(user := users.popleft()):
                first.append(user)
        users.extendleft(reversed(first))
        return first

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
        return self._steps[node].step.op == "sum" or self._is_read_by_an_op(node)

    def _is_read_by_an_op(self, node: Node) -> bool:
        return any(
            reader not in self._steps and not nodes.is_input_update(reader)
            for reader in self._readers(node)
        )

    def _emit(self, members: set[Node], wanted: Iterable[Node]) -> None:
        ordered = sorted(members, key=self._positions.__getitem__)
        computing = [each for each in ordered if self._kind(each) is not Kind.VIEW]
        ops = [each for each in computing if not nodes.is_pick(each)]
        if len(ops) == 1 and self._kind(ops[0]) is Kind.STANDALONE:
            self.reasons[ops[0]] = "it has no neighbour to fuse with"
            for each in computing:
                self._call(each)
            return

        wanted = set(wanted)
        results = [n for n in computing if n in wanted or self._escapes(n, members)]
        if _device(ordered[0]).type == "cuda":
            # Sums of columns can join a kernel of rows only if they come after it.
            results.sort(key=_has_one_dim)
        spent = [
            each
            for each in computing
            if self._kind(each) is not Kind.CHEAP
            or not self._is_needed_again(each, members)
        ]
        destinations = {
            each: nodes.first_operand(each) for each in results if nodes.mutates(each)
        }
        if not destinations and not self._memory.has_room_for(results):
            destinations = self._memory.reusable_operands(ordered, spent, results)
            new = [each for each in results if each not in destinations]
            if cut := self._memory.cheaper_cut(computing, results, new):
                self._emit_for(cut)
                self._emit_for(results)
                return
            for each in destinations.values():
                self._compute(each)
        own = {
            each: self._steps[each].step for each in ordered if self._is_pending(each)
        }
        self.calls.append(Segment(own, results, destinations, _device(ordered[0])))
        self._done.update(results, spent)
        self._memory.run(spent, results)

    def _emit_for(self, wanted: list[Node]) -> None:
        """Computes these in one segment, which takes in no neighbours."""
        members: set[Node] = set()
        for node in wanted:
            self._gather(node, members)
        if members:
            self._emit(members, wanted)

    def _escapes(self, node: Node, members: set[Node]) -> bool:
        if node in self._forced:
            return True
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

    def _pending_readers_of(self, buffers: Iterable[Node]) -> list[Node]:
        """The earlier steps that later nodes need, and that have yet to read these.

        The latest comes first, so that computing it takes the others along.
        """
        waiting = [
            reader
            for buffer in buffers
            for reader in self._memory.unfinished_readers(buffer, self._now)
        ]
        seen: set[Node] = set()
        needed = []
        while waiting:
            node = waiting.pop()
            if node in seen or node in self._done or self._positions[node] >= self._now:
                continue
            seen.add(node)
            waiting += node.users
            if nodes.is_tensor(node) and any(
                self._positions[user] >= self._now and user not in self._done
                for user in node.users
            ):
                needed.append(node)
        return sorted(needed, key=self._positions.__getitem__, reverse=True)

    def _make_room(self) -> None:
        """If memory is short, computes waiting steps that free more than they take."""
        for node in self._pending_readers_of(self._memory.overdue_if_short(self._now)):
            members: set[Node] = set()
            self._gather(node, members)
            if self._memory.freed_by(members) > memory.bytes_of(self._stored_for(node)):
                self._compute(node)

    def _fuse_last_writes(self) -> None:
        """Has steps write straight into the inputs that the graph ends by updating."""
        *writes, output = self._nodes[self._now :]
        written = {self._buffer(nodes.first_operand(each)) for each in writes}
        # Then the order of the writes matters.
        if len(written) < len(writes) or any(
            self._buffer(each.all_input_nodes[-1]) in written for each in writes
        ):
            return
        # A step on a GPU reads a number on the CPU, whose write must not join it.
        for node in self._nodes[: self._now]:
            if self._is_pending(node) and any(
                self._buffer(each) in written and _device(each) != _device(node)
                for each in node.all_input_nodes
            ):
                return
        roots = [n for n in output.all_input_nodes if self._positions[n] < self._now]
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
        wanted = set(roots)
        small = []
        for members in self._components(roots, written):
            if self._is_small(members):
                small.append((members, members & wanted))
            else:
                self._emit(members, members & wanted)
        self._emit_small(small)

    def _is_small(self, members: set[Node]) -> bool:
        return len(members) <= _MOST_SMALL_STEPS and all(
            self._kind(each) is not Kind.STANDALONE
            and nodes.is_tensor(each)
            and value(each).is_cuda
            and nodes.likely_count(each) <= _MOST_SMALL_ELEMENTS
            for each in members
        )

    def _parameter_casts(self) -> list[_Work]:
        """Autocast's casts of parameters, if there is room to make them all at once."""
        casts = [
            node
            for node in self._steps
            if node.target is aten._to_copy.default
            and self._waits[node] < self._now
            and capturable.STATIONARY_TAG in nodes.first_operand(node).meta
            and nodes.first_operand(node).op == "placeholder"
            and self._is_small({node})
            and self._is_read_by_an_op(node)
        ]
        # Biases take almost no room.
        for chosen in (casts, [each for each in casts if value(each).ndim < 2]):
            if chosen and self._memory.has_room_early(chosen, self._now):
                return [({each}, {each}) for each in chosen]
        return []

    def _small_results(self, output: Node) -> list[_Work]:
        """The small maps that still wait, and that give results of the graph."""
        roots = map(self._stored_for, output.all_input_nodes)
        wanted = [n for n in roots if self._is_pending(n) and self._is_small({n})]
        components = self._components(wanted, set())
        return [(n, n.intersection(wanted)) for n in components if self._is_small(n)]

    def _emit_small(self, independent: list[_Work]) -> None:
        """Puts as many of these into each segment as memory has room for."""
        members: set[Node] = set()
        wanted: set[Node] = set()
        for own_members, own_wanted in independent:
            if members and (
                not self._memory.has_room_for(wanted | own_wanted)
                or _device(next(iter(members))) != _device(next(iter(own_members)))
            ):
                self._emit(members, wanted)
                members, wanted = set(), set()
            members |= own_members
            wanted |= own_wanted
        if members:
            self._emit(members, wanted)

    def _stored_for(self, node: Node) -> Node:
        while self._is_pending(node) and self._kind(node) is Kind.VIEW:
            node = node.all_input_nodes[0]
        return node

    def _components(self, roots: list[Node], written: set[Node]) -> list[set[Node]]:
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
                    if self._buffer(each) in written:
                        sets.union(node, self._buffer(each))
        groups: dict[object, set[Node]] = {}
        for node in sorted(members, key=self._positions.__getitem__):
            groups.setdefault(sets[node], set()).add(node)
        return list(groups.values())


def _can_write(into: Node, source: Node) -> bool:
    return _device(into) == _device(source) and value(into).dtype == value(source).dtype
