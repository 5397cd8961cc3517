"""torch.compile(backend="gemops"), against the same ops one by one."""

import copy
import itertools
import random
import re
import textwrap
from unittest import mock

import pytest
import torch
from torch.nn import functional

import gemops
from gemops._backend import segments
from support import any_layout, finish, start_python, tensors_in


@pytest.fixture(autouse=True)
def _forget_graphs():
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, backend="gemops", fullgraph=True, **options)


def explained(function, inputs, capfd):
    compiled(function, options={"explain": True})(*inputs)
    return capfd.readouterr().err


def passes(explanation):
    return re.findall(r"^(?:map|rows|columns|whole)\b.*", explanation, re.MULTILINE)


def assert_same(ours, right):
    for a, b in zip(tensors_in(ours), tensors_in(right), strict=True):
        torch.testing.assert_close(a, b, rtol=0, atol=0, equal_nan=True)
        if a.numel() > 1:
            moving = [dim for dim, size in enumerate(a.shape) if size > 1]
            assert [a.stride(d) for d in moving] == [b.stride(d) for d in moving]


def check_bits(function, *inputs, **options):
    """Results and written inputs have the unfused bits, on each tier."""
    fused = compiled(function, **options)
    for _ in range(2):
        theirs, ours = copy.deepcopy(inputs), copy.deepcopy(inputs)
        with gemops.use():
            right = function(*theirs)
        assert_same((fused(*ours), ours), (right, theirs))
        assert gemops.wait_for_kernels().failed == 0


def test_is_found_without_an_import():
    program = """
        import torch
        print(torch.compile(lambda x: x * 2 + 1, backend="gemops")(torch.ones(2)))
    """
    stdout, _ = finish(start_python("-c", textwrap.dedent(program)))
    assert stdout == "tensor([3., 3.])\n"


def test_each_step_rounds(device):
    x = torch.tensor([1 + 2**-12, 2049, 70000], device=device)
    lost = compiled(lambda x: x - x.half().float())(x)
    assert lost.tolist() == [2**-12, 1, -torch.inf]


def test_nothing_is_contracted(device):
    factor = 1 + 2**-12

    def shares(x):
        y = x * factor
        return torch.exp(y - y.amax())

    x = torch.tensor([1, factor * 2**40], device=device)
    assert compiled(shares)(x).tolist() == [0, 1]


def test_writes_keep_their_order(device):
    h = torch.arange(7.0, device=device)[:, None].repeat(1, 3)
    compiled(lambda h: h[2:].copy_(h[:-2].clone()))(h)
    assert h[:, 0].tolist() == [0, 1, 0, 1, 2, 3, 4]


def test_an_identity_is_new_memory(device):
    x = torch.ones(4, device=device)
    compiled(lambda x: x * 1 - 0)(x).fill_(7)
    assert x.tolist() == [1] * 4


def test_python_floats_are_arguments(device):
    bounded = compiled(lambda x, t: (x * t).clamp(max=t + 1))
    x = torch.tensor([1.0, 64.0], device=device)
    for t in (0.5, 1.5, 2.5, 6.0):
        assert bounded(x, t).tolist() == [t, t + 1]


def test_indices_are_logical(device):
    x = torch.zeros(2, 3, 5, 4, device=device).to(memory_format=torch.channels_last)
    x[1, 0, 3, 2] = -6
    assert compiled(lambda x: x.abs().argmax())(x) == 74


def test_results_alias_as_in_eager(device):
    def views(x):
        y = x.exp() + 1
        return y, y[0], x.t(), y.clone()

    x = torch.rand(3, 4, device=device)
    y, row, turned, own = compiled(views)(x)
    assert row.data_ptr() == y.data_ptr() != own.data_ptr()
    assert turned.data_ptr() == x.data_ptr()


def test_inputs_may_swap(device):
    def swap(a, b):
        old = a * 1
        a.copy_(b * 1)
        b.copy_(old)
        return a + b

    check_bits(swap, torch.rand(99, device=device), torch.rand(99, device=device))


_STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b.sum(-1, keepdim=True).gt(1e30).logical_not(),
    lambda a, b: a - b * 0.3,
    lambda a, b: a / 7,
    lambda a, b: 1 - a,
    lambda a, b: torch.where(a > b, a, b),
    lambda a, b: a.float().sigmoid(),
    lambda a, b: a.to(torch.bfloat16),
    lambda a, b: a.clamp(0, 9).to(torch.int32) // 2,
    lambda a, b: a.masked_fill(b < 1, 3),
    lambda a, b: a.add_(1),
    lambda a, b: a.mul_(b.to(a.dtype)),
    lambda a, b: a[..., ::2].mul_(2),
    lambda a, b: a.transpose(0, -1),
    lambda a, b: a.transpose(0, -1).contiguous().transpose(0, -1),
    lambda a, b: a[None].expand(2, *a.shape)[1],
    lambda a, b: a.reshape(-1).reshape(a.shape),
    lambda a, b: torch.cat([a[..., 1:], -a[..., :1]], -1),
    lambda a, b: a - a.amax(-1, keepdim=True),
    lambda a, b: a.cumsum(0).gt(1e30) + a,
    lambda a, b: torch.zeros_like(a) + b,
    lambda a, b: a.half().amin().float() + b.flip(0),
    lambda a, b: a.flip(-1),
]


def check_random_graph(seed, device):
    rng = random.Random(seed)
    sizes = [rng.choice([0, 1, 2, 3, 3, 8, 8, 33]) for _ in range(rng.randint(1, 3))]
    dtypes = [torch.float32, torch.float32, torch.float16, torch.bfloat16, torch.int64]
    inputs = [
        torch.empty_like(any_layout(rng, own, rng.choice(dtypes), device)).random_(5)
        for own in (sizes, sizes, [rng.choice([1, size]) for size in sizes])
    ]
    recipe, values = [], copy.deepcopy(inputs)
    while len(recipe) < 10:
        call = (
            rng.choice(_STEPS),
            rng.randrange(len(values)),
            rng.randrange(len(values)),
        )
        try:
            values.append(call[0](values[call[1]], values[call[2]]))
        except (RuntimeError, IndexError):
            continue
        recipe.append(call)

    def function(*inputs):
        values = list(inputs)
        for step, a, b in recipe:
            values.append(step(values[a], values[b]))
        return [each * 1 for each in values[-3:]]

    # Large tensors are scheduled with more care.
    with mock.patch.object(segments, "_LARGE", 1 if seed % 2 else segments._LARGE):
        check_bits(function, *inputs, dynamic=seed % 4 == 0)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed, device):
    check_random_graph(seed, device)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30, 1000))
def test_many_random_graphs(seed, device):
    check_random_graph(seed, device)


def rms_norm_of_sum(x, residual, weight):
    h = x + residual
    wide = h.float()
    wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
    return weight * wide.to(x.dtype), h


def rotary(x, cos, sin):
    x = x.view(6, -1, 16).transpose(0, 1)
    turned = torch.cat((-x[..., 8:], x[..., :8]), -1)
    return x * cos[:, :16] + turned * sin[:, :16]


@pytest.mark.parametrize("function", [rms_norm_of_sum, rotary])
def test_is_one_pass(function, device, capfd):
    inputs = [torch.randn(6, 64, device=device).bfloat16() for _ in range(3)]
    assert len(passes(explained(function, inputs, capfd))) == 1


def test_explains_what_is_left(device, capfd):
    x = torch.rand(4, 4, device=device)
    text = explained(lambda x: ((x @ x).relu() * 2).cfloat().exp(), [x], capfd)
    assert "1 of aten.mm.default, as no fused group has such a step" in text
    assert "aten.exp.default, as gemops has no torch.complex64" in text
    assert passes(text) == ["map [16]: relu mul; reads 1, writes 1"]


def test_an_unknown_option_is_refused():
    with pytest.raises(Exception, match="no option 'fast'"):
        compiled(torch.exp, options={"fast": True})(torch.ones(1))


