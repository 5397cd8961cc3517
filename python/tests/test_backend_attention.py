"""The back end on attention with few queries, and on the update of its cache."""

import copy
import re

import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import gemops
from compiling import assert_same, calls_of, compiled, explained, heads
from support import tensors_in

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
attend = functional.scaled_dot_product_attention


def assert_as_accurate(ours, eager, exact):
    """No further from float64 than eager is, but for a last bit."""
    assert (ours.dtype, ours.shape) == (eager.dtype, eager.shape)
    allowed = (eager - exact).abs().max() + 4 * torch.finfo(ours.dtype).eps
    assert (ours - exact).abs().max() <= allowed


def widened(tensors):
    return [each.double() if each.is_floating_point() else each for each in tensors]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("queries", [1, 5])
@pytest.mark.parametrize("form", ["plain", "causal", "bool", "additive"])
def test_few_queries_run_on_our_attention(form, queries, dtype, device, capfd):
    def function(q, k, v, *mask):
        options = {"is_causal": form == "causal", "scale": 0.3, "enable_gqa": True}
        return attend(q.transpose(1, 2), k, v, *mask, **options)

    inputs = [heads(device, 2, queries, 4, 16, dtype=dtype)]
    inputs += (heads(device, 2, 2, 24, 16, dtype=dtype) for _ in range(2))
    scores = heads(device, 2, 1, queries, 24, dtype=dtype)
    inputs += {"bool": [scores > 0], "additive": [scores]}.get(form, [])
    assert "gemops: 1 of attention" in explained(function, inputs, capfd)
    fused = compiled(function, options={"replay": False})
    ours, eager = fused(*inputs), function(*inputs)
    assert_as_accurate(ours, eager, function(*widened(inputs)))
    assert_same(ours, torch.empty_like(eager).copy_(ours))  # It has eager's strides.
    assert not any("scaled_dot" in name for name in calls_of(fused, *inputs))


def test_dynamic_sizes_run_on_our_attention_while_the_heads_fit(device, capfd):
    def function(q, k, v):
        return attend(q, k, v, enable_gqa=True)

    fused = compiled(function, dynamic=True, options={"explain": True})
    for length, width, says in (
        (24, 16, "1 of attention"),
        (40, 16, ""),
        (24, 264, ""),
    ):
        inputs = [heads(device, 3, 4, 1, width)]
        inputs += (heads(device, 3, 2, length, width) for _ in range(2))
        torch.testing.assert_close(fused(*inputs), function(*inputs))
        text = capfd.readouterr().err
        assert "".join(re.findall("1 of attention", text)) == says
        assert ("a graph has" in text) == (length == 24)


def on_the_math_kernel(q, kv):
    with sdpa_kernel(SDPBackend.MATH):
        return attend(q, kv, kv)


@pytest.mark.parametrize(
    "function",
    [
        lambda q, kv: attend(q.repeat(1, 1, 17, 1), kv, kv),
        lambda q, kv: attend(q[0], kv[0], kv[0]),
        lambda q, kv: attend(q, kv[:1], kv[:1]),
        lambda q, kv: attend(q, kv, kv.repeat(1, 1, 1, 17)),
        lambda q, kv: attend(q.double(), kv.double(), kv.double()),
        lambda q, kv: attend(q, kv, kv, dropout_p=0.5),
        on_the_math_kernel,
    ],
)
def test_other_attention_stays_pytorchs(function, device, capfd):
    inputs = heads(device, 2, 2, 1, 16), heads(device, 2, 2, 8, 16)
    assert "of attention" not in explained(function, inputs, capfd)
    results = []
    for each in (compiled(function), function):
        torch.manual_seed(1)
        results.append(each(*inputs))
    torch.testing.assert_close(*results)


@pytest.mark.cuda
def test_a_gpu_leaves_a_large_cache_of_halves_unless_it_is_masked(capfd):
    length = 1 << 17
    q, cache = (heads("cuda", 1, 2, size, 64).half() for size in (1, length))
    mask = torch.rand(1, length, device="cuda") > 0.5
    assert "of attention" not in explained(
        lambda q, c: attend(q, c, c), [q, cache], capfd
    )
    masked = explained(lambda q, c, m: attend(q, c, c, m), [q, cache, mask], capfd)
    assert "of attention" in masked


def test_attention_with_a_gradient_stays_pytorchs(device, capfd):
    q = heads(device, 2, 2, 1, 16).requires_grad_()
    assert "of attention" not in explained(lambda q: attend(q, q, q), [q], capfd)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_attention_keeps_a_tangent():
    def tangent(q, keys, values):
        with forward_ad.dual_level():
            result = attend(forward_ad.make_dual(q, q), keys, values)
            return forward_ad.unpack_dual(result).tangent

    # With values of another width, PyTorch picks a kernel that has such a derivative.
    inputs = [heads("cpu", 1, 2, *sizes) for sizes in ((1, 16), (8, 16), (8, 4))]
    torch.testing.assert_close(compiled(tangent)(*inputs), tangent(*inputs))


