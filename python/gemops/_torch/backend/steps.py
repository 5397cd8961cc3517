"""What a node of an ATen graph is in a fused function's terms."""

import enum
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.fx import Node

from gemops import _core
from gemops._torch import schemas
from gemops._torch.backend import nodes, own_ops, products
from gemops._torch.backend.nodes import aten, value


class Step:
    """As `Apply` in gemops/fuse/expr.h. Arguments are nodes, steps or constants."""

    def __init__(self, op: str, *arguments: Any) -> None:
        self.op = op
        self.arguments = arguments


class Kind(enum.Enum):
    VIEW = enum.auto()
    # Costs less to compute again than to read.
    CHEAP = enum.auto()
    POINTWISE = enum.auto()
    # A reduction, a gather or the like. If it finds no neighbour to fuse with, its
    # op's own kernel is faster.
    STANDALONE = enum.auto()


class Lowered(NamedTuple):
    kind: Kind
    step: Step


Rule = Callable[..., Step | str]
_RULES: dict[object, tuple[Kind, Rule]] = {}
_LONGEST_ROW = 1 << 14
# As in fuse/kernel/traversal.h.
_LONGEST_ROW_WITH_COLUMN_SUMS = 4096
_WITH_OWN_KERNELS = (
    *("sum", "mean", "amax", "amin"),
    *("embedding", "index_select", "gather"),
    *("roll", "constant_pad_nd"),
)
PRODUCTS = ("mm", "addmm", "mv", "quantized_linear")
NO_SUCH_STEP = "no fused group has such a step"
_LAYOUTS = {
    None: "like",
    torch.preserve_format: "like",
    torch.contiguous_format: "row_major",
    torch.channels_last: "channels_last",
    torch.channels_last_3d: "channels_last",
}


def rule_for(kind: Kind, *ops: object) -> Callable[[Rule], Rule]:
    """A rule takes the fake result and the op's arguments, and may give a refusal."""

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(ops, (kind, rule)))
        return rule

    return register


def _named(step: str) -> Rule:
    return lambda _, *arguments: Step(step, *arguments)


rule_for(Kind.VIEW, *nodes.RESHAPES)(_named("reshape"))
rule_for(Kind.VIEW, aten.permute.default)(_named("permute"))
rule_for(Kind.VIEW, aten.select.int)(_named("select"))
rule_for(Kind.VIEW, aten.slice.Tensor)(_named("slice"))
rule_for(Kind.VIEW, aten.squeeze.dim, aten.squeeze.dims)(_named("squeeze"))
rule_for(Kind.VIEW, aten.transpose.int)(_named("transpose"))
rule_for(Kind.VIEW, aten.unsqueeze.default)(_named("unsqueeze"))
rule_for(Kind.VIEW, aten.t.default)(lambda _, a: Step("transpose", a, 0, -1))
rule_for(Kind.VIEW, aten.alias.default)(lambda _, a: Step("cast", a, a))
rule_for(Kind.VIEW, aten.expand.default)(
    lambda _, a, sizes, __: Step("expand", a, sizes)
)
rule_for(Kind.POINTWISE, aten.copy.default)(lambda _, a, b, __: Step("copy_like", a, b))


@rule_for(Kind.POINTWISE, aten.clone.default, aten._to_copy.default)
def _copy(result: torch.Tensor, a: Node, *options: Any) -> Step | str:
    if value(a).device != result.device:
        return "it copies between devices"
    return Step("copy", a, result.dtype, _LAYOUTS[options[-1]])


@rule_for(Kind.POINTWISE, torch.ops.prims.convert_element_type.default)
def _convert(_: torch.Tensor, a: Node, dtype: torch.dtype) -> Step:
    return Step("copy", a, dtype)


@rule_for(Kind.POINTWISE, aten.rsub.Scalar, aten.rsub.Tensor)
def _subtract_from(_: torch.Tensor, a: Node, b: Any, alpha: Any) -> Step:
    return Step("sub", b, a, alpha)


@rule_for(Kind.POINTWISE, aten.native_dropout_backward.default)
def _apply_mask(_: torch.Tensor, grad: Node, mask: Node, scale: float) -> Step:
    return Step("mul", Step("mul", grad, mask), scale)


@rule_for(Kind.POINTWISE, aten.slice_backward.default)
def _unslice(
    _: torch.Tensor, grad: Node, sizes: Any, dim: int, start: Any, end: Any, step: Any
) -> Step | str:
    if step == 1:
        return Step("unslice", grad, sizes, dim, start)
    dim %= len(sizes)
    count, inner_dims = value(grad).shape[dim], len(sizes) - dim - 1
    if not all(isinstance(each, int) for each in (count, start, step, sizes[dim])):
        return "it has gaps, and changing sizes"
    if not (inner_dims and 0 <= start < step and count * step == sizes[dim]):
        return "it has gaps along the last dim, or uneven ones"
    # Each slice is padded to `step` of them, along a new dim.
    widths = [0, 0] * inner_dims + [start, step - 1 - start]
    spread = Step("constant_pad_nd", Step("unsqueeze", grad, dim + 1), widths, 0)
    return Step("copy", Step("reshape", spread, sizes), value(grad).dtype, "row_major")