def test_new_sizes_and_numbers_build_no_kernels(device):
    def function(x, scale):
        return (x * scale).tanh().view(-1)[: x.shape[0] // 2 + 1] + x.shape[1]

    fused = compiled(function, dynamic=True)
    fused(torch.rand(20, 9, device=device), 0.25)
    before = gemops.wait_for_kernels()
    for rows in (21, 50, 1000):
        x = torch.rand(rows, 7, device=device)
        torch.testing.assert_close(fused(x, 1 / rows), function(x, 1 / rows))
    assert gemops.wait_for_kernels() == before


def check_gradients(function, *inputs, tolerance=1e-5, **options):
    def run(each):
        torch.manual_seed(1)
        result = each(*inputs)
        wanted = [x for x in inputs if x.requires_grad]
        return result, torch.autograd.grad(result, wanted, torch.rand_like(result))

    fused = compiled(function, **options)
    first = run(fused)
    torch.testing.assert_close(first, run(function), rtol=tolerance, atol=tolerance)
    gemops.wait_for_kernels()
    assert_same(run(fused), first)


def leaf(*sizes, device, dtype=torch.float32):
    return torch.randn(sizes, device=device, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, w: rms_norm_of_sum(x, y, w)[0],
        lambda x, y, w: rotary(x, y, y * w),
        lambda x, y, w: functional.layer_norm(x + y, [64], w, w).relu(),
        lambda x, y, w: functional.rms_norm(x + y, [64], w, 1e-5),
        lambda x, y, w: (x * w + y).softmax(-1) * y,
        lambda x, y, w: functional.dropout(functional.gelu(x + w), 0.25) + y,
        lambda x, y, w: functional.batch_norm(x, None, None, w, w, True).relu() + y,
        lambda x, y, w: functional.batch_norm(x, *y.detach()[:2].exp(), w, w) + y,
    ],
)
def test_gradients(function, dynamic, device):
    inputs = [leaf(*sizes, device=device) for sizes in ([6, 64], [6, 64], [64])]
    check_gradients(function, *inputs, dynamic=dynamic)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("ignored", [-100, 0])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy(reduction, ignored, dtype, device):
    def loss(scores, target):
        rows = scores.float().view(-1, 301)
        return functional.cross_entropy(
            rows, target, reduction=reduction, ignore_index=ignored
        )

    target = torch.tensor([0, 300, ignored, 7, 7, 1], device=device)
    scores = leaf(2, 3, 301, device=device, dtype=dtype)
    check_gradients(loss, scores, target, tolerance=max(torch.finfo(dtype).eps, 1e-5))


def test_a_loss_keeps_no_log_probabilities(device):
    scores = leaf(8, 1000, device=device, dtype=torch.bfloat16)
    target = torch.arange(8, device=device)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, id):
        compiled(lambda s, t: functional.cross_entropy(s.float(), t))(scores, target)
    assert sum(each.nbytes for each in saved) < 1.1 * scores.nbytes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_channels_last_batch_norm(dtype, device):
    def block(x, weight, bias):
        images = x.permute(0, 3, 1, 2) + 3
        return functional.batch_norm(images, None, None, weight, bias, True).relu()

    x = leaf(40, 9, 9, 8, device=device, dtype=dtype)
    affine = [leaf(8, device=device) for _ in range(2)]
    check_gradients(block, x, *affine, tolerance=max(torch.finfo(dtype).eps, 1e-4))


def test_gathered_log_probabilities(device):
    def chosen(scores, index):
        return (scores / 0.7).log_softmax(-1).gather(-1, index)

    index = torch.randint(50, (3, 4, 2), device=device)
    check_gradients(chosen, leaf(3, 4, 50, device=device), index)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x, i: 1 + i // (i - 5), RuntimeError, "ZeroDivisionError"),
        (
            lambda x, i: (x.half() * 2).masked_fill(x < 2, i[1] * -1e9),
            RuntimeError,
            "without overflow",
        ),
        (lambda x, i: functional.cross_entropy(x * 2, i), IndexError, "Target 5"),
        (lambda x, i: functional.cross_entropy(x * 2, -i), IndexError, "Target -1"),
        (lambda x, i: x.log_softmax(1).gather(1, i[:, None]), RuntimeError, "index 5"),
    ],
)
def test_errors_are_still_raised(function, error, message):
    with pytest.raises(error, match=message):
        compiled(function)(torch.rand(2, 3), torch.tensor([1, 5]))


def test_a_list_of_tensors_is_updated_in_place(device, capfd):
    def step(weights, moments, grads):
        torch._foreach_add_(moments, grads, alpha=0.1)
        scale = torch._foreach_add(torch._foreach_abs(grads), 1e-3)
        torch._foreach_addcdiv_(weights, moments, scale, [-0.1, -0.2])

    lists = [[torch.randn(n, device=device) for n in (5, 900)] for _ in range(3)]
    check_bits(step, *lists)
    torch.compiler.reset()
    assert [each.split("; ")[-1] for each in passes(explained(step, lists, capfd))] == [
        "reads 3, writes 2"
    ] * 2


