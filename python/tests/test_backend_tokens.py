"""The back end on a step of generation: skinny products, and attention over a cache."""

import copy
import re

import pytest
import torch
import transformers
from torch.autograd import forward_ad
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import gemops
from compiling import assert_same, check_bits, compiled, explained
from support import HALVES, tensors_in

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
attend = functional.scaled_dot_product_attention
MODEL_DTYPES = [torch.float32, *HALVES]


def calls_of(function, *inputs, **options):
    """The names of the ops and fused functions that a call runs, with any repeats."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as p:
        function(*inputs, **options)
    return [event.name for event in p.events()]


def gated_block(x, residual, norm, gate, up, down, bias):
    h = x + residual
    wide = h.float()
    normed = norm * (wide * torch.rsqrt(wide.pow(2).mean(-1, True) + 1e-6)).to(x.dtype)
    hidden = functional.silu(functional.linear(normed, gate)) * (normed @ up)
    return h + functional.linear(hidden, down, bias)


def block_inputs(rows, dtype, device):
    sizes = [(rows, 64), (rows, 64), (64,), (96, 64), (64, 96), (64, 96), (64,)]
    return [(torch.randn(each, device=device) / 4).to(dtype) for each in sizes]


@pytest.mark.parametrize("dtype", MODEL_DTYPES, ids=str)
@pytest.mark.parametrize("rows", [1, 16])
def test_products_are_steps_with_the_unfused_bits(rows, dtype, device, capfd):
    def function(x, w, bias, v):
        y = functional.linear(x.sin(), w, bias).relu()
        return (y @ w) * 2, torch.mv(w, v + 1).exp(), (w @ x.T).abs()

    sizes = [(rows, 32), (48, 32), (48,), (32,)]
    inputs = [(torch.randn(each, device=device) / 4).to(dtype) for each in sizes]
    assert "unfused:" not in explained(function, inputs, capfd)
    check_bits(function, *inputs)


def test_a_block_is_one_function(device, capfd):
    inputs = block_inputs(4, torch.float32, device)
    text = explained(gated_block, inputs, capfd)
    assert " in 1 fused functions" in text
    assert "unfused:" not in text
    torch.testing.assert_close(compiled(gated_block)(*inputs), gated_block(*inputs))


def test_a_block_has_eagers_gradients(device):
    inputs = [each.requires_grad_() for each in block_inputs(4, torch.float32, device)]
    ours, right = (
        torch.autograd.grad(function(*inputs).sum(), inputs)
        for function in (compiled(gated_block), gated_block)
    )
    torch.testing.assert_close(ours, right)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, w: x.repeat(9, 1) @ w, "it may have more than 16 rows and columns"),
        (lambda x, w: x @ w.sin(), "its weight is computed"),
        (lambda x, w: x[:, ::2] @ w[::2, ::2], "its layout suits PyTorch's kernel"),
        (lambda x, w: torch.addmm(x, x, w, beta=2), "it scales its terms"),
        (lambda x, w: x.double() @ w.double(), "it is not in float32 or a half"),
    ],
)
def test_other_products_are_not_steps(function, reason, device, capfd):
    inputs = torch.randn(2, 64, device=device), torch.randn(64, 64, device=device)
    assert reason in explained(function, inputs, capfd)
    check_bits(function, *inputs)


def test_changing_rows_compile_once_and_choose_at_each_call(device):
    function = compiled(lambda x, w: (x.sin() @ w).relu(), options={"replay": False})
    w = torch.randn(32, 32, device=device)
    for rows in (2, 40, 16):
        x = torch.randn(rows, 32, device=device)
        torch._dynamo.mark_dynamic(x, 0)
        gemops.reset_stats()
        with torch.compiler.set_stance("default" if rows == 2 else "fail_on_recompile"):
            torch.testing.assert_close(function(x, w), (x.sin() @ w).relu())
        assert ("aten::mm" in gemops.stats()) == (rows <= 16)


def heads(device, *sizes, dtype=torch.float32):
    return torch.randn(sizes, device=device).to(dtype)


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


def test_a_constant_that_has_no_value_raises_eagers_error():
    function = compiled(lambda q: attend(q, q, q) + torch.arange(16) ** -1)
    with pytest.raises(RuntimeError, match=r"^Integers to negative integer powers"):
        function(heads("cpu", 1, 1, 1, 16))


def test_a_changing_batch_fuses_while_it_is_small(device, capfd):
    def function(x, w, kv):
        q = (x.sin() @ w).view(-1, 2, 1, 16)
        return attend(q, kv, kv).flatten(1).cos() @ w

    fused = compiled(function, options={"explain": True})
    w = torch.randn(32, 32, device=device) / 4
    for batch, compiles in ((2, True), (16, False), (17, True), (40, False)):
        x, kv = heads(device, batch, 32), heads(device, batch, 2, 8, 16)
        for each in (x, kv):
            torch._dynamo.mark_dynamic(each, 0)
        torch.testing.assert_close(fused(x, w, kv), function(x, w, kv))
        text = capfd.readouterr().err
        assert ("a graph has" in text) == compiles
        assert ("aten.mm" in text) == (batch == 17)


def test_equal_values_are_computed_once_but_returned_apart(device, capfd):
    def function(q, x):
        sums = [attend(q * x.cumsum(0), q, q) for _ in range(3)]
        return sum(sums), x.cummax(0)[0], x.cumprod(0), x.cumprod(0)

    inputs = heads(device, 1, 2, 1, 16), heads(device, 16)
    assert "1 of aten.cumsum" in explained(function, inputs, capfd)
    results = compiled(function)(*inputs)
    torch.testing.assert_close(results, function(*inputs))
    assert results[2].data_ptr() != results[3].data_ptr()


def test_constants_are_folded_unless_the_program_can_write_to_them(device, capfd):
    def function(q, kv, at):
        ranges = [torch.arange(n, device=device) for n in (8, 5, 6)]
        mask = ((ranges[0] * 2 - 3)[None] < at) & at.new_ones((), dtype=torch.bool)
        ranges[1].index_add_(0, at - 4, at)
        return attend(q, kv, kv, mask), ranges[1] + 1, ranges[2]

    at = torch.tensor([6], device=device)
    inputs = heads(device, 1, 2, 1, 16), heads(device, 1, 2, 8, 16), at
    text = explained(function, inputs, capfd)
    assert "1 of aten.arange" in text
    assert "new_ones" not in text
    fused = compiled(function)
    for _ in range(2):
        results = fused(*inputs)
        torch.testing.assert_close(results, function(*inputs))
        results[2].zero_()


def test_counters_advance_in_one_call(device):
    def function(q, a, b, c, read, copied, other):
        result = attend(q * a, q, q)
        other.copy_(copied)
        for counter in (a, b, c, read, copied):
            counter += 2
        return result * read

    counters = [torch.tensor([i], device=device) for i in range(6)]
    inputs = [heads(device, 1, 2, 1, 16), *counters]
    ours, theirs = copy.deepcopy(inputs), copy.deepcopy(inputs)
    fused = compiled(function, options={"replay": False})
    torch.testing.assert_close(fused(*ours), function(*theirs))
    assert_same(ours, theirs)
    assert calls_of(fused, *ours).count("aten::_foreach_add_") == 1


def test_an_outer_product_is_a_step_with_eagers_bits(device, capfd):
    def function(q, a, b):
        return attend(q, q, q), torch.bmm(a.mT, b) * 2

    inputs = heads(device, 1, 2, 1, 16), heads(device, 3, 1, 8), heads(device, 3, 1, 5)
    assert "bmm" not in explained(function, inputs, capfd)
    assert_same(compiled(function)(*inputs)[1], function(*inputs)[1])


SMALL = {
    "vocab_size": 128,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


def small_decoder(kind, layers, **options):
    sizes = {**SMALL, "head_dim": 16, "num_hidden_layers": layers, **options}
    if kind == "gpt2":
        sizes = {"vocab_size": 128, "n_embd": 64, "n_head": 4, "n_layer": layers}
    config = transformers.AutoConfig.for_model(kind, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(
    ("kind", "batch"),
    [("llama", 1), ("qwen3", 16), ("gemma2", 1), ("gpt2", 2)],
)
@torch.no_grad()
def test_a_decoders_layer_is_one_function_and_one_attention(kind, batch, device):
    def calls_in_a_step(layers):
        torch.compiler.reset()
        model = small_decoder(kind, layers).to(device)
        ids = torch.randint(128, (batch, 24), device=device)
        ours, theirs = (transformers.StaticCache(model.config, 32) for _ in range(2))
        for cache in (ours, theirs):
            model(ids[:, :20], past_key_values=cache)
        fused = compiled(model, options={"replay": False})
        for token in ids[:, 20:23].T.contiguous()[..., None]:
            torch.testing.assert_close(
                fused(token, past_key_values=ours).logits,
                model(token, past_key_values=theirs).logits,
            )
        calls = calls_of(fused, token, past_key_values=ours)
        return [each for each in calls if each.startswith("gemops::")]

    few, more = calls_in_a_step(2), calls_in_a_step(4)
    for name in few:
        more.remove(name)
    assert sorted(more) == ["gemops::append_and_attend"] * 2 + ["gemops::fused"] * 2


@torch.no_grad()
def test_a_sliding_window_that_fills_up(device):
    model = small_decoder("gemma3_text", 1, sliding_window=8).to(device)
    ids = torch.randint(128, (2, 11), device=device)
    ours, theirs = (transformers.StaticCache(model.config, 32) for _ in range(2))
    for cache in (ours, theirs):
        model(ids[:, :7], past_key_values=cache)
    fused = compiled(model)
    for token in ids[:, 7:].T.contiguous()[..., None]:
        torch.testing.assert_close(
            fused(token, past_key_values=ours).logits,
            model(token, past_key_values=theirs).logits,
        )


def test_a_deep_residual_stream_is_not_cut(device, capfd):
    """Each layer adds two steps to the stream, whose chain would pass the limit."""

    def function(x, kv, w):
        for _ in range(35):
            x = attend((x @ w).view(1, 1, 1, 16), kv, kv).view(1, 16) + x * 0.5
        return x

    inputs = heads(device, 1, 16), heads(device, 1, 1, 4, 16), heads(device, 16, 16)
    # The first product has no neighbour, and the last steps no product.
    text = explained(function, inputs, capfd)
    assert " in 35 fused functions" in text
    assert "unfused: 1 of aten.mm" in text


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
