"""Indexing, scans and sorts, on PyTorch's own inputs and on any layout."""

import random
import re

import pytest
import torch
from torch.nn import functional
from torch.testing._internal.common_methods_invocations import op_db

import gemops
from accuracy import check, check_error_inputs, cloned, dtypes_of
from arguments import INDEXING, OPS
from support import DTYPES, any_layout, on_gemops, tensors_in

SCANS = ("cumsum", "cumprod", "cummax", "cummin", "logcumsumexp")
WRITES = ("scatter", "scatter_add", "scatter_reduce")
WRITES += ("index_add", "index_copy", "index_fill")
# The op that each of PyTorch's functions must come down to.
REACHES = {
    "nn.functional.embedding": "embedding",
    "__getitem__": "index",
    "index_put": "index_put",
    "argsort": "sort",
    **{op: op for op in ("index_select", "gather", "sort", "topk", *SCANS, *WRITES)},
}
INFOS = [info for info in op_db if info.name in REACHES]
LEFT_TO_PYTORCH = r"Complex|bool"


def served():
    """The ops that gemops ran. It must have declined none without cause."""
    op_of = {name: op for op, names in OPS.items() for name in names}
    for name, reason in gemops.fallback_reasons().items():
        assert op_of[name] not in INDEXING or re.search(LEFT_TO_PYTORCH, reason), name
    return {op_of[name] for name, counts in gemops.stats().items() if counts["handled"]}


def stable_sort(x, dim=-1, descending=False, stable=None):
    return torch.sort(x, dim=dim, descending=descending, stable=True)


def stable_topk(x, k, dim=-1, largest=True, sorted=True):
    both = stable_sort(x, dim, largest)
    first = [each.narrow(dim, 0, k) if x.dim() else each for each in both]
    return [each.clone(memory_format=torch.contiguous_format) for each in first]


# PyTorch leaves the order of ties open, and gemops gives that of a stable sort.
WITH_TIES_IN_ORDER = {
    "sort": stable_sort,
    "argsort": lambda *args, **kwargs: stable_sort(*args, **kwargs).indices,
    "topk": stable_topk,
}


def test_every_op_has_inputs():
    of_gradients = {"embedding_dense_backward", "_index_put_impl"}
    assert set(REACHES.values()) == INDEXING - of_gradients
    assert {info.name for info in INFOS} == set(REACHES)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.filterwarnings("ignore:The reduce argument")
@pytest.mark.parametrize("dtype", dtypes_of(DTYPES))
@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_reference_inputs(info, dtype, device, record_property):
    if not info.supports_dtype(dtype, device):
        return
    differentiates = info.supports_autograd and dtype.is_floating_point
    samples = list(info.reference_inputs(device, dtype, requires_grad=differentiates))
    for index, sample in enumerate(samples):
        args = sample.input, *sample.args
        try:
            check(info, args, sample.kwargs, WITH_TIES_IN_ORDER.get(info.name))
        except AssertionError as error:
            raise AssertionError(f"input {index}: {sample.summary()}") from error
    wanted = {REACHES[info.name]}
    if differentiates and wanted == {"embedding"}:
        wanted.add("embedding_dense_backward")
    assert served() >= wanted
    record_property(f"OpInfo inputs of indexing and scans on {device}", len(samples))


@pytest.mark.parametrize(
    "info",
    [info for info in INFOS if info.error_inputs_func],
    ids=lambda info: info.full_name,
)
def test_error_inputs(info, device):
    check_error_inputs(info, device)


@pytest.mark.filterwarnings("ignore:The reduce argument")
@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
@pytest.mark.usefixtures("deterministic")
def test_other_forms_give_the_same(info, device):
    for sample in info.sample_inputs(device, torch.float32):
        args, kwargs = (sample.input, *sample.args), sample.kwargs
        with gemops.use():
            right = tensors_in(info(*cloned(args), **kwargs))
            if info.inplace_variant:
                written = cloned(args)
                assert info.inplace_variant(*written, **kwargs) is written[0]
                assert torch.equal(written[0], right[0])
            for sizes in ([0], right[0].shape) if info.supports_out else ():
                outs = [each.new_ones(sizes) for each in right]
                info(*args, **kwargs, out=outs if len(outs) > 1 else outs[0])
                torch.testing.assert_close(outs, right, rtol=0, atol=0)
    assert REACHES[info.name] in served()


def at(dim, *indices):
    return (*[slice(None)] * dim, *indices)


def one_each(x, dim):
    """An index that names no element twice."""
    return torch.ones_like(x).cumsum(dim).long().flip(dim) - 1