def test_a_compiled_optimizer_follows_eager(device):
    def train(wrap):
        torch.manual_seed(0)
        model = torch.nn.Linear(5, 7, device=device)
        optimizer = torch.optim.AdamW(model.parameters(), 0.1, foreach=True)
        step = wrap(optimizer.step)
        for _ in range(3):
            model(torch.ones(5, device=device)).square().sum().backward()
            step()
        return list(model.parameters())

    ours = train(lambda step: torch.compile(step, backend="gemops"))
    torch.testing.assert_close(ours, train(lambda step: step))


@torch.library.custom_op("gemops_test::double_", mutates_args={"x"})
def double_(x: torch.Tensor) -> None:
    x.mul_(2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cond(x.sum() > 0, torch.exp, torch.neg, [x * 2]) + 1,
        lambda x: (double_(y := x + 1), y * 3)[1],
        lambda x: torch.fft.fft(x * 2).real + x * torch.tensor([1.0, 2, 3, 4]).to(x),
        lambda x: [part * 2 for part in (x + 1).split(3)],
        lambda x: x[(x * 2).argsort(0)[:, 0], 1:] + x.new_ones(3),
        lambda x: torch._neg_view(x) * 2 + 1,
    ],
)
def test_other_ops_go_to_pytorch(function, device):
    x = torch.rand(5, 4, device=device)
    torch.testing.assert_close(compiled(function)(x), function(x))


def test_checkpoints_draw_the_same_masks(device):
    def block(x):
        return functional.dropout(x.sin() * 2, 0.5).tanh()

    def function(x):
        return torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False) * 3

    check_gradients(function, leaf(40, device=device))


@pytest.mark.parametrize(
    ("mask", "is_dropped"),
    [
        (lambda i, x: (i >= 0).expand(2, 1, 16, 16), True),
        (lambda i, x: i[:, None] >= i, True),
        (lambda i, x: i[:, None] + 1 >= i, False),
        (lambda i, x: (i < 9).expand(16, 16).t() | (i == 0), False),
        (lambda i, x: x[0, 0] < 99, False),
        (lambda i, x: torch.rand(16, 16, device=x.device) < 2, False),
        (lambda i, x: ((m := i >= 0), m.data[3:].fill_(False))[0][None], False),
        (lambda i, x: ((m := i >= 0), m[3:].fill_(False))[0][None], False),
    ],
)
def test_masks_that_say_nothing_are_dropped(mask, is_dropped, device, capfd):
    def attend(x):
        given = mask(torch.arange(16, device=x.device), x)
        return functional.scaled_dot_product_attention(x, x, x, attn_mask=given)

    x = leaf(2, 3, 16, 16, device=device)
    check_gradients(attend, x, tolerance=1e-4, options={"explain": True})
    assert ("gemops: attention" in capfd.readouterr().err) == is_dropped


def test_attention_in_halves_has_gradients(device):
    def attend(x):
        return functional.scaled_dot_product_attention(x * 0.5, x, x, is_causal=True)

    x = leaf(2, 4, 128, 64, device=device, dtype=torch.bfloat16)
    torch.testing.assert_close(
        *(torch.autograd.grad(f(x).sum(), x) for f in (compiled(attend), attend)),
        rtol=0.02,
        atol=0.02,
    )


def test_sizes_are_added_without_python(device, capfd):
    def joined(a, b):
        return torch.cat([a, b, b]).exp().view(-1, 1) * 2

    a, b = torch.rand(5, device=device), torch.rand(7, device=device)
    check_bits(joined, a, b, dynamic=True, options={"explain": True})
    assert "from Python" not in capfd.readouterr().err


def test_a_view_is_read_before_a_write_across_python(device):
    def function(x, z):
        row = x[0]
        z += row * torch.cond(row.sum() > 0, torch.neg, torch.abs, [row])
        x += 1

    with torch.no_grad():
        check_bits(
            function, torch.rand(2, 9, device=device), torch.rand(9, device=device)
        )


def count_then_decay(x, step):
    step += 1
    x.mul_(step * 0.25)


def decay_then_count(x, step):
    results = x * step, step * 2
    x *= step
    step += 1
    return results


@pytest.mark.parametrize("function", [count_then_decay, decay_then_count])
def test_a_number_on_the_cpu_is_updated_beside_a_tensor(function, device):
    check_bits(function, torch.rand(9, device=device), torch.tensor(3.0))


