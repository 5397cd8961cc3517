"""What PyTorch's tracing gets wrong, and the back end puts right."""

import os

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from compiling import assert_same, check_bits, compiled

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


def test_compiling_removes_nothing_from_the_environment(monkeypatch):
    # Not even for a moment, which would crash a thread that is reading it.
    removed = []
    with monkeypatch.context() as patches:
        patches.setattr(os, "unsetenv", removed.append)
        compiled(lambda x: x.sin() + 1)(torch.ones(3))
    assert removed == []


def test_an_island_without_autocast_has_exact_gradients(device):
    def island(x, w):
        with torch.autocast(device, enabled=False):
            return x @ w

    x = torch.full((1, 1), 257.0, device=device)
    w = torch.ones(1, 1, device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        y = compiled(island)(x, w)
    y.sum().backward()
    assert w.grad.item() == 257


@pytest.mark.parametrize(
    "unused",
    [
        lambda x: torch.rand(7, device=x.device),
        lambda x: functional.dropout(x, 0.5),
        lambda x: torch.empty_like(x).normal_().zero_(),
        lambda x: [torch.poisson(x.detach()) for _ in range(2)],
    ],
)
@pytest.mark.parametrize("has_gradient", [False, True])
def test_an_unused_draw_advances_the_generator(unused, has_gradient, device):
    def function(x):
        first = torch.rand_like(x)
        unused(x)
        return x * first * torch.rand_like(x)

    def outcome(each):
        torch.manual_seed(5)
        y = each(x)
        gradient = torch.autograd.grad(y.sum(), x) if has_gradient else ()
        return y, gradient, torch.rand(3, device=device)

    x = torch.ones(40, device=device, requires_grad=has_gradient)
    assert_same(outcome(compiled(function)), outcome(function))


def test_equal_draws_are_not_merged(device):
    def function(x):
        rates = x.detach()
        return x * (torch.poisson(rates) - torch.poisson(rates))

    x = torch.full((50,), 9.0, device=device, requires_grad=True)
    assert compiled(function)(x).any()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x + (n * 6364136223846793005 + 1) % 1000,
        lambda x, n: x + (x.shape[0] * n * 2**62 >> 60),
        lambda x, n: x + -n % 2**70 % 999,
        lambda x, n: x + (n + 2**63),
        lambda x, n: x * 2 + 2**63 + n,
        lambda x, n: (x + 1) * (1 / (x.shape[0] + n + 2**24)),
        lambda x, n: (x + 1) * ((n * 2**53 + 1) / (3 * x.shape[0])),
        lambda x, n: (x + 1) * (n / 49 * 49) / x.shape[0],
    ],
)
def test_arithmetic_on_ints_is_pythons(function, device):
    fused = compiled(function, dynamic=True)
    for n in (7, 8, 11):
        x = torch.zeros(n - 3, dtype=torch.float64, device=device)
        assert fused(x, n).tolist() == function(x.cpu(), n).tolist()


def test_arithmetic_on_floats_is_pythons(device):
    def function(x, t):
        return x * (t * 0.1 * 10 + 1 / 3), x * (t / 3 * 3)

    fused = compiled(function, dynamic=True)
    x = torch.ones(2, dtype=torch.float64, device=device)
    for step in range(1, 20):
        assert_same(fused(x, step * 0.7), function(x, step * 0.7))


def test_a_size_may_be_rounded_from_a_float(device):
    def function(x):
        y = functional.interpolate(x, scale_factor=1.5)
        return y.reshape(y.shape[0], -1).sum()

    fused = compiled(function, dynamic=True)
    for size in (4, 7):
        x = torch.rand(2, 3, size, 5, device=device, requires_grad=True)
        assert_same(*(torch.autograd.grad(each(x), x) for each in (fused, function)))


def test_rms_norm_may_be_over_a_changing_size(device):
    def function(x, w):
        return functional.rms_norm(x, x.shape[-1:], w, 0.5).add_(1)

    fused = compiled(function, dynamic=True)
    for size in (20000, 20008):
        x = torch.rand(2, size, device=device, requires_grad=True)
        w = torch.rand(size, device=device)
        gradients = (torch.autograd.grad(f(x, w).sum(), x) for f in (fused, function))
        torch.testing.assert_close(*gradients)


def test_an_int_that_data_decides_does_not_wrap(device):
    def function(x, n):
        return x + (n.item() * 6364136223846793005 + 1) % 1000

    x, n = torch.zeros(2, device=device), torch.tensor([7], device=device)
    assert compiled(function)(x, (n * 1)[0]).tolist() == [36, 36]