@rule_for(Kind.STANDALONE, aten.select_backward.default)
def _unselect(
    result: torch.Tensor, grad: Node, _: Any, dim: int, index: Any
) -> Step | str:
    dim %= result.ndim
    size = result.shape[dim]
    if not (isinstance(size, int) and isinstance(index, int)):
        return "it has changing sizes"
    widths = [0, 0] * (result.ndim - dim - 1) + [index % size, size - 1 - index % size]
    padded = Step("constant_pad_nd", Step("unsqueeze", grad, dim), widths, 0)
    return Step("copy", padded, result.dtype, "row_major")


@rule_for(Kind.STANDALONE, aten.flip.default)
def _flip(_: torch.Tensor, a: Node, dims: list[int]) -> Step | str:
    if value(a).ndim == 0 or not value(a).is_cuda:
        return "its own kernel is faster on the CPU"
    flipped: Node | Step = a
    for dim in dims:
        flipped = Step("flip", flipped, dim)
    return Step("copy_like", a, flipped)


@rule_for(Kind.POINTWISE, aten.stack.default)
def _stack(result: torch.Tensor, parts: list[Node], dim: int) -> Step | str:
    if not all(nodes.is_row_major(each) for each in (result, *map(value, parts))):
        return "its operands are not row-major"
    dim %= result.ndim
    return Step("cat", [Step("unsqueeze", each, dim) for each in parts], dim)


rule_for(Kind.CHEAP, aten.full.default)(
    lambda result, sizes, number, *_: Step("fill", number, sizes, result.dtype)
)
rule_for(Kind.CHEAP, aten.scalar_tensor.default)(
    lambda result, number, *_: Step("fill", number, [], result.dtype)
)
rule_for(Kind.CHEAP, aten.zeros.default)(
    lambda result, sizes, *_: Step("fill", 0, sizes, result.dtype)
)
rule_for(Kind.CHEAP, aten.ones.default)(
    lambda result, sizes, *_: Step("fill", 1, sizes, result.dtype)
)


@rule_for(Kind.CHEAP, aten.arange.default)
def _iota(result: torch.Tensor, end: Any, *_: Any) -> Step | str:
    if end == 1:
        return Step("fill", 0, [1], result.dtype)
    if not result.is_cuda:
        return "a CPU loads indices as fast as it computes them"
    if not isinstance(value(end) if isinstance(end, Node) else end, int | torch.SymInt):
        return "its end is not an int"
    if result.dtype in nodes.INDEX_DTYPES:
        return Step("iota", end, result.dtype)
    if result.dtype == torch.float32:
        return Step("cast", Step("iota", end), result.dtype)
    return f"it has {result.dtype}"


def _fill_like(result: torch.Tensor, a: Node, number: Any, *options: Any) -> Step | str:
    if _LAYOUTS[options[-1]] != "like" or value(a).device != result.device:
        return "it has another layout or device"
    return Step("fill_like", a, number, result.dtype)


rule_for(Kind.POINTWISE, aten.full_like.default)(_fill_like)
rule_for(Kind.POINTWISE, aten.fill.Scalar)(_named("fill_like"))
rule_for(Kind.POINTWISE, aten.zeros_like.default)(
    lambda result, a, *options: _fill_like(result, a, 0, *options)
)
rule_for(Kind.POINTWISE, aten.ones_like.default)(
    lambda result, a, *options: _fill_like(result, a, 1, *options)
)


@rule_for(Kind.STANDALONE, aten.index.Tensor)
def _index(_: torch.Tensor, a: Node, indices: list[Node | None]) -> Step | str:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if [value(each).dtype for each in given.values()] in ([torch.int64], [torch.int32]):
        return Step("index", a, list(given.values()), list(given))
    return "it has a mask, or several indices"


def _refusal_of_rows(a: Node, dim: int) -> str | None:
    # There a row stays in cache between ops, and the op's own loops are tighter. That
    # gains less than it costs to cut a decoder's layer into several functions.
    if value(a).device.type == "cpu" and not own_ops.generates_tokens(a.graph):
        return "its own kernel is faster on the CPU"
    if not nodes.has_plain_rows(value(a), dim):
        return "its rows are not dense ones of float32 or a half"
    if nodes.likely(value(a).shape[-1]) > _LONGEST_ROW:
        return "its own kernel spreads so long a row over several multiprocessors"
    return None


