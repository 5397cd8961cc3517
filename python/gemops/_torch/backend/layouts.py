"""Runs a graph's convolutions on channels-last images.

cuDNN's fast kernels take that layout, so it transposes a row-major image before each
convolution, and the result after it. Here a convolution gets a channels-last *twin*,
and so does each op after it that works in any layout. The node itself becomes a copy of
its twin, in eager's layout, which stays only if something else reads it.
"""

import operator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from gemops._torch.backend import nodes, steps
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.writer import Writer, replace

_CONVOLUTIONS = (aten.convolution.default, aten.convolution_backward.default)
# All their images should have one layout, which their results then have too.
_WHOLE_IMAGE_OPS = (
    aten._native_batch_norm_legit_functional.default,
    aten._native_batch_norm_legit.no_stats,
    aten._native_batch_norm_legit_no_training.default,
    aten.native_batch_norm_backward.default,
    aten.max_pool2d_with_indices.default,
    aten.max_pool2d_with_indices_backward.default,
    aten.avg_pool2d.default,
    aten.avg_pool2d_backward.default,
    aten._adaptive_avg_pool2d.default,
    aten._adaptive_avg_pool2d_backward.default,
    aten.upsample_nearest2d.default,
    aten.upsample_nearest2d_backward.default,
    aten._upsample_nearest_exact2d.default,
    aten._upsample_nearest_exact2d_backward.default,
    aten.upsample_bilinear2d.default,
    aten.upsample_bilinear2d_backward.default,
    aten.constant_pad_nd.default,
    aten.cat.default,
)
_VIEWS = (aten.alias.default, aten.slice.Tensor)
_COPIES = (aten.clone.default, aten._to_copy.default)
_LAYOUTS = (torch.contiguous_format, torch.channels_last)
_REDUCTIONS = (aten.sum.dim_IntList, aten.mean.dim, aten.amax.default)


def split_biases(graph: Graph) -> None:
    """PyTorch adds a bias after cuDNN's kernel. As a step, that can fuse."""
    for node in list(graph.nodes):
        if node.target not in _CONVOLUTIONS or not _runs_on_cudnn(node):
            continue
        given = nodes.arguments(node)
        # PyTorch has its own kernels for some others, which round only once.
        if given["groups"] != 1:
            continue
        if node.target is aten.convolution.default:
            _split_bias(node, given)
        else:
            _split_bias_gradient(node, given)


def prefer_channels_last(graph: Graph) -> None:
    """Rewrites a joint graph, or one that has no gradients."""
    if any(map(_gains_by_channels_last, graph.nodes)):
        twins = _Twins()
        for node in list(graph.nodes):
            twins.visit(node)
        graph.eliminate_dead_code()


def _runs_on_cudnn(convolution: Node) -> bool:
    image = value(nodes.arguments(convolution)["input"])
    return (
        _has_cudnn(image) and image.ndim == 4 and image.dtype in nodes.HELD_IN_FLOAT32
    )


def _has_cudnn(tensor: torch.Tensor) -> bool:
    return tensor.is_cuda and bool(torch.backends.cudnn.enabled)


def _split_bias(node: Node, given: dict[str, Any]) -> None:
    bias = given["bias"]
    if bias is None or not nodes.is_vector_for(value(bias), value(node)):
        return
    add = Writer(node)
    plain = add.giving(
        value(node), aten.convolution.default, *(given | {"bias": None}).values()
    )
    result = add(aten.add.Tensor, plain, add(aten.view.default, bias, [-1, 1, 1]))
    if nodes.same_layout(value(result), value(node)):
        replace(node, result)


def _split_bias_gradient(node: Node, given: dict[str, Any]) -> None:
    *others, has_bias = given["output_mask"]
    if not (has_bias and any(others)):
        return
    total = Writer(node)(aten.sum.dim_IntList, given["grad_output"], [0, 2, 3])
    for pick in [each for each in node.users if each.args[1] == 2]:
        replace(pick, total)
        node.graph.erase_node(pick)
    node.args = tuple((given | {"output_mask": [*others, False]}).values())
    node.kwargs = {}


def _is_image(fake: object) -> bool:
    """Whether the two layouts differ for this tensor."""
    return (
        nodes.is_strided(fake)
        and isinstance(fake, torch.Tensor)
        and fake.ndim == 4
        and nodes.likely(fake.shape[0]) > 0
        and nodes.likely(fake.shape[1]) > 1
        and nodes.likely(fake.shape[2]) * nodes.likely(fake.shape[3]) > 1
    )


def _is_plain_image(fake: Any) -> bool:
    """Whether it is an image whose layout a copy can restore."""
    return _is_image(fake) and (
        nodes.is_row_major(fake) or nodes.is_channels_last(fake)
    )