def test_attention_follows_autocast(device, capfd):
    def function(q, kv, mask):
        with torch.autocast(device, torch.bfloat16):
            return attend(q, kv, kv, mask)

    inputs = [heads(device, 1, 2, *sizes) for sizes in ((1, 16), (8, 16), (1, 8))]
    assert "gemops: 1 of attention" in explained(function, inputs, capfd)
    exact = function(*widened(each.bfloat16() for each in inputs))
    assert_as_accurate(compiled(function)(*inputs), function(*inputs), exact)


def repeated(x, times):
    batch, count, length, width = x.shape
    expanded = x[:, :, None].expand(batch, count, times, length, width)
    return expanded.reshape(batch, count * times, length, width)


def rotated(x, cos, sin):
    return x * cos + torch.cat((-x[..., 8:], x[..., :8]), -1) * sin


def rotated_otherwise(x, cos, sin):
    first, second = x.chunk(2, -1)
    return sin * torch.cat((-second, first), 3) + cos * x


def by_index_copy(cache, at, rows):
    cache.index_copy_(2, at, rows)


def by_index_put(cache, at, rows):
    cache[:, :, at - 12] = rows


def cache_inputs(device, queries=1, dtype=torch.float32, cache_heads=2):
    """For a function of (q, k, v, keys, values, at, cos, sin)."""
    sizes = [(2, 4, queries, 16), *[(2, cache_heads, n, 16) for n in (queries,) * 2]]
    sizes += [(2, cache_heads, 12, 16)] * 2
    at = torch.arange(queries, device=device) + 5
    angles = heads(device, 2, 1, queries, 16)
    tables = (angles.cos().to(dtype), angles.sin().to(dtype))
    return [*(heads(device, *each, dtype=dtype) for each in sizes), at, *tables]


def over_cache(q, keys, values, at):
    mask = torch.arange(12, device=q.device) <= at[:, None]
    times = q.shape[1] // keys.shape[1]
    return attend(q, repeated(keys, times), repeated(values, times), mask)


def step_with(rotate, write):
    def step(q, k, v, keys, values, at, cos, sin):
        write(keys, at, rotate(k, cos, sin))
        write(values, at, v)
        return over_cache(rotate(q, cos, sin), keys, values, at)

    return step


@pytest.mark.parametrize(
    ("rotate", "write", "queries", "dtype", "cache_heads"),
    [
        (rotated, by_index_copy, 1, torch.bfloat16, 2),
        (rotated, by_index_copy, 3, torch.float16, 1),
        (rotated_otherwise, by_index_put, 1, torch.float32, 4),
        (rotated_otherwise, by_index_put, 3, torch.bfloat16, 2),
    ],
)
def test_rotation_and_append_move_into_attention(
    rotate, write, queries, dtype, cache_heads, device, capfd
):
    step = step_with(rotate, write)
    inputs = cache_inputs(device, queries, dtype, cache_heads)
    text = explained(step, copy.deepcopy(inputs), capfd)
    assert "gemops: 1 of append_and_attend, with the rotation" in text
    assert not re.search("index|clone|cat", text)

    ours, theirs = copy.deepcopy(inputs), copy.deepcopy(inputs)
    step(*theirs)
    q, _, _, keys, values, at, cos, sin = theirs
    apart = compiled(over_cache)(rotate(q, cos, sin), keys, values, at)
    result = compiled(step)(*ours)
    assert_same((result.contiguous(), ours), (apart.contiguous(), theirs))


def reads_the_cache_between(q, k, v, keys, values, at, cos, sin):
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return keys.sum(2), over_cache(q, keys, values, at)


def attends_twice(q, k, v, keys, values, at, cos, sin):
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return over_cache(q, keys, values, at), over_cache(q + 1, keys, values, at)


def writes_after(q, k, v, keys, values, at, cos, sin):
    result = over_cache(q, keys, values, at)
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return result


def writes_apart(q, k, v, keys, values, at, cos, sin):
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at - 1, v)
    return over_cache(q, keys, values, at)


def queries_from_the_cache(q, k, v, keys, values, at, cos, sin):
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return over_cache(keys[:, :, 5:6], keys, values, at)


def attends_to_a_part(q, k, v, keys, values, at, cos, sin):
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return attend(q[:, :2], keys[:, :, 1:], values[:, :, 1:])


def changes_the_rows_between(q, k, v, keys, values, at, cos, sin):
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    k.index_fill_(2, at - 5, 3)
    return over_cache(q, keys, values, at)


def changes_the_angles_between(q, k, v, keys, values, at, cos, sin):
    k = rotated(k, cos, sin)
    cos.index_fill_(2, at - 5, 0.5)
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return over_cache(rotated(q, cos, sin), keys, values, at)


