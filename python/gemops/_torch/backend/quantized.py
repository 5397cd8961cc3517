"""Makes `quantized_linear` of a skinny product whose weights the graph unpacks."""

import functools
from typing import NamedTuple

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, Node

from gemops._torch.backend import nodes, own_ops, products, unpacking
from gemops._torch.backend.nodes import aten, value
from gemops._torch.backend.unpacking import Codes, Digits, Scales
from gemops._torch.backend.writer import Writer, replace

_PACKINGS = ("low_first", "high_first")
# For each device, the scale of all the weights that have none.
_Ones = dict[torch.device, Node]


class _Format(NamedTuple):
    """How `quantized_linear` reads a byte."""

    dtype: torch.dtype
    zero_point: int | None
    packing: str | None


class _Matrix(NamedTuple):
    """A matrix that is a view of `source`. Strides count in its row-major order."""

    source: Node
    sizes: tuple[int, int]
    strides: tuple[int, int]


def fuse_unpacking(graph: Graph) -> None:
    """Rewrites a graph that has no gradients. The caller removes the dead code."""
    reader = unpacking.Reader()
    ones: _Ones = {}
    for node in list(graph.nodes):
        if product := products.product_of(node):
            _rewrite(node, product, reader, ones)


def _rewrite(
    node: Node, product: products.Product, reader: unpacking.Reader, ones: _Ones
) -> None:
    is_mv = value(product.b).ndim == 1
    x, weight = (product.b, product.a) if is_mv else (product.a, product.b)
    with unset_fake_temporarily():
        weights = reader.weights(weight)
        codes = weights.codes if weights else reader.codes(weight)
        form = None if codes is None else _format_of(codes)
    if codes is None or form is None:
        return

    per_byte = len(codes.table)
    stored = _matrix_of_codes(
        codes.source, _dims(codes.digits, weight, is_mv), per_byte
    )
    scales = None
    if weights is not None:
        dims = _dims(weights.scales.digits, weight, is_mv)
        scales = _matrix_of_scales(weights.scales.source, dims)
    if (
        stored is None
        or (weights is not None and scales is None)
        or any(value(m.source).device != value(x).device for m in (stored, scales) if m)
    ):
        return

    add = Writer(node)
    of_codes = _view(add, stored)
    if not (
        products.is_faster(1, value(of_codes), 1, per_byte)
        and (is_mv or products.assume_few(value(x).shape[0]))
    ):
        return
    if value(of_codes).dtype != form.dtype:
        of_codes = add(aten.view.dtype, of_codes, form.dtype)
    if weights is None or scales is None:
        device = value(x).device
        if device not in ones:
            ones[device] = add(
                aten.new_ones.default, codes.source, [1, 1], dtype=torch.float32
            )
        of_scales = add(aten.expand.default, ones[device], [stored.sizes[0], 1])
    else:
        of_scales = _as_scales(add, _view(add, scales), weights.scales, value(x).dtype)
    arguments = (x, of_codes, of_scales, product.bias, form.zero_point, form.packing)
    replace(node, add(own_ops.quantized_linear, *arguments))


def _format_of(codes: Codes) -> _Format | None:
    """The format that gives each of the 256 bytes the values that the graph does."""
    table = codes.table.double()
    # For unsigned codes, the byte 0 tells what has been subtracted.
    shift = -table[0, 0].item()
    most = 255 if len(table) == 1 else 15
    for dtype in unpacking.CODE_DTYPES:
        is_unsigned = dtype == torch.uint8
        if is_unsigned and not (0 <= shift <= most and shift % 1 == 0):
            continue
        if len(table) == 2 and dtype.is_floating_point:
            continue
        for packing in _PACKINGS if len(table) == 2 else (None,):
            form = _Format(dtype, int(shift) if is_unsigned else None, packing)
            if torch.allclose(table, _table_of(form), rtol=0, atol=0, equal_nan=True):
                return form
    return None


@functools.cache
def _table_of(form: _Format) -> torch.Tensor:
    codes = unpacking.all_bytes(form.dtype)[:, None]
    return own_ops.unpacked(codes, form.zero_point, form.packing).double().T


def _dims(digits: Digits, weight: Node, is_mv: bool) -> list[Digits] | None:
    """The digits along the weight's outputs, and those along its inputs."""
    dims = unpacking.by_dim(digits, value(weight).shape)
    return dims if dims is None or is_mv else dims[::-1]


def _matrix_of_codes(
    source: Node, dims: list[Digits] | None, per_byte: int
) -> _Matrix | None:
    if dims is None:
        return None
    outputs, inputs = dims
    if per_byte == 2:
        # The two halves of a byte must be neighbours along the inputs.
        if not inputs or inputs[-1][1] != 1 or inputs[-1][0] % 2 != 0:
            return None
        inputs = (*inputs[:-1], (inputs[-1][0] // 2, 2))
    outputs, inputs = (
        tuple((size, stride // per_byte) for size, stride in each)
        for each in (outputs, inputs)
    )
    return _matrix(source, outputs, inputs)


def _matrix_of_scales(source: Node, dims: list[Digits] | None) -> _Matrix | None:
    """The scales as [outputs, groups]. Along a group, the digit has no stride."""
    if dims is None or not dims[1] or dims[1][-1][1] != 0:
        return None
    return _matrix(source, dims[0], dims[1][:-1])


def _matrix(source: Node, rows: Digits, columns: Digits) -> _Matrix | None:
    """The matrix with these digits, if it is all of `source`, perhaps transposed."""
    dims = [unpacking.merged(each) or ((1, 0),) for each in (rows, columns)]
    if any(len(each) > 1 for each in dims):
        return None
    (height, down), (width, across) = dims[0][0], dims[1][0]
    own_height, own_width = height if down else 1, width if across else 1
    is_whole = own_height * own_width == value(source).numel() and (
        (down in (0, own_width) and across in (0, 1))
        or (down in (0, 1) and across in (0, own_height))
    )
    matrix = _Matrix(source, (height, width), (down, across))
    is_view = nodes.is_row_major(value(source)) or (
        list(value(source).shape) == _stored_sizes(matrix)
    )
    return matrix if is_whole and is_view else None


def _is_transposed(matrix: _Matrix) -> bool:
    return 0 < matrix.strides[0] < matrix.strides[1]


def _stored_sizes(matrix: _Matrix) -> list[int]:
    sizes = [n if step else 1 for n, step in zip(*matrix[1:], strict=True)]
    return sizes[::-1] if _is_transposed(matrix) else sizes


def _view(add: Writer, matrix: _Matrix) -> Node:
    view = matrix.source
    if list(value(view).shape) != _stored_sizes(matrix):
        view = add(aten.view.default, view, _stored_sizes(matrix))
    if _is_transposed(matrix):
        view = add(aten.t.default, view)
    if value(view).shape != matrix.sizes:
        view = add(aten.expand.default, view, list(matrix.sizes))
    return view


def _as_scales(add: Writer, view: Node, scales: Scales, dtype: torch.dtype) -> Node:
    """Rounds them as the graph does. The op takes float32, or the input's `dtype`."""
    view = add.cast(view, scales.dtype)
    return view if scales.dtype == dtype else add.cast(view, torch.float32)
