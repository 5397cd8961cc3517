"""Turns the functional updates that tracing makes back into writes in place.

Tracing rewrites `cache[0].index_copy_(0, at, row)` as

    part = index_copy(select(cache, 0, 0), 0, at, row)
    whole = select_scatter(cache, part, 0, 0)
    copy_(cache, whole)

which copies the cache three times. If nothing reads the old contents afterwards, the
first line can write in place. The other two lines are then write-backs of a view onto
itself, and are dropped.
"""

import contextlib
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._higher_order_ops import auto_functionalize, triton_kernel_wrap
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from gemops._torch.backend import aliases, effects, nodes, steps
from gemops._torch.backend.aliases import Aliases
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, infer, replace


def reinplace(graph: Graph) -> None:
    """Rewrites a functional graph, whose written inputs overlap no other input."""
    rewriter = _Rewriter(graph)
    for node in list(graph.nodes):
        if not node._erased:
            rewriter.visit(node)


def wraps_writing_kernel(node: Node) -> bool:
    """Whether the node wraps a custom op or a Triton kernel that writes in place."""
    return node.target in (
        auto_functionalize.auto_functionalized_v2,
        triton_kernel_wrap.triton_kernel_wrapper_functional,
    )


@dataclass
class _Placement:
    """The effects of writing a node's result over the tensor that it updates."""

    # The new fakes of the node and of its views.
    fakes: dict[Node, Any] = field(default_factory=dict)
    # The scatters and copies that would then store a view onto itself.
    write_backs: list[Node] = field(default_factory=list)


def _view_like(node: Node, op: Any, base: Any, args: Any, kwargs: Any) -> Any:
    """The fake of `op(base, *args, **kwargs)`, or None if that cannot be inferred."""
    mode = detect_fake_mode(nodes.results(node))
    quietly: Any = contextlib.nullcontext
    if mode is not None and mode.shape_env is not None:
        quietly = mode.shape_env.ignore_fresh_unbacked_symbols
    args, kwargs = map_arg((args, kwargs), value)
    try:
        with quietly():
            return infer(node, op, (base, *args), kwargs)
    except (RuntimeError, ValueError):  # No view has those strides, or data decides.
        return None


def _is_scatter(node: Node) -> bool:
    return node.target in nodes.VIEW_OF_SCATTER


def _view_arguments(scatter: Node) -> list[Any]:
    return list(nodes.arguments(scatter).values())[2:]


def _scattered_view(scatter: Node) -> Any:
    op, base = nodes.VIEW_OF_SCATTER[scatter.target], nodes.first_operand(scatter)
    return _view_like(scatter, op, value(base), _view_arguments(scatter), {})


def _form_in_place(node: Node) -> OpOverload | None:
    """The op that writes the node's result over its first argument, if there is one."""
    op, first = node.target, next(iter(node.args), None)
    if not (
        isinstance(op, OpOverload)
        and (op.overloadpacket in nodes.UPDATES or nodes.was_in_place(node))
        and isinstance(first, Node)
        and nodes.is_tensor(first)
        and nodes.is_tensor(node)
        and value(first).dtype == value(node).dtype
        and nodes.same_sizes(value(first).shape, value(node).shape)
        and op.namespace == "aten"
        and not (aliases.is_view(node) or effects.draws(node))
    ):
        return None
    twin: OpOverload | None = getattr(
        getattr(aten, f"{op._opname}_", None), op._overloadname, None
    )
    if twin is None or torch.Tag.inplace_view in twin.tags:
        return None
    names = [[each.name for each in form._schema.arguments] for form in (op, twin)]
    return twin if names[0] == names[1] else None


def _repeats(tensor: torch.Tensor) -> bool:
    """Whether the tensor is expanded, and so cannot be written."""
    return any(
        nodes.likely(stride) == 0 and not nodes.same_sizes([size], [1])
        for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )


def _bases(node: Node) -> list[Node]:
    """The tensors that a custom op writes to, directly or through views."""
    bases: Any = node.kwargs.get("_all_bases", ())
    return list(bases)


