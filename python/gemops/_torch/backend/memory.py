"""How much memory a graph's tensors take while it runs, for its traced sizes."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence

import torch
from torch.fx import Node

from gemops._torch.backend import aliases, effects, nodes
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import value
from gemops._torch.backend.steps import Kind, Lowered

# A schedule may take this much more than eager's peak. The promise is a tenth, of
# which the rest is left for kernels' scratch memory.
_MARGIN = 1.06
_SLACK_BYTES = 1 << 16
# Positions in a block, of which Budget keeps the greatest need.
_BLOCK = 128
# Before each op, only the latest of the overdue buffers are candidates for freeing.
_MOST_CANDIDATES = 16


def bytes_of(node: Node) -> int:
    fake = value(node)
    if not nodes.is_strided(fake):
        return 0
    return math.prod(map(nodes.likely, fake.shape)) * int(fake.itemsize)


class _Ledger:
    """Counts the bytes of the buffers that have been made and are yet to be read."""

    def __init__(self, ordered: Sequence[Node], frees_inputs: bool) -> None:
        # Such inputs are an earlier graph's results, and no call checks for overlap.
        self.aliases = Aliases(ordered, inputs_may_alias=frees_inputs)
        self.live_bytes = 0
        self._live: dict[Node, int] = {}
        # For each buffer that the graph can free, the nodes that it waits for.
        self._unread: dict[Node, set[Node]] = {}
        for node in ordered:
            is_ours = node.op == "call_function" or (
                frees_inputs and node.op == "placeholder"
            )
            if is_ours and self.aliases.buffer(node) is node and bytes_of(node):
                self._unread[node] = set(self.aliases.readers(node))
        self.run([], [each for each in ordered if each.op == "placeholder"])

    def run(self, finished: Iterable[Node], made: Iterable[Node]) -> int:
        """Records one call, and returns the bytes in use during it."""
        made = [
            each for each in made if each in self._unread and each not in self._live
        ]
        self._live.update((each, bytes_of(each)) for each in made)
        self.live_bytes += sum(map(bytes_of, made))
        during = self.live_bytes
        touched = set(made)
        for node in finished:
            for buffer in map(self.aliases.buffer, node.all_input_nodes):
                self._unread.get(buffer, set()).discard(node)
                touched.add(buffer)
        for buffer in touched:
            if not self._unread.get(buffer):
                self._free(buffer)
        return during

    def _free(self, buffer: Node) -> None:
        self.live_bytes -= self._live.pop(buffer, 0)


def made_by(node: Node) -> list[Node]:
    """The nodes whose memory is allocated when this one runs."""
    if nodes.is_pick(node) or aliases.is_view(node):
        return []
    return [node, *filter(nodes.is_pick, node.users)]


def in_order(ordered: Sequence[Node], frees_inputs: bool) -> list[int]:
    """The bytes in use while each node runs, if they run one by one as in eager."""
    ledger = _Ledger(ordered, frees_inputs)
    profile = []
    for node in ordered:
        before = ledger.live_bytes
        during = ledger.run([node], made_by(node))
        tags = getattr(node.target, "tags", ())
        allocates = not (nodes.was_in_place(node) and torch.Tag.pointwise in tags)
        profile.append(during if allocates else before)
    return profile


class Budget(_Ledger):
    """Tells a scheduler what keeps its peak near eager's."""

    def __init__(
        self,
        ordered: Sequence[Node],
        lowered: Mapping[Node, Lowered],
        frees_inputs: bool,
        eager_peak: int,
    ) -> None:
        self._ordered = ordered
        self._lowered = lowered
        self._positions = {node: i for i, node in enumerate(ordered)}
        self._finished: set[Node] = set()
        self._readers: dict[Node, deque[Node]] = {}
        # The buffers that have been made, as a heap by the position of their last
        # read. They move from there to the overdue ones.
        self._by_last_read: list[tuple[int, int]] = []
        self._overdue: dict[Node, int] = {}
        self._overdue_bytes = 0
        self._early: list[Node] = []
        super().__init__(ordered, frees_inputs)
        profile = in_order(ordered, frees_inputs)
        # What the ops that are not steps need, if no step is early or late.
        self._needed = [
            0 if node in lowered else used
            for node, used in zip(ordered, profile, strict=True)
        ]
        self._block_needs = [
            max(self._needed[i : i + _BLOCK]) for i in range(0, len(ordered), _BLOCK)
        ]
        peak = max(min(eager_peak, max(profile)), *self._needed)
        self._limit = int(peak * _MARGIN) + _SLACK_BYTES

    def run(self, finished: Iterable[Node], made: Iterable[Node]) -> int:
        finished = list(finished)
        made = [each for each in made if each in self._unread]
        self._finished.update(finished)
        for buffer in made:
            if buffer in self._live:
                continue
            readers = map(self._positions.__getitem__, self.aliases.readers(buffer))
            entry = (max(readers, default=0), self._positions[buffer])
            heapq.heappush(self._by_last_read, entry)
            self._early.append(buffer)
        return super().run(finished, made)

    def _free(self, buffer: Node) -> None:
        super()._free(buffer)
        self._overdue_bytes -= self._overdue.pop(buffer, 0)

    def unfinished_readers(self, buffer: Node, now: int) -> list[Node]:
        """The nodes before that position that have yet to read a buffer."""
        if buffer not in self._readers:
            readers = self.aliases.readers(buffer)
            self._readers[buffer] = deque(sorted(readers))
        waiting = self._readers[buffer]
        found = []
        while waiting and self._positions[waiting[0]] < now:
            if (reader := waiting.popleft()) not in self._finished:
                found.append(reader)
        waiting.extendleft(reversed(found))
        return found

    def _excess(self, now: int) -> int:
        """The bytes that we hold and eager does not. `now` must never go back."""
        while self._by_last_read and self._by_last_read[0][0] < now:
            buffer = self._ordered[heapq.heappop(self._by_last_read)[1]]
            if buffer in self._live and buffer not in self._overdue:
                self._overdue[buffer] = self._live[buffer]
                self._overdue_bytes += self._live[buffer]
        # Eager has freed the overdue buffers by now, and has yet to make these.
        self._early = [
            each
            for each in self._early
            if each in self._live and self._positions[each] > now
        ]
        return self._overdue_bytes + sum(self._live[each] for each in self._early)

    def _most_needed(self, begin: int, end: int) -> int:
        """The greatest need of the ops at the positions from `begin` up to `end`."""
        first, last = -(-begin // _BLOCK), end // _BLOCK
        if first >= last:
            return max(self._needed[begin:end], default=0)
        edges = self._needed[begin : first * _BLOCK] + self._needed[last * _BLOCK : end]
        return max(edges + self._block_needs[first:last])

    def overdue_if_short(self, now: int) -> list[Node]:
        """The buffers to free before the op at that position, if it would not fit."""
        fits = self._needed[now] + self._excess(now) <= self._limit
        latest = itertools.islice(reversed(self._overdue), _MOST_CANDIDATES)
        return [] if fits else list(latest)

    def has_room_for(self, made: Iterable[Node]) -> bool:
        return self.live_bytes + sum(map(bytes_of, made)) <= self._limit

    def has_room_early(self, made: Sequence[Node], now: int) -> bool:
        """Whether these fit beside each op from `now` up to the last of them."""
        needed = self._most_needed(now, self._positions[made[-1]])
        ahead = sum(bytes_of(each) for each in made if self._positions[each] > now)
        return not needed or needed + self._excess(now) + ahead <= self._limit

    def _dying_with(self, members: Collection[Node]) -> list[Node]:
        operands = (each for node in members for each in node.all_input_nodes)
        return [
            buffer
            for buffer in dict.fromkeys(map(self.aliases.buffer, operands))
            if buffer in self._live and all(r in members for r in self._unread[buffer])
        ]

    def freed_by(self, members: Collection[Node]) -> int:
        return sum(self._live[each] for each in self._dying_with(members))

    def reusable_operands(
        self, members: Sequence[Node], spent: Sequence[Node], results: Sequence[Node]
    ) -> dict[Node, Node]:
        """For some results of a segment, an operand that they can be written over."""
        # After an error its ops run again, and need their operands.
        if any(map(effects.may_raise, members)):
            return {}
        chosen: dict[Node, Node] = {}
        is_result = set(results)
        order = {node: i for i, node in enumerate(members)}
        for buffer in self._dying_with(dict.fromkeys(spent)):
            read = {
                each
                for reader in self._unread[buffer]
                for each in reader.all_input_nodes
                if self.aliases.buffer(each) is buffer
            }
            if len(read) > 1 or not aliases.is_fresh(buffer):
                continue
            operand = read.pop()
            if bytes_of(operand) != bytes_of(buffer) or not nodes.is_dense(
                value(operand)
            ):
                continue
            for result in self._made_elementwise_from(operand, order):
                if result in is_result and result not in chosen:
                    chosen[result] = operand
                    break
        return chosen

    def _made_elementwise_from(
        self, operand: Node, members: Mapping[Node, int]
    ) -> list[Node]:
        """The members made from it that have its layout; none if any moves elements.

        `members` gives each one's place in the order of the result.
        """
        reached: set[Node] = set()
        waiting = list(operand.users)
        while waiting:
            node = waiting.pop()
            if node not in members or node in reached:
                continue
            if not self._leaves_elements_in_place(node):
                return []
            reached.add(node)
            waiting += node.users
        alike = (n for n in reached if nodes.same_layout(value(n), value(operand)))
        return sorted(alike, key=members.__getitem__)

    def _leaves_elements_in_place(self, node: Node) -> bool:
        kind, step = self._lowered[node]
        if node.target in nodes.RESHAPES:
            return nodes.is_row_major(value(nodes.first_operand(node)))
        return kind in (Kind.POINTWISE, Kind.CHEAP) and step.op not in (
            "cat",
            "unslice",
        )

    def cheaper_cut(
        self, members: Sequence[Node], results: Sequence[Node], new: Sequence[Node]
    ) -> list[Node]:
        """The values to store first, if a segment takes too much and two take less.

        `members` are its steps in order, without views. It allocates `new`.
        """
        if self.has_room_for(new):
            return []
        order = {node: i for i, node in enumerate(members)}

        def last_read(node: Node) -> int:
            return max((order.get(r, 0) for r in self.aliases.readers(node)), default=0)

        ends = {n: last_read(n) for n in members} | dict.fromkeys(results, len(members))
        # By position: how the bytes change that a cut after it stores, and frees.
        stored, freed = [0] * (len(members) + 1), [0] * len(members)
        for node, i in order.items():
            stored[i] += bytes_of(node)
            stored[max(ends[node], i)] -= bytes_of(node)
        for buffer in self._dying_with(order):
            freed[last_read(buffer)] += self._live[buffer]
        left = sum(map(bytes_of, results))
        least, best = sum(map(bytes_of, new)), -1
        crossing = gone = 0
        for i, node in enumerate(members[:-1]):
            crossing, gone = crossing + stored[i], gone + freed[i]
            left -= bytes_of(node) if ends[node] == len(members) else 0
            cost = crossing + max(left - gone, 0)
            if (
                cost < least
                and nodes.is_tensor(node)
                and not nodes.is_pick(members[i + 1])
            ):
                least, best = cost, i
        if best < 0 and len(new) > 2 and sum(freed) > least / 2:
            # No single cut gains, but each half can be cut again and free its operands.
            whole = sorted(
                itertools.filterfalse(nodes.is_pick, new), key=order.__getitem__
            )
            return whole[: len(whole) // 2]
        return [n for n in members[: best + 1] if ends[n] > best and nodes.is_tensor(n)]