def test_a_graph_is_retained_after_a_plain_backward(device):
    fused = compiled(lambda x, w: (x @ w).tanh().sum())
    x = torch.rand(3, 3, device=device)
    w = torch.rand(3, 3, device=device, requires_grad=True)
    (plain,) = torch.autograd.grad(fused(x, w), w)
    y = fused(x, w)
    for retains in (True, True, False):
        assert_same(torch.autograd.grad(y, w, retain_graph=retains)[0], plain)


def add_then_read(a, b):
    a.add_(1)
    return b * 2


def write_part_then_read(a, b):
    a[1:] = 0
    return b.sum()


# Each gives two arguments, of one shape and layout.
ARRANGEMENTS = {
    "apart": lambda m: (m[:4].clone(), m[4:].clone()),
    "side by side": lambda m: (m[:4], m[4:]),
    "shifted": lambda m: (m[:4], m[1:5]),
    "shifted back": lambda m: (m[3:7], m[1:5]),
    "equal": lambda m: (m[:4], m[:4]),
}


@pytest.mark.parametrize("function", [add_then_read, write_part_then_read])
@pytest.mark.parametrize("first", ARRANGEMENTS)
def test_inputs_may_overlap_in_any_call(function, first, device):
    fused = compiled(function)
    for name in (first, *ARRANGEMENTS):
        outcomes = []
        for each in (fused, function):
            memory = torch.arange(8.0, device=device)
            given = ARRANGEMENTS[name](memory)
            outcomes.append((each(*given), given, memory))
        assert_same(*outcomes)


def test_inputs_may_overlap_through_another_storage():
    fused = compiled(add_then_read)
    fused(torch.zeros(3), torch.zeros(3))
    array = torch.zeros(3).numpy()
    assert fused(torch.from_numpy(array), torch.from_numpy(array)).tolist() == [2] * 3


def test_inputs_with_gradients_may_overlap_in_a_later_call(device):
    def outcome(each, name):
        leaf = torch.arange(8.0, device=device, requires_grad=True)
        y = each(*ARRANGEMENTS[name](leaf * 1))
        return y, torch.autograd.grad(y.square().sum(), leaf)

    fused = compiled(add_then_read)
    for name in ("apart", "shifted"):
        assert_same(outcome(fused, name), outcome(add_then_read, name))


def test_an_input_may_be_a_view_of_another_dtype(device):
    x = torch.zeros(2, device=device)
    bits = compiled(add_then_read)(x, x.view(torch.int32))
    assert bits.tolist() == [0x3F800000 * 2] * 2


def test_a_view_taken_without_gradient_passes_none(device):
    def function(x):
        y = x / 3
        with torch.no_grad():
            return y.t(), y

    view, _ = compiled(function)(torch.ones(2, 2, device=device, requires_grad=True))
    assert view.grad_fn is None


def test_a_returned_chunk_of_a_written_input_is_its_view(device):
    def function(x):
        with torch.no_grad():
            x.sub_(0.5)
        return x.chunk(2)[-1]

    x = torch.ones(4, device=device, requires_grad=True) * 1
    assert compiled(function)(x).data_ptr() == x[2:].data_ptr()


def noisy_block(x):
    def block(x):
        return functional.dropout(x.sin(), 0.5)

    return checkpoint(block, x, use_reentrant=False)


@pytest.mark.parametrize("has_gradient", [False, True])
def test_a_checkpoint_that_runs_eagerly_repeats_its_draws(has_gradient, device):
    def function(x, a, b):
        return noisy_block(x) + add_then_read(a, b)

    def outcome(each):
        torch.manual_seed(1)
        memory = torch.zeros(41, device=device)
        y = each(x, memory[1:], memory[:-1])
        gradient = torch.autograd.grad(y.sum(), x) if has_gradient else ()
        return y, gradient, torch.rand(2, device=device)

    x = torch.ones(40, device=device, requires_grad=has_gradient)
    assert_same(outcome(compiled(function)), outcome(function))


def test_a_checkpoint_may_draw_without_gradients(device):
    results = []
    for each in (compiled(noisy_block), noisy_block):
        torch.manual_seed(1)
        results.append(each(torch.ones(40, device=device)))
    torch.testing.assert_close(*results)


SLOW_CYCLES = 200_000_000


