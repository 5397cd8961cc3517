"""torch.compile(backend="gemops"), against the same ops one by one."""

import textwrap

import pytest
import torch
from torch.nn import functional

import gemops
from compiling import (
    assert_same,
    check_bits,
    compiled,
    explained,
    passes,
    rms_norm_of_sum,
    rotary,
)
from support import finish, start_python

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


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


@pytest.mark.parametrize("function", [rms_norm_of_sum, rotary])
def test_is_one_pass(function, device, capfd):
    inputs = [torch.randn(6, 64, device=device).bfloat16() for _ in range(3)]
    assert len(passes(explained(function, inputs, capfd))) == 1


@pytest.mark.parametrize(
    "lookup",
    [
        lambda table, ids: functional.embedding(ids, table),
        lambda table, ids: table[ids - 50],
        lambda table, ids: table.index_select(0, ids[0]),
        lambda table, ids: table.t().gather(1, ids[:, :1].expand(3, 64)),
    ],
)
def test_a_lookup_is_the_load_of_the_norm_that_follows(lookup, device, capfd):
    def function(table, ids, weight):
        return rms_norm_of_sum(lookup(table, ids), 1, weight)

    table, weight = torch.randn(50, 64, device=device), torch.randn(64, device=device)
    inputs = table, torch.randint(50, (3, 5), device=device), weight
    (_, *before) = reversed(passes(explained(function, inputs, capfd)))
    # An index that is computed has a pass of its own.
    assert all(each.startswith("map [15]: sub") for each in before)
    torch.testing.assert_close(compiled(function)(*inputs), function(*inputs))


def test_a_bad_index_in_a_fused_lookup_raises_as_eager_does():
    function = compiled(lambda table, ids: functional.embedding(ids, table) * 2)
    with pytest.raises(IndexError, match="index out of range in self"):
        function(torch.ones(4, 3), torch.tensor([1, 4]))


def test_padding_and_rolls_are_loads(device, capfd):
    def stencil(x):
        padded = torch.nn.functional.pad(x, (1, 1, 1, 1), value=2.5)
        return padded[:-2, 1:-1] + padded[1:-1, 2:] * x.roll((3, -8), (0, 1))

    x = torch.randn(37, 72, device=device)
    check_bits(stencil, x)
    torch.compiler.reset()
    assert len(passes(explained(stencil, [x], capfd))) == 1


def test_a_value_with_many_users(device):
    def function(x, weight):
        shared, total = x.float(), 0
        for i in range(150):
            total = (total + shared * i) @ weight if i % 50 == 0 else total + shared * i
        return total, [shared + i for i in range(150)]

    x = torch.randn(160, 128, device=device).half()
    check_bits(function, x, torch.eye(128, device=device))


def test_explains_what_is_left(device, capfd):
    x = torch.rand(20, 20, device=device)
    text = explained(lambda x: ((x @ x).relu() * 2).cfloat().exp(), [x], capfd)
    assert "1 of aten.mm.default, as it may have more than 16 rows" in text
    assert "aten.exp.default, as gemops has no torch.complex64" in text
    assert passes(text) == ["map [400]: relu mul; reads 1, writes 1"]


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


def test_a_widened_total_is_not_computed_twice(device):
    def function(x):
        return (x.flip(0).amax().float() + 1).flip(()).flip(()) + x.flip(0)[0]

    check_bits(function, torch.rand(50000, device=device).half())


def test_a_shared_number_does_not_join_a_list(device, capfd):
    def decay(weights, rate):
        torch._foreach_mul_(weights, 1 - rate * 0.1)

    weights = [torch.rand(n, device=device) for n in range(2, 12)]
    inputs = weights, torch.tensor(0.5, device=device)
    check_bits(decay, *inputs)
    torch.compiler.reset()
    text = explained(decay, inputs, capfd)
    # A GPU's small maps share one function, and so one launch.
    assert f"in {11 if device == 'cpu' else 2} fused functions" in text
    assert text.count("sub") == 1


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
