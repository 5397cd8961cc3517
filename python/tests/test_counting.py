"""Masks, repeats, histograms, searches and bags, at sizes that span many tiles."""

import itertools
import random

import pytest
import torch
from torch.nn import functional

import gemops
from accuracy import check, outcome
from support import DTYPES, INTS, any_layout, on_gemops, tensors_in

SIZES = ([5], [4096], [4097], [3, 1, 5001], [9001, 2], [33, 7, 9, 20], [700_001])


def assert_same(function, *overloads):
    right = function()
    with on_gemops(*overloads):
        ours = function()
    torch.testing.assert_close(ours, right, rtol=0, atol=0, equal_nan=True)
    for own, other in zip(tensors_in(ours), tensors_in(right), strict=True):
        assert own.stride() == other.stride() or own.numel() == 0


def filled(rng, sizes, dtype, device, share=1.0):
    """Small whole numbers in any layout, of which about `share` are not zero."""
    x = any_layout(rng, sizes, dtype, device)
    stored = x.new_empty(0).set_(x.untyped_storage())
    values = torch.randint(1, 100, stored.shape) * (torch.rand(stored.shape) < share)
    stored.copy_(values)
    return x


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_masks(sizes, share, device):
    rng = random.Random(f"{sizes}{share}")
    for dtype in rng.sample(DTYPES, 3):
        x = filled(rng, sizes, dtype, device, 0.7)
        mask = filled(rng, sizes, torch.bool, device, share)
        source = filled(rng, sizes, dtype, device)
        first = mask[(..., *[0] * (len(sizes) - 1))]
        assert_same(x.nonzero, "aten::nonzero")
        assert_same(mask.flatten()[1:].nonzero, "aten::nonzero")
        assert_same(lambda: x.masked_select(mask[..., :1]), "aten::masked_select")  # noqa: B023
        assert_same(lambda: x.masked_scatter(mask, source), "aten::masked_scatter")  # noqa: B023
        assert_same(lambda: x.clone().masked_scatter_(mask, source))  # noqa: B023
        assert_same(lambda: (x[mask], x[first], x[None, mask]), "aten::index.Tensor")  # noqa: B023
        assert_same(lambda: x.clone().index_put_((mask,), source[mask]))  # noqa: B023


def test_masks_among_other_indices(device):
    x = torch.randn(6, 5, 4, 3, device=device)
    mask = torch.zeros(5, 4, dtype=torch.bool, device=device)
    mask[[0, 2, 4], [3, 1, 1]] = True
    three = torch.tensor([2, 0, 1], device=device)
    assert_same(lambda: (x[:, mask], x[three, mask], x[..., mask, three]))
    assert_same(lambda: x[:, mask.cpu()])
    with gemops.use(), pytest.raises(IndexError, match="shape of the mask"):
        x[mask]