@pytest.mark.cuda
@pytest.mark.parametrize("how", ["event", "stream", "stream for event"])
def test_a_graph_waits_for_another_stream(how):
    side, event = torch.cuda.Stream(), torch.cuda.Event()

    def read(x):
        if how == "event":
            event.wait()
        elif how == "stream":
            torch.cuda.current_stream().wait_stream(side)
        else:
            torch.cuda.current_stream().wait_event(event)
        return x * 2 + 1

    fused = torch.compile(read, backend="gemops")
    x = torch.zeros(4, device="cuda")
    for step in range(1, 4):
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(SLOW_CYCLES)
            x.fill_(step)
            event.record()
        assert fused(x).tolist() == [2 * step + 1] * 4


@pytest.mark.cuda
def test_another_stream_waits_for_a_graphs_event():
    side, event = torch.cuda.Stream(), torch.cuda.Event()

    def write(x):
        x.add_(1)
        event.record()

    fused = torch.compile(write, backend="gemops")
    x = torch.zeros(4, device="cuda")
    for step in range(1, 4):
        torch.cuda._sleep(SLOW_CYCLES)
        fused(x)
        with torch.cuda.stream(side):
            event.wait()
            assert x.tolist() == [step] * 4


@pytest.mark.cuda
def test_a_graph_runs_its_block_on_another_stream():
    side = torch.cuda.Stream()

    def read(x):
        with torch.cuda.stream(side):
            return x * 2 + 1

    fused = torch.compile(read, backend="gemops")
    x = torch.zeros(4, device="cuda")
    for step in range(1, 4):
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(SLOW_CYCLES)
            x.fill_(step)
        y = fused(x)
        side.synchronize()
        assert y.tolist() == [2 * step + 1] * 4


def test_no_back_end_sees_that_only_one_result_is_differentiated():
    """A graph has one backward, so the input of an unused result gets zeros."""

    def gradient(each):
        a, b = (torch.ones(1, requires_grad=True) for _ in range(2))
        each(a, b)[0].backward()
        return b.grad

    def function(a, b):
        return a * 2, b * 3

    assert gradient(function) is None
    for backend in ("aot_eager", "gemops"):
        assert gradient(torch.compile(function, backend=backend)).tolist() == [0]


def test_no_back_end_sees_terms_of_a_float_that_cancel():
    """Dynamo drops them from the graph that it hands over."""

    def function(x, t):
        return x * (t * 0.5 + 1e16 - 1e16)

    assert function(torch.ones(1), 0.5).item() == 0
    recorded = torch.compile(function, backend="eager", dynamic=True)
    assert recorded(torch.ones(1), 0.5).item() == 0.25


@pytest.mark.parametrize("backend", ["aot_eager", "gemops"])
def test_no_traced_graph_is_differentiated_twice(backend):
    x = torch.ones(1, requires_grad=True)
    y = torch.compile(torch.sin, backend=backend)(x)
    (slope,) = torch.autograd.grad(y, x, create_graph=True)
    with pytest.raises(RuntimeError, match="double backward"):
        slope.backward()


def test_returned_windows_have_eagers_gradient(device):
    def function(x):
        y = x.sigmoid()
        return y.unfold(1, 2, 1), y * y

    x = torch.rand(1, 4, device=device).expand(5, 4).detach().requires_grad_()
    gradients = (
        torch.autograd.grad(sum(y.square().sum() for y in each(x)), x)
        for each in (compiled(function), function)
    )
    torch.testing.assert_close(*gradients)


def test_a_masked_fill_in_place_keeps_the_strides(device):
    def function(x, mask):
        return (x / 5).masked_fill_(mask, 0.5)

    x = torch.rand(1, 8, 3, device=device).permute(0, 2, 1)
    mask = torch.ones(3, 1, dtype=torch.bool, device=device)
    assert compiled(function)(x, mask).stride()[1:] == (1, 3)


def adds_to_a_view(x):
    y = x.clone()
    view = y.view(-1)
    torch._foreach_add_([view], [view * 2])
    return view * view


def clears_a_view(x):
    y = x * 2
    torch._foreach_zero_([y[:, 1:]])
    return y + 1


def scales_a_base(x):
    y = x * 2
    row = y[0]
    torch._foreach_mul_([y], 3)
    return row * row


def writes_to_a_detached_input(x):
    return x.detach().add_(x * 2)


@pytest.mark.parametrize(
    "function",
    [adds_to_a_view, clears_a_view, scales_a_base, writes_to_a_detached_input],
)
def test_a_write_in_place_has_eagers_gradient(function, device):
    def gradient(each):
        x = torch.full((2, 3), 0.5, device=device, requires_grad=True)
        return torch.autograd.grad(each(x).sum(), x)

    torch.testing.assert_close(gradient(compiled(function)), gradient(function))