def _leaks_into_input(placement: _Placement) -> bool:
    """Whether a value written into an input is needed after the input changes."""
    is_final = any(map(nodes.is_input_update, placement.write_backs))
    for node in placement.fakes:
        may_be_returned = is_final and nodes.PRIVATE_TAG not in node.meta
        for user in node.users:
            if user.op == "output" and not may_be_returned:
                return True
            if nodes.is_input_update(user) and user not in placement.write_backs:
                return True
    return False


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._aliases = Aliases(graph.nodes)
        writes = [each for each in graph.nodes if nodes.mutates(each)]
        # Any other kind of write, such as set_, changes which memory an input uses.
        only_copies = all(map(nodes.is_input_update, writes))
        # The inputs that a copy has yet to overwrite, and so may be written before.
        self._updated_inputs = set(
            map(nodes.first_operand, writes) if only_copies else ()
        )
        self._traced_offsets = {
            node: [value(each).storage_offset() for each in _bases(node)]
            for node in graph.nodes
        }

    def visit(self, node: Node) -> None:
        if _is_scatter(node):
            self._scatter(node)
        elif op := _form_in_place(node):
            self._update(node, op)
        elif node.target is auto_functionalize.auto_functionalized_v2:
            self._custom_op(node)
        elif node.target is triton_kernel_wrap.triton_kernel_wrapper_functional:
            self._triton_kernel(node)

    def _add(self, node: Node) -> Node:
        self._aliases.add(node)
        return node

    def _shares_buffer(self, a: Node, b: Node) -> bool:
        return self._aliases.buffer(a) is self._aliases.buffer(b)

    def _place(self, new: Node | None, old: Node) -> _Placement | None:
        """Infers the views of `new` again, as if it were in the memory of `old`."""
        placement = _Placement()
        waiting = [] if new is None else [(new, value(old))]
        while waiting:
            node, fake = waiting.pop()
            if fake is None:
                return None
            placement.fakes[node] = fake
            for user in node.users:
                if aliases.is_view(user):
                    view = _view_like(
                        user, user.target, fake, user.args[1:], user.kwargs
                    )
                    waiting.append((user, view))
                elif self._is_write_back(user, node, fake, old):
                    placement.write_backs.append(user)
                    waiting.append((user, value(nodes.first_operand(user))))
        return placement

    def _is_write_back(self, user: Node, source: Node, fake: Any, old: Node) -> bool:
        is_scatter = _is_scatter(user)
        if not (is_scatter or nodes.is_input_update(user)):
            return False
        base = nodes.first_operand(user)
        if user.args[1] is not source or not self._shares_buffer(base, old):
            return False
        target = _scattered_view(user) if is_scatter else value(base)
        return target is not None and nodes.same_view(target, fake)

    def _plan(self, writer: Node, old: Node, new: Node | None) -> _Placement | None:
        """How `writer` can overwrite `old` to give `new`, if that is safe."""
        buffer = self._aliases.buffer(old)
        # The program itself may write to whatever another library's op returns.
        is_own_write = nodes.was_in_place(writer) or new is not writer
        is_ours = (
            aliases.is_fresh(buffer)
            or (buffer.op == "call_function" and is_own_write)
            or buffer in self._updated_inputs
        )
        if not is_ours or not nodes.is_strided(value(old)) or _repeats(value(old)):
            return None
        placement = self._place(new, old)
        if placement is None:
            return None
        for reader in self._aliases.readers(old):
            if reader > writer and not (
                reader in placement.write_backs or self._only_overwrites(reader, old)
            ):
                return None
        if buffer.op == "placeholder" and _leaks_into_input(placement):
            return None
        return placement

    def _only_overwrites(self, user: Node, old: Node) -> bool:
        source: Any = user.args[1] if nodes.is_input_update(user) else old
        return not self._shares_buffer(source, old)

    def _commit(
        self, placement: _Placement, new: Node | None, old: Node, result: Node
    ) -> None:
        """Makes the users of `new` read `result`, which is in the memory of `old`."""
        for node, fake in placement.fakes.items():
            node.meta["val"] = fake
        pairs = [] if new is None else [(new, result)]
        for node, twin in (*pairs, *((each, None) for each in placement.write_backs)):
            if not self._shares_buffer(node, old):
                self._aliases.merge(node, old)
            replace(node, twin or nodes.first_operand(node))
        for write_back in reversed(placement.write_backs):
            if nodes.is_input_update(write_back):
                self._updated_inputs.remove(nodes.first_operand(write_back))
            operands = write_back.all_input_nodes
            self._graph.erase_node(write_back)
            self._erase_unused_views(operands)

    def _erase_unused_views(self, candidates: list[Node]) -> None:
        while candidates:
            node = candidates.pop()
            if not node._erased and not node.users and aliases.is_view(node):
                candidates += node.all_input_nodes
                self._graph.erase_node(node)

    def _plan_update(self, node: Node) -> _Placement | None:
        old = nodes.first_operand(node)
        placement = self._plan(node, old, node)
        if placement is None or nodes.was_in_place(node):
            return placement
        if placement.write_backs:
            # A result of the graph would share memory with the scatter's result.
            is_scattered = any(map(_is_scatter, placement.write_backs))
            is_returned = any(r.op == "output" for r in self._aliases.readers(node))
            return None if is_scattered and is_returned else placement
        # The result must look like a new tensor.
        buffer = value(self._aliases.buffer(old))
        is_whole = nodes.same_view(buffer, value(old)) or (
            nodes.is_dense(value(old))
            and nodes.same_sizes([buffer.numel()], [value(old).numel()])
        )
        is_like_new = is_whole and nodes.same_layout(value(old), value(node))
        return placement if is_like_new else None

    def _apart_from(self, add: Writer, old: Node, arguments: Any) -> Any:
        """Clones the arguments that share memory with `old`, which will be written."""

        def apart(operand: Node) -> Node:
            if nodes.is_tensor(operand) and self._shares_buffer(operand, old):
                return self._add(add(aten.clone.default, operand))
            return operand

        return map_arg(arguments, apart)

    def _copy_into(self, add: Writer, target: Node, source: Any) -> None:
        if self._shares_buffer(source, target) and nodes.same_view(
            value(source), value(target)
        ):
            return
        source = self._apart_from(add, target, source)
        self._add(add.giving(value(target), aten.copy_.default, target, source))

    def _finish(self, node: Node, placement: _Placement) -> None:
        operands = node.all_input_nodes
        old = result = operands[0]
        if aliases.is_view(old) and not placement.write_backs:
            # Eager's result is not a view, and autograd forbids some writes to one.
            result = self._add(
                Writer(node).giving(value(old), aten.detach.default, old)
            )
        self._commit(placement, node, old, result)
        self._graph.erase_node(node)
        self._erase_unused_views(operands)

    def _scatter(self, node: Node) -> None:
        view = _scattered_view(node)
        placement = None if view is None else self._plan_update(node)
        if placement is None:
            return
        add, op = Writer(node), nodes.VIEW_OF_SCATTER[node.target]
        target = add.giving(view, op, node.args[0], *_view_arguments(node))
        self._copy_into(add, self._add(target), node.args[1])
        self._erase_unused_views([target])
        self._finish(node, placement)

    def _update(self, node: Node, op: OpOverload) -> None:
        old, add = nodes.first_operand(node), Writer(node)
        # A step that replaces a whole tensor is better left to fuse.
        is_step = steps.is_step(node)
        if is_step and not aliases.is_view(old):
            return
        placement = self._plan_update(node)
        if placement is None or (
            is_step and not any(map(_is_scatter, placement.write_backs))
        ):
            return
        if node.target is aten.copy.default:
            self._copy_into(add, old, node.args[1])
        else:
            args, kwargs = self._apart_from(add, old, (node.args[1:], node.kwargs))
            self._add(add.giving(value(old), op, old, *args, **kwargs))
        self._finish(node, placement)

    def _write_to(
        self, node: Node, olds: dict[Any, Node], call: Callable[[dict[Any, Node]], None]
    ) -> None:
        """Replaces a node whose results, by key, are updated copies of `olds`.

        `call` adds the call that writes in place, given the tensor for each key.
        """
        picks = {pick.args[1]: pick for pick in node.users}
        plans = {key: self._plan(node, olds[key], picks.get(key)) for key in olds}
        is_shared = len(set(map(self._aliases.buffer, olds.values()))) < len(olds)
        copied = [olds[key] for key in olds if plans[key] is None]
        if is_shared or not all(nodes.is_dense(value(each)) for each in copied):
            return
        targets = {
            key: old if plans[key] else self._add(Writer(node)(aten.clone.default, old))
            for key, old in olds.items()
        }
        call(targets)
        for key, target in targets.items():
            self._commit(plans[key] or _Placement(), picks.get(key), target, target)
        for pick in list(node.users):
            self._graph.erase_node(pick)
        self._graph.erase_node(node)

    def _custom_op(self, node: Node) -> None:
        op: Any = node.args[0]
        bases: list[Any] = _bases(node)
        if not isinstance(op, OpOverload) or not bases:
            return
        kwargs: dict[str, Any] = dict(node.kwargs)
        del kwargs["_all_bases"]
        names, types = auto_functionalize.get_mutable_args(op)
        views = auto_functionalize.read_view_information_from_args(
            names, types, kwargs, bases
        )
        # The op's own results come first, or a None in their place.
        own = max(len(op._schema.returns), 1)
        add = Writer(node)

        def call(targets: dict[Any, Node]) -> None:
            def argument(view: Any) -> Any:
                if view is None or isinstance(view, list):
                    return view and [argument(each) for each in view]
                offset: Any = self._traced_offsets[node][view.base_index]
                if not isinstance(offset, int):
                    query = aten.sym_storage_offset.default
                    offset = self._add(add(query, bases[view.base_index]))
                return self._view(add, view, targets[own + view.base_index], offset)

            kwargs.update({name: argument(views[name]) for name in names})
            fake = value(node)[0] if own == 1 else tuple(value(node)[:own])
            result = self._add(add.giving(fake, op, **kwargs))
            for pick in list(node.users):
                index: Any = pick.args[1]
                if index < own == 1:
                    self._aliases.merge(pick, result)
                    replace(pick, result)
                elif index < own:
                    pick.replace_input_with(node, result)

        self._write_to(node, dict(enumerate(bases, own)), call)

    def _view(self, add: Writer, view: Any, base: Node, traced_offset: Any) -> Node:
        """Takes from `base` the view that one of PyTorch's ViewInfos describes.

        Its offsets count from the start of the storage, where the traced base lay at
        `traced_offset`. A copy, or an input of a later call, may lie elsewhere.
        """

        def call(op: Any, *args: Any) -> Any:
            is_known = not any(isinstance(each, Node) for each in args)
            return op(*args) if is_known else self._add(add(op, *args))

        if isinstance(view, auto_functionalize.SliceViewInfo):
            before: Any = 0
            if traced_offset != 0:
                stride = call(aten.sym_stride.int, base, view.dim)
                before = call(operator.floordiv, traced_offset, stride)
            start, end = (call(operator.sub, n, before) for n in (view.start, view.end))
            return self._add(add(aten.slice.Tensor, base, view.dim, start, end))
        if not isinstance(view, auto_functionalize.AsStridedViewInfo):
            return base
        actual = value(base).storage_offset()
        if self._aliases.buffer(base).op == "placeholder" or not isinstance(
            actual, int
        ):
            actual = call(aten.sym_storage_offset.default, base)
        moved = call(operator.sub, actual, traced_offset)
        offset = call(operator.add, view.storage_offset, moved)
        return self._add(
            add(aten.as_strided.default, base, view.size, view.stride, offset)
        )

    def _triton_kernel(self, node: Node) -> None:
        kwargs: dict[str, Any] = dict(node.kwargs)
        given = kwargs["kwargs"]
        olds = {name: given[name] for name in kwargs.pop("tensors_to_clone")}

        def call(targets: dict[Any, Node]) -> None:
            op = triton_kernel_wrap.triton_kernel_wrapper_mutation
            kwargs["kwargs"] = {**given, **targets}
            self._add(Writer(node).giving(None, op, **kwargs))

        self._write_to(node, olds, call)