def summed_chunks(x, w):
    return sum((each @ w).square().sum() for each in x.split(2))


def accumulated(x, w):
    return sum(each @ w for each in x.split(2))


def shifted(x, w):
    return torch.stack([(w + k) @ w[:1].t() for k in range(40)])


@pytest.mark.parametrize("function", [summed_chunks, accumulated, shifted])
def test_waiting_holds_few_tensors(function):
    def peak(each):
        each(*inputs)
        with torch.profiler.profile(profile_memory=True) as profile:
            each(*inputs)
        events = profile.profiler.kineto_results.events()
        changes = sorted((e.start_ns(), e.nbytes()) for e in events)
        return max(itertools.accumulate(change for _, change in changes))

    inputs = torch.rand(80, 2), torch.rand(2, 50000)
    assert inputs[1].nbytes < peak(compiled(function)) < 10 * inputs[1].nbytes


def test_a_widened_total_is_not_computed_twice(device):
    def function(x):
        return (x.flip(0).amax().float() + 1).flip(()).flip(()) + x.flip(0)[0]

    check_bits(function, torch.rand(50000, device=device).half())


def test_a_write_before_the_backward_pass_is_noticed(device):
    x, w = leaf(3, 4, device=device), leaf(5, 4, device=device)
    y = compiled(lambda x, w: functional.linear(x, w).relu())(x, w)
    with torch.no_grad():
        w.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_result_may_be_written_to(device):
    x, w = leaf(2, 3, 4, device=device), leaf(4, 5, device=device)
    compiled(lambda x, w: (x * 2) @ w)(x, w).relu_().sum().backward()
    assert w.grad is not None


def test_a_shared_number_does_not_join_a_list(device, capfd):
    def decay(weights, rate):
        torch._foreach_mul_(weights, 1 - rate * 0.1)

    weights = [torch.rand(n, device=device) for n in range(2, 12)]
    inputs = weights, torch.tensor(0.5, device=device)
    check_bits(decay, *inputs)
    torch.compiler.reset()
    assert "in 11 fused functions" in explained(decay, inputs, capfd)


def test_a_loss_may_be_on_another_device(device):
    def loss(scores, target):
        return functional.nll_loss(scores.log_softmax(1).cpu(), target)

    check_gradients(loss, leaf(3, 9, device=device), torch.tensor([0, 8, 2]))


def test_a_size_modulo_zero_raises():
    function = compiled(lambda x, k: x + x.shape[0] % k, dynamic=True)
    assert function(torch.zeros(5), 3).tolist() == [2] * 5
    with pytest.raises(ZeroDivisionError):
        function(torch.zeros(5), 0)


def test_a_long_chain_of_views():
    def function(x):
        rest = x * 2
        for _ in range(600):
            rest = rest[1:].t().t()
        return rest, rest + 1

    check_bits(function, torch.rand(602, 2))


def test_follows_the_default_dtype(device):
    torch.set_default_dtype(torch.float64)
    try:
        check_bits(lambda i: i / 3 + 1, torch.arange(5, device=device))
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.cuda
@pytest.mark.parametrize("waits", [False, True])
def test_is_captured_in_a_cuda_graph(waits):
    def function(x):
        return ((x @ x).cos() * (2 + waits) + x.sum(0).erf()).softmax(-1)

    fused, x = compiled(function), torch.rand(64, 64, device="cuda")
    fused(x)
    if waits:
        gemops.wait_for_kernels()
        fused(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = fused(x)
    x.uniform_()
    graph.replay()
    assert_same(result, fused(x))


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("variable", "ending", "failures"),
    [
        ("GEMOPS_NVRTC", "print(gemops.wait_for_kernels().failed); f(x)", "1\n"),
        ("XDG_CACHE_HOME", "print(gemops.wait_for_kernels().failed); f(x)", "0\n"),
        # The process ends while the compiler runs.
        ("XDG_CACHE_HOME", "", ""),
    ],
)
def test_runs_without_a_compiler_or_a_cache(variable, ending, failures):
    program = f"""
        import os, torch, gemops
        gemops.ops()
        os.environ["{variable}"] = "/dev/null/missing"
        f = torch.compile(lambda x: x.sin() * 2 + 1, backend="gemops")
        x = torch.zeros(9, device="cuda")
        assert f(x).sum() == 9
        {ending}
    """
    assert finish(start_python("-c", textwrap.dedent(program)))[0] == failures