@pytest.mark.parametrize("part", [(..., slice(0, None, 2)), slice(1, None)])
def test_a_returned_view_of_a_written_input_with_changing_sizes(part, device):
    def function(x):
        return x.reshape(-1, x.shape[-1]).sub_(0.5)

    ours = compiled(function, dynamic=True)
    for rows in (3, 5):
        memory = torch.rand(rows, 8, device=device)
        assert_same(ours(memory.clone()[part]), function(memory.clone()[part]))


def test_list_ops_on_parameters_and_views_of_inputs_still_fuse(device, capfd):
    def step(weight, x):
        with torch.no_grad():
            torch._foreach_add_([weight[1:]], [x[1:]])
        return x[1:], x * 2

    x = torch.ones(3, device=device).mul_(2)
    function = compiled(step, dynamic=True, options={"explain": True})
    function(torch.ones(3, device=device, requires_grad=True), x)
    assert "fused functions" in capfd.readouterr().err


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str
)
@pytest.mark.parametrize("kind", ["constant", "symbolic", "tensor"])
def test_an_op_with_a_factor_keeps_its_roundings(device, dtype, kind):
    def program(sums, a, b, factor):
        sums[0].addcmul_(a, b, value=factor)
        sums[1].addcdiv_(a, b, value=factor)
        sums[2].add_(a * b, alpha=factor)
        sums[3].add_(torch.mul(a, b), alpha=factor)
        sums[4].add_(torch.mul(a, factor))
        sums[5].add_(a * b * factor)
        sums[6].add_(torch.mul(torch.div(a, b), factor))
        quotients = torch.addcdiv(sums[7], a, b, value=factor)
        spelled_out = torch.add(sums[7], torch.mul(torch.div(a, b), factor))
        return sums[7].add_(number, alpha=factor) * 2, quotients, spelled_out

    a, b, *sums = (torch.randn(999, device=device).to(dtype) for _ in range(10))
    # PyTorch 2.11's Dynamo cannot trace a product of two symbolic numbers.
    number = a if kind == "symbolic" and torch.__version__ < "2.12" else 0.7
    factor = torch.tensor(0.013, dtype=torch.float64) if kind == "tensor" else 0.013
    check_bits(program, sums, a, b, factor, dynamic=kind == "symbolic")


def test_parts_that_a_program_spells_itself_stay_apart():
    def program(x, a, alpha):
        x.add_(torch.mul(a, alpha))
        return x.addcmul_(a, a, value=0.1).add_(a * 0.5 * 0.3)

    without_source = {"torch": torch}
    exec("def wrap(x, a): return x.add_(torch.mul(a, 200))", without_source)
    check_bits(program, torch.randn(999), torch.randn(999), 0.3)
    check_bits(without_source["wrap"], torch.zeros(4), torch.arange(4).byte())


def test_a_tensor_factor_keeps_the_dtype_of_addcdiv():
    def program(x, a, b, factor):
        return torch.addcdiv(x, a, b, value=factor)

    one, two, half = (torch.tensor(each) for each in (1.0, 2.0, 0.5))
    check_bits(program, one, two, torch.randn(5).half(), half)


@pytest.mark.parametrize("factor", [0.001, torch.tensor(0.001)], ids=type)
def test_a_factor_applies_before_a_product_of_halves_overflows(device, factor):
    def second_moment(total, gradient):
        return total.addcmul_(gradient, gradient, value=factor)

    gradient = torch.full((2,), 300.0, dtype=torch.float16, device=device)
    total = compiled(second_moment)(torch.zeros_like(gradient), gradient)
    assert total.tolist() == [90, 90]


@pytest.mark.parametrize("factor", [0.5, torch.tensor(0.5)], ids=type)
def test_an_op_in_place_with_a_factor_has_eagers_gradients(device, factor):
    def program(x, a, b):
        def inner(x):
            return (x * 2).addcdiv_(a, b, value=factor)

        y = checkpoint(inner, x, use_reentrant=False)
        return (y + 1).addcmul_(y, b, value=factor).add_(a, alpha=factor).sum()

    inputs = [(torch.rand(9, device=device) + 1).requires_grad_() for _ in range(3)]
    torch.testing.assert_close(
        torch.autograd.grad(compiled(program)(*inputs), inputs),
        torch.autograd.grad(program(*inputs), inputs),
    )