# `each` is an index of x's sizes, and `few` a vector.
ON_ANY_LAYOUT = {
    "embedding": lambda x, dim, each, few: functional.embedding(
        each % len(x), x.reshape(len(x), -1), padding_idx=0
    ),
    "index_select": lambda x, dim, each, few: x.index_select(dim, few),
    "gather": lambda x, dim, each, few: x.gather(dim, each),
    "index": lambda x, dim, each, few: x[at(dim, each)],
    "index_apart": lambda x, dim, each, few: x[few % len(x), ..., few[:, None] * 0 - 1],
    "index_pair": lambda x, dim, each, few: x[None][each * 0, each.flip(0) % len(x)],
    "index_put": lambda x, dim, each, few: x.index_put(
        (few % len(x),), x[0], accumulate=True
    ),
    "scatter": lambda x, dim, each, few: x.scatter(dim, one_each(x, dim), x * 2),
    "scatter_add": lambda x, dim, each, few: x.scatter_add(dim, each, x),
    "scatter_max": lambda x, dim, each, few: x.detach().scatter_reduce(
        dim, each, x.detach(), "amax", include_self=False
    ),
    "index_add": lambda x, dim, each, few: x.index_add(
        dim, few, x[at(dim, few)], alpha=2
    ),
    "index_fill": lambda x, dim, each, few: x.index_fill(dim, few, 3),
    **{op: lambda x, dim, *_, op=op: getattr(x, op)(dim) for op in SCANS},
    "sort": lambda x, dim, *_: x.sort(dim=dim, descending=True, stable=True),
    "topk": lambda x, dim, *_: x.detach().topk((x.size(dim) + 1) // 2, dim).values,
}


@pytest.mark.parametrize("name", ON_ANY_LAYOUT)
def test_any_layout(name, device):
    rng = random.Random(name)
    for _ in range(60):
        sizes = rng.choices([1, 2, 3, 5, 8], k=rng.randrange(2, 5))
        dtype = rng.choice([torch.float32, torch.bfloat16, torch.float64])
        x = any_layout(rng, sizes, dtype, device)
        x.new_empty(0).set_(x.untyped_storage()).normal_()
        dim = rng.randrange(len(sizes))
        each = any_layout(rng, sizes, torch.int64, device)
        each.new_empty(0).set_(each.untyped_storage()).random_(sizes[dim])
        few = torch.randint(sizes[dim], [14], device=device)[::2]
        try:
            check(ON_ANY_LAYOUT[name], (x.requires_grad_(), dim, each, few), {})
        except AssertionError as error:
            strides = f"{x.stride()} {each.stride()}"
            raise AssertionError(f"{dtype} {sizes} {strides} dim {dim}") from error
    assert served() & INDEXING


SUMS = {
    "index_add": lambda x, i: x.new_zeros(9, 33).index_add(0, i, x),
    "scatter_add": lambda x, i: x.new_zeros(9).scatter_add(0, i, x[:, 0]),
    "index_put": lambda x, i: x.new_zeros(9, 33).index_put((i,), x, accumulate=True),
    "cumsum": lambda x, i: x.flatten().cumsum(0),
}


@pytest.mark.parametrize("op", SUMS)
@pytest.mark.usefixtures("deterministic")
def test_sums_repeat_bit_for_bit(op, device):
    x = torch.randn(50_000, 33, device=device)
    indices = torch.randint(9, [len(x)], device=device)
    with on_gemops(include=op):
        first, *others = (SUMS[op](x, indices) for _ in range(4))
    assert all(torch.equal(first, other) for other in others)


@pytest.mark.parametrize("dtype", [torch.int64, torch.bool])
def test_an_index_may_be_on_the_cpu(dtype, device):
    x, index = torch.randn(3, 4, device=device), torch.tensor([1, 0, 1], dtype=dtype)
    right = x[index]
    with gemops.use():
        assert torch.equal(x[index], right)
    assert "index" in served()


READS_AND_WRITES = [
    lambda x, i: functional.embedding(i, x),
    lambda x, i: x.index_select(0, i),
    lambda x, i: x.gather(0, i[:, None]),
    lambda x, i: x[i],
    lambda x, i: x.index_put_((i,), x.new_ones(3)),
    lambda x, i: x.scatter_add_(0, i[:, None], x.clone()),
    lambda x, i: x.index_add_(0, i, x[:2].clone()),
    lambda x, i: x.index_fill_(0, i, 1),
]


@pytest.mark.parametrize("bad", [4, -5, 1 << 40])
@pytest.mark.parametrize("function", READS_AND_WRITES)
def test_a_bad_index_raises_what_pytorch_raises(function, bad):
    x, indices = torch.zeros(4, 3), torch.tensor([1, bad])
    with pytest.raises((IndexError, RuntimeError)) as theirs:
        function(x.clone(), indices)
    with gemops.use(), pytest.raises(theirs.type):
        function(x, indices)


def test_half_sums_do_not_stall(device):
    x = torch.full((6000, 2), 0.5, dtype=torch.float16, device=device)
    with on_gemops(include="cumsum"):
        sums = x.cumsum(0)
    assert torch.equal(sums[:, 1].cpu(), (torch.arange(1, 6001) / 2).half())


def test_a_negative_nan_is_above_infinity(device):
    x = torch.arange(300.0)
    x[40], x[250] = -torch.nan, torch.inf
    with on_gemops(include="topk"):
        assert x.to(device).topk(3).indices.tolist() == [40, 250, 299]