def _gains_by_channels_last(node: Node) -> bool:
    if node.target not in _CONVOLUTIONS or not _runs_on_cudnn(node):
        return False
    given = nodes.arguments(node)
    image = value(given["input"])
    return (
        _is_image(image)
        and _is_half(image)
        # Other kinds of groups are slower in that layout.
        and any(nodes.same_sizes([given["groups"]], [n]) for n in (1, image.shape[1]))
    )


def _is_half(image: torch.Tensor) -> bool:
    """A float32 image stays as it is, since TF32 magnifies a change in its last bit."""
    return image.dtype != torch.float32


class _Twins:
    def __init__(self) -> None:
        self._twins: dict[Node, Node] = {}
        # Of the casts that convolutions read, which both passes share.
        self._casts: dict[Node, Node] = {}

    def visit(self, node: Node) -> None:
        if node.op != "call_function" or nodes.is_pick(node):
            return
        twinned = [each for each in node.all_input_nodes if each in self._twins]
        if _gains_by_channels_last(node) or (
            twinned and node.target in _WHOLE_IMAGE_OPS
        ):
            self._add_twin(node, converts=True)
        elif twinned and node.target in _VIEWS:
            args: Any = map_arg(node.args, lambda a: self._twins.get(a, a))
            self._twins[node] = Writer(node)(node.target, *args, **node.kwargs)
        elif node.target in _COPIES and steps.is_step(node):
            self._add_twin_of_copy(node, nodes.first_operand(node))
        elif twinned and node.target in _REDUCTIONS:
            node.replace_input_with(twinned[0], self._twins[twinned[0]])
        elif _is_pointwise(node) and any(
            nodes.same_sizes(value(each).shape, value(node).shape) for each in twinned
        ):
            self._add_twin(node, converts=False)

    def _add_twin_of_copy(self, node: Node, source: Node) -> None:
        turned = self._twins.get(source, source)
        leaves_layout = (
            _is_image(value(node))
            and nodes.is_row_major(value(node))
            and (source in self._twins or nodes.is_channels_last(value(source)))
        )
        if leaves_layout:
            add = Writer(node)
            twin = add.cast(turned, value(node).dtype)
            if twin is source:
                # The program may write to it while the backward pass needs the copy.
                twin = add(aten.clone.default, source)
            self._restore(node, twin, add)
        elif not _is_image(value(node)) or node.kwargs.get("memory_format") in _LAYOUTS:
            # The layout of its result does not follow from its operand's.
            node.replace_input_with(source, turned)

    def _add_twin(self, node: Node, converts: bool) -> None:
        """If `converts`, its images that have no twin are first copied."""
        images = [each for each in nodes.results(node) if _is_image(each)]
        others = [each for each in nodes.results(node) if each.ndim == 4]
        if not all(map(_is_plain_image, images)) or (not images and others):
            return
        add = Writer(node)

        def turned(operand: Node) -> Node:
            if operand in self._twins:
                return self._twins[operand]
            return self._converted(operand, add) if converts else operand

        args, kwargs = map_arg((node.args, node.kwargs), turned)
        if (args, kwargs) == (node.args, node.kwargs):
            return
        assert callable(node.target)
        twin = add(node.target, *args, **kwargs)
        if nodes.is_tensor(node):
            self._restore(node, twin, add)
            return
        for pick in list(node.users):
            own, index = Writer(pick), pick.args[1]
            picked = own.giving(value(twin)[index], operator.getitem, twin, index)
            self._restore(pick, picked, own)
            node.graph.erase_node(pick)
        node.graph.erase_node(node)

    def _converted(self, node: Node, add: Writer) -> Node:
        if not _is_image(value(node)) or nodes.is_channels_last(value(node)):
            return node
        layout = torch.channels_last
        if node.target is not aten._to_copy.default or not steps.is_step(node):
            return add(aten._to_copy.default, node, memory_format=layout)
        if node not in self._casts:
            options = {**node.kwargs, "memory_format": layout}
            self._casts[node] = Writer(node)(node.target, *node.args, **options)
        return self._casts[node]

    def _restore(self, node: Node, twin: Node, add: Writer) -> None:
        """Makes the users of `node` read a copy of `twin`, laid out as it was."""
        fake = value(node)
        if not isinstance(fake, torch.Tensor) or fake.ndim != 4:
            replace(node, twin)
            return
        if not nodes.is_channels_last(value(twin)):
            twin = add(aten.clone.default, twin, memory_format=torch.channels_last)
        # A weight's gradient may lie in both layouts at once.
        is_in_both = nodes.is_backward(node) and nodes.is_row_major(value(twin))
        if is_in_both or not nodes.is_row_major(fake):
            replace(node, twin)
            return
        copy = add(aten.clone.default, twin, memory_format=torch.contiguous_format)
        replace(node, copy)
        self._twins[copy] = twin


def _is_pointwise(node: Node) -> bool:
    lowered = steps.lower(node)
    return not isinstance(lowered, str) and steps.is_pointwise_op(lowered.step.op)