def _softmax(op: str) -> Rule:
    return lambda result, a, dim, _: (
        _refusal_of_rows(a, dim) or Step(op, Step("cast", a, result.dtype), dim)
    )


rule_for(Kind.STANDALONE, aten._softmax.default)(_softmax("softmax"))
rule_for(Kind.STANDALONE, aten._log_softmax.default)(_softmax("log_softmax"))


@rule_for(Kind.STANDALONE, aten._safe_softmax.default)
def _safe_softmax(result: torch.Tensor, a: Node, dim: int, _: Any) -> Step | str:
    """Attention's softmax, which gives zeros for a row that is masked whole."""
    if result.dtype != value(a).dtype:
        return "it converts its input"
    is_masked = Step("eq", Step("row_max", a, dim), -math.inf)
    return _refusal_of_rows(a, dim) or Step(
        "masked_fill", Step("softmax", a, dim), is_masked, 0
    )


@rule_for(Kind.STANDALONE, aten._softmax_backward_data.default)
def _softmax_backward(
    result: torch.Tensor, grad: Node, shares: Node, dim: int, _: torch.dtype
) -> Step | str:
    return (
        _refusal_of_rows(grad, dim)
        or _refusal_of_rows(shares, dim)
        or Step("softmax_backward", grad, shares, dim, result.dtype)
    )


def _norm(op: str) -> Rule:
    return lambda _, a, sizes, *rest: (
        _refusal_of_rows(a, -1)
        or ("it has no epsilon" if rest[-1] is None else None)
        or Step(op, a, list(range(-len(sizes), 0)), *rest)
    )


rule_for(Kind.STANDALONE, aten.native_layer_norm.default)(_norm("layer_norm"))
rule_for(Kind.STANDALONE, aten._fused_rms_norm.default)(_norm("rms_norm"))


def _refusal_of_norm_backward(grad: Node, a: Node, sizes: list[Any]) -> str | None:
    if not value(a).is_cuda:
        return "its own kernel is faster on the CPU"
    if len(sizes) != 1 or value(a).ndim < 2:
        return "it is not along the last of several dims"
    if nodes.likely(value(a).shape[-1]) > _LONGEST_ROW_WITH_COLUMN_SUMS:
        return "its rows are too long to sum their columns in the same pass"
    if not all(nodes.is_row_major(value(each)) for each in (grad, a)):
        return "its operands are not row-major"
    return _refusal_of_rows(grad, -1) or _refusal_of_rows(a, -1)


@rule_for(Kind.STANDALONE, aten.native_layer_norm_backward.default)
def _layer_norm_backward(
    _: object, grad: Node, a: Node, sizes: list[Any], *rest: Any
) -> Step | str:
    mean, rstd, weight, bias, _ = rest
    others = list(range(value(a).ndim - 1))
    return _refusal_of_norm_backward(grad, a, sizes) or Step(
        "layer_norm_backward", grad, a, others, mean, rstd, weight, bias
    )


@rule_for(Kind.STANDALONE, aten._fused_rms_norm_backward.default)
def _rms_norm_backward(
    _: object, grad: Node, a: Node, sizes: list[Any], *rest: Any
) -> Step | str:
    rstd, weight, _ = rest
    others = list(range(value(a).ndim - 1))
    return _refusal_of_norm_backward(grad, a, sizes) or Step(
        "rms_norm_backward", grad, a, others, rstd, weight
    )


@rule_for(Kind.STANDALONE, aten.mm.default)
def _mm(_: torch.Tensor, a: Node, b: Node) -> Step | str:
    return products.refusal(a, b) or Step("mm", a, b)


@rule_for(Kind.STANDALONE, aten.mv.default)
def _mv(_: torch.Tensor, a: Node, b: Node) -> Step | str:
    return products.refusal(a, b) or Step("mv", a, b)


@rule_for(Kind.STANDALONE, aten.addmm.default)
def _addmm(
    _: torch.Tensor, bias: Node, a: Node, b: Node, beta: Any, alpha: Any
) -> Step | str:
    if not beta == alpha == 1:
        return "it scales its terms"
    return products.refusal(a, b) or Step("addmm", bias, a, b)


@rule_for(Kind.POINTWISE, aten.bmm.default)
def _outer_product(result: torch.Tensor, a: Node, b: Node) -> Step | str:
    """A rotary embedding multiplies its frequencies by the positions in this way."""
    if not (
        own_ops.generates_tokens(a.graph)
        and result.dtype in nodes.HELD_IN_FLOAT32
        and nodes.same_sizes(value(a).shape[2:], [1])
    ):
        return NO_SUCH_STEP
    # A sum starts at 0, and so is never -0.
    return Step("copy", Step("add", Step("mul", a, b), 0), result.dtype, "row_major")