def has_two_angles(q, k, v, keys, values, at, cos, sin):
    keys.index_copy_(2, at, rotated(k, sin, cos))
    values.index_copy_(2, at, v)
    return over_cache(rotated(q, cos, sin), keys, values, at)


def turns_the_other_way(q, k, v, keys, values, at, cos, sin):
    def rotate(x, cos, sin):
        return x * cos + torch.cat((-x[..., :8], x[..., 8:]), -1) * sin

    return step_with(rotate, by_index_copy)(q, k, v, keys, values, at, cos, sin)


def returns_the_rotated_key(q, k, v, keys, values, at, cos, sin):
    k = rotated(k, cos, sin)
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return over_cache(rotated(q, cos, sin), keys, values, at), k


def counts_its_position(q, k, v, keys, values, at, cos, sin):
    positions = torch.arange(1, device=q.device) + at
    at.add_(1)
    keys.index_copy_(2, positions, k)
    values.index_copy_(2, positions, v)
    return over_cache(q, keys, values, at)


@pytest.mark.parametrize(
    ("step", "kinds"),
    [
        (reads_the_cache_between, ["attention"]),
        (attends_twice, ["append_and_attend", "attention"]),
        (writes_after, ["attention"]),
        (writes_apart, ["attention"]),
        (queries_from_the_cache, ["attention"]),
        (attends_to_a_part, ["attention"]),
        (changes_the_rows_between, ["attention"]),
        (changes_the_angles_between, ["append_and_attend"]),
        (has_two_angles, ["append_and_attend"]),
        (turns_the_other_way, ["append_and_attend"]),
        (returns_the_rotated_key, ["append_and_attend, with the rotation"]),
        (counts_its_position, ["append_and_attend"]),
    ],
)
def test_only_what_is_safe_moves(step, kinds, device, capfd):
    ours, theirs = (copy.deepcopy(each) for each in [cache_inputs(device)] * 2)
    result = compiled(step, options={"explain": True})(*ours)
    assert re.findall(r"gemops: 1 of (.*)", capfd.readouterr().err) == kinds
    torch.testing.assert_close(tensors_in(result), tensors_in(step(*theirs)))
    assert_same(ours, theirs)


@pytest.mark.parametrize("sizes", [(), (1,)])
def test_a_counter_is_the_position_with_no_kernel(sizes, device, capfd):
    def step(q, k, v, keys, values, at):
        positions = torch.arange(1, device=device) + at
        keys.index_copy_(2, positions, k)
        values.index_copy_(2, positions, v)
        return attend(q, keys, values, enable_gqa=True)

    inputs = [*cache_inputs(device)[:5], torch.full(sizes, 7, device=device)]
    ours, theirs = copy.deepcopy(inputs), copy.deepcopy(inputs)
    result = compiled(step, options={"explain": True})(*ours)
    assert " in 0 fused functions" in capfd.readouterr().err
    torch.testing.assert_close(result, step(*theirs))
    assert_same(ours, theirs)


@pytest.mark.parametrize("position", [12, -1])
def test_a_position_outside_the_cache_raises_eagers_error(position):
    step, inputs = step_with(rotated, by_index_copy), cache_inputs("cpu")
    inputs[5].fill_(position)
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(step)(*inputs)


def only_the_keys_wrap(q, k, v, keys, values, at, *_):
    keys[:, :, at] = k
    values.index_copy_(2, at, v)
    return over_cache(q, keys, values, at)


def looks_up_too_short_a_mask(q, k, v, keys, values, at, cos, _):
    keys.index_copy_(2, at, k)
    values.index_copy_(2, at, v)
    return attend(q, keys, values, cos[:, 0, 0, :12][at], enable_gqa=True)


@pytest.mark.parametrize(
    ("step", "position"), [(only_the_keys_wrap, -1), (looks_up_too_short_a_mask, 5)]
)
def test_rows_that_are_written_before_an_error_stay_written(step, position):
    inputs = cache_inputs("cpu")
    inputs[5].fill_(position)
    ours, theirs = (copy.deepcopy(inputs) for _ in range(2))
    for function, own in ((compiled(step), ours), (step, theirs)):
        with pytest.raises(IndexError):
            function(*own)
    assert not torch.equal(theirs[3], inputs[3])
    assert_same(ours, theirs)


@pytest.mark.cuda
def test_a_step_with_our_attention_replays():
    step = step_with(rotated, by_index_copy)
    ours, theirs = (copy.deepcopy(each) for each in [cache_inputs("cuda")] * 2)
    for each in ours[3:5]:
        torch._dynamo.mark_static_address(each)
    fused = compiled(step, options={"replay": True})
    for _ in range(6):
        torch.testing.assert_close(fused(*ours), step(*theirs))
        for inputs in (ours, theirs):
            inputs[5] += 1
        gemops.wait_for_kernels()
    assert_same(ours, theirs)
    assert gemops.replay_stats().replayed > 0