@pytest.mark.cuda
def test_assigning_a_number_by_a_mask_can_be_captured():
    x = torch.arange(6.0, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with on_gemops(), torch.cuda.graph(graph):
        x[x > 2] = -1
    graph.replay()
    assert x.tolist() == [0, 1, 2, -1, -1, -1]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize(
    ("count", "most"), [(1, 9), (30_000, 2), (9000, 40), (7, 30_000)]
)
def test_repeats(count, most, dtype, device):
    repeats = torch.randint(most, [2 * count], dtype=dtype, device=device)[::2]
    x = torch.randn(count, 3, device=device)
    size = int(repeats.sum())
    assert_same(
        lambda: x.repeat_interleave(repeats, 0), "aten::repeat_interleave.Tensor"
    )
    assert_same(lambda: torch.repeat_interleave(repeats, output_size=size))


@pytest.mark.parametrize("dtype", INTS, ids=str)
@pytest.mark.parametrize("bins", [1, 100, 20_000])
@pytest.mark.parametrize("ordered", [False, True])
def test_histograms(bins, dtype, ordered, device):
    x = torch.randint(min(bins, torch.iinfo(dtype).max), [400_001], dtype=dtype)
    weights = torch.randint(-4, 5, x.shape).float()
    right = x.bincount(minlength=7), x.bincount(weights), x.bincount(weights.half())
    x, weights = x.to(device), weights.to(device)
    torch.use_deterministic_algorithms(ordered)
    try:
        with on_gemops("aten::bincount"):
            ours = (
                x.bincount(minlength=7),
                x.bincount(weights),
                x.bincount(weights.half()),
            )
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(ours, right, rtol=0, atol=0, check_device=False)


@pytest.mark.filterwarnings("ignore:torch.searchsorted")
@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
@pytest.mark.parametrize("length", [0, 1, 16, 17, 1000])
def test_searches(length, dtype, device):
    rng = random.Random(length)
    tables = filled(rng, [3, length], dtype, device).clone()
    values = filled(rng, [3, 2001], dtype, device).clone()
    if dtype.is_floating_point:
        tables[1:, : length // 3] = values[:, ::7] = torch.nan
    tables = tables.sort().values
    for right, out_int32 in itertools.product([False, True], repeat=2):
        options = {"right": right, "out_int32": out_int32}
        assert_same(lambda: torch.searchsorted(tables, values, **options))  # noqa: B023
        assert_same(lambda: torch.bucketize(values, tables[2], **options))  # noqa: B023
    assert_same(lambda: torch.bucketize(values + 0.5, tables[0]))
    for invert in (False, True):
        right = (values[..., None] == tables[1]).any(-1) ^ invert
        with on_gemops("aten::isin.Tensor_Tensor"):
            assert torch.equal(
                torch.isin(values, tables[1].flip(0), invert=invert), right
            )


BAD_CALLS = {
    "source": lambda: torch.ones(3).masked_scatter(torch.ones(3) > 0, torch.ones(2)),
    "repeat": lambda: torch.repeat_interleave(torch.tensor([3, -1, 2])),
    "size": lambda: torch.repeat_interleave(torch.tensor([3, 2]), output_size=4),
    "bin": lambda: torch.tensor([3, -1], dtype=torch.int8).bincount(),
    "row": lambda: functional.embedding_bag(torch.tensor([[0, 5]]), torch.ones(5, 2)),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_bad_data_raises_what_pytorch_raises(name):
    with pytest.raises((IndexError, RuntimeError)) as theirs:
        BAD_CALLS[name]()
    with gemops.use(), pytest.raises(theirs.type):
        BAD_CALLS[name]()


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str
)
@pytest.mark.parametrize("mode", ["sum", "weighted", "mean", "max"])
@pytest.mark.parametrize(("width", "bags"), [(1, 50), (37, 3), (64, 9000), (200, 300)])
def test_bags(width, bags, mode, dtype, device):
    """Row 0 is common, so that its gradient is a long bag."""
    if (mode, dtype, device) == ("max", torch.bfloat16, "cuda"):
        dtype = torch.float16  # PyTorch has no backward for the other half.
    weight = torch.randn(500, width, dtype=dtype, device=device, requires_grad=True)
    indices = torch.randint(-200, 500, [20_000], device=device).clamp_min(0)
    offsets = torch.randint(len(indices), [bags], device=device).sort().values
    offsets[0] = 0
    factors = torch.randn_like(indices, dtype=dtype) if mode == "weighted" else None
    for padding, index_dtype in ((None, torch.int32), (7, torch.int64)):
        arguments = indices.to(index_dtype), weight, offsets.to(index_dtype)
        options = {"per_sample_weights": factors, "padding_idx": padding}
        options["mode"] = mode.replace("weighted", "sum")
        if dtype != torch.float64:
            check(functional.embedding_bag, arguments, options)
            continue
        # Nothing is wider to judge by, and eager's sums of 6,000 terms round too.
        right = outcome(functional.embedding_bag, arguments, options)
        with gemops.use():
            ours = outcome(functional.embedding_bag, arguments, options)
        torch.testing.assert_close(ours, right, rtol=1e-12, atol=1e-12)
    is_left = (mode, device) == ("max", "cuda")
    left = {"aten::_embedding_bag_dense_backward"} if is_left else set()
    assert set(gemops.fallback_reasons()) == left
    assert gemops.stats()["aten::_embedding_bag"]["handled"] == 2


@pytest.mark.parametrize("name", ["_embedding_bag", "_embedding_bag_forward_only"])
@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64], ids=str
)
def test_a_bag_saves_what_pytorch_saves(name, dtype, device):
    """Compiled graphs check these sizes, and PyTorch's backward may read the values."""
    indices = torch.tensor([1, 2, 3, 2, 5, 6], device=device)
    weights = (
        torch.randn(10, 4, dtype=dtype, device=device),
        torch.randn(4, 10, dtype=dtype, device=device).t(),
    )
    for weight, mode, has_last, padding in itertools.product(
        weights, range(3), [False, True], [-1, 2]
    ):
        offsets = torch.tensor([0, 2, 2, 5, 6][: 4 + has_last], device=device)
        arguments = (
            weight,
            indices,
            offsets,
            False,
            mode,
            False,
            None,
            has_last,
            padding,
        )
        right = getattr(torch.ops.aten, name)(*arguments)
        with on_gemops():
            ours = getattr(torch.ops.aten, name)(*arguments)
        assert [(t.shape, t.dtype) for t in ours] == [(t.shape, t.dtype) for t in right]
        assert torch.equal(ours[1], right[1])
        assert mode == 0 or torch.equal(ours[2][:4], right[2][:4])
        assert mode != 1 or torch.equal(ours[3][:4], right[3][:4])


@pytest.mark.cuda
def test_a_gpu_takes_the_first_offset_of_bags_for_0():
    table = torch.randn(4, 3, device="cuda")
    indices, offsets = torch.tensor([[0, 3, 1], [1, 1, 2]], device="cuda")
    with on_gemops():
        ours = functional.embedding_bag(indices, table, offsets)
    assert torch.equal(ours, table[indices])


def test_a_negative_repeat_raises_at_once(device):
    """The sum is not negative. A program may catch the error, and go on."""
    repeats = torch.tensor([4, -1], device=device)
    with gemops.use():
        with pytest.raises(RuntimeError, match="negative"):
            torch.repeat_interleave(repeats)
        assert torch.repeat_interleave(repeats + 1).tolist() == [0] * 5