@rule_for(Kind.STANDALONE, own_ops.quantized_linear)
def _quantized_linear(_: torch.Tensor, x: Node, codes: Node, *rest: Any) -> Step | str:
    return products.refusal_of_weight(codes) or Step(
        "quantized_linear", x, codes, *rest
    )


@functools.cache
def _rule_of(op: OpOverload) -> tuple[Kind, Rule] | None:
    if op in _RULES:
        return _RULES[op]
    match = None if op._schema.is_mutable else schemas.row_for(op._schema)
    if match is None:
        return None
    row, roles = match
    if row["family"] != "pointwise" and row["name"] not in (*_WITH_OWN_KERNELS, "cat"):
        return None

    def in_the_rows_order(_: object, *arguments: Any) -> Step:
        given = {role.parameter: a for role, a in zip(roles, arguments, strict=True)}
        return Step(row["name"], *map(given.get, range(len(row["parameters"]))))

    kind = Kind.STANDALONE if row["name"] in _WITH_OWN_KERNELS else Kind.POINTWISE
    return kind, in_the_rows_order


def _refusal(node: Node, arguments: list[Any]) -> str | None:
    """Why gemops cannot have the node's tensors and numbers, if it cannot."""
    results = nodes.results(node)
    operands = [value(each) for each in node.all_input_nodes if nodes.is_tensor(each)]
    if not results or results[0].device.type not in ("cpu", "cuda"):
        return "it is on no device of ours"
    for tensor in (*results, *operands):
        is_read_at_once = tensor.ndim == 0 and tensor.device.type == "cpu"
        if tensor.device != results[0].device and not is_read_at_once:
            return "it spans devices"
        if tensor.layout != torch.strided or tensor.is_nested:
            return "a tensor is not strided"
        if str(tensor.dtype).removeprefix("torch.") not in _core.table()["dtypes"]:
            return f"gemops has no {tensor.dtype}"
    if results[0].dtype == torch.float8_e4m3fn and not _saturates():
        return "this PyTorch converts what float8_e4m3fn cannot hold to NaN"
    if torch.get_default_dtype() != torch.float32 and not any(
        tensor.is_floating_point() for tensor in operands
    ):
        return "it may follow the default dtype, which is not float32"
    if (
        node.target is aten.masked_fill.Tensor
        and operands[-1].dtype != results[0].dtype
    ):
        return "its value must be checked before it is converted"
    if (
        node.target is aten.copy.default
        and not nodes.is_dense(results[0])
        and not all(_scatters(user, node) for user in node.users)
    ):
        return "its result has gaps between its elements"
    if node.kwargs.get("pin_memory"):
        return "it pins memory"
    if any(
        isinstance(each, complex) or (isinstance(each, int) and each >= 1 << 63)
        for each in arguments
    ):
        return "a number is complex or past int64"
    return None


def _scatters(user: Node, source: Node) -> bool:
    """Whether it copies `source` into a view, and so does not care for its strides."""
    return user.target in nodes.VIEW_OF_SCATTER and user.args[0] is not source


@functools.cache
def _saturates() -> bool:
    with torch.utils._python_dispatch._disable_current_modes():
        beyond = torch.scalar_tensor(1e6, dtype=torch.float32, device="cpu")
        return bool(beyond.to(torch.float8_e4m3fn).float().isfinite())


def lower(node: Node) -> Lowered | str:
    """Returns the node as a step, or why it cannot be one."""
    found = _rule_of(node.target) if isinstance(node.target, OpOverload) else None
    if found is None:
        return NO_SUCH_STEP
    kind, rule = found
    arguments = list(nodes.arguments(node).values())
    if node.target is aten.constant_pad_nd.default and not any(arguments[1]):
        kind, rule, arguments = Kind.POINTWISE, _copy, [arguments[0], None]
    step = _refusal(node, arguments) or rule(value(node), *arguments)
    if isinstance(step, str):
        return step
    source = step.arguments[0] if step.op == "copy" else None
    if isinstance(source, Node) and value(node).itemsize > value(source).itemsize:
        kind = Kind.CHEAP
    return Lowered(kind, step)


def is_step(node: Node) -> bool:
    return isinstance(lower(node), Lowered)


def is_pointwise_op(name: str) -> bool:
    """Whether a step of that name maps its operands element by element."""
    return name in _pointwise_ops()


@functools.cache
def _pointwise_ops() -> frozenset[str]:
    rows = _core.table()["ops"]
    return frozenset(row["name"] for row in rows if row["family"] == "pointwise")


def is_view_op(op: object) -> bool:
    """Whether the op is one of the views that a fused function has too."""
    return op in _RULES and _RULES[op][0] is Kind.VIEW
