"""Replay as CUDA graphs, which no program may be able to tell from usual calls."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import gemops
from compiling import assert_same, peak_bytes
from support import finish, start_python

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
on_gpu = pytest.mark.cuda
PROGRAMS = Path(__file__).parent / "programs"
STEPS = 8


def compiled(function, **options):
    return torch.compile(function, backend="gemops", options=options)


def unreplayed(function):
    return compiled(function, replay=False)


def mlp(width=64, dropout=0.0):
    layers = (
        layer
        for _ in range(4)
        for layer in (nn.Linear(width, width), nn.GELU(), nn.Dropout(dropout))
    )
    return nn.Sequential(*layers).cuda()


def batch(rows=8, width=64):
    return torch.randn(rows, width, device="cuda")


def repeat(step, count=STEPS):
    """Keeps every step's result."""
    results = []
    for i in range(count):
        results.append(step(i))
        gemops.wait_for_kernels()
    return results


def check(program, replays=STEPS // 2, eager_tolerance=1e-4):
    """`program(wrap)` has the same bits with replay as without, and eager's values."""

    def run(wrap):
        torch.compiler.reset()
        torch.manual_seed(1)
        return program(wrap), torch.rand(4, device="cuda")

    eager, usual = run(lambda each: each), run(unreplayed)
    assert gemops.replay_stats().replayed == 0
    ours = run(compiled)
    assert gemops.replay_stats().replayed >= replays
    assert_same(ours, usual)
    torch.testing.assert_close(ours, eager, rtol=eager_tolerance, atol=eager_tolerance)


def gradients(model):
    found = [each.grad for each in model.parameters()]
    model.zero_grad()
    return found


def training(model, loss_of):
    def step(_):
        loss = loss_of()
        loss.backward()
        return loss.detach(), gradients(model)

    return repeat(step)


def test_explanation_says_that_a_cpu_graph_does_not_replay(capfd):
    compiled(lambda x: x.sin() + 1, explain=True)(torch.ones(2))
    assert "not replayed: the graph, as it uses no GPU" in capfd.readouterr().err
    assert gemops.replay_stats() == (0, 0, 0)


def test_option_takes_only_a_bool():
    with pytest.raises(Exception, match="'replay' is True, False or None, not 'no'"):
        compiled(torch.sin, replay="no")(torch.ones(2))


@on_gpu
@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_results_stay_valid(context):
    def program(wrap):
        run = wrap(mlp())
        with context():
            return repeat(lambda _: run(batch()))

    check(program)
    assert gemops.replay_stats().recorded == 1
    assert gemops.replay_stats().bytes_held == 0


@on_gpu
def test_explanation_says_what_replays(capfd):
    run = compiled(mlp(), explain=True)
    with torch.no_grad():
        repeat(lambda _: run(batch()))
    explanation = capfd.readouterr().err
    # It is one fused function with four products.
    assert "not replayed: 5 calls, as their sizes have not yet come" in explanation
    assert "\nreplayed: 5 calls, as one CUDA graph" in explanation


@on_gpu
def test_parameters_may_change_or_move():
    def program(wrap):
        model = mlp()
        run = wrap(model)

        def step(i):
            model[0].weight.mul_(0.9)
            if i == 5:
                model[3].bias.data = torch.ones_like(model[3].bias)
            return run(batch())

        with torch.no_grad():
            return repeat(step, 12)

    check(program)


@on_gpu
@pytest.mark.parametrize("rows", [3, 8192])
def test_inputs_may_be_slices_of_a_data_set(rows):
    def program(wrap):
        run, data = wrap(mlp()), batch(rows * 16, 65)
        with torch.no_grad():
            return repeat(lambda i: run(data[i * rows : (i + 1) * rows, 1:]), 16)

    check(program)


@on_gpu
def test_writes_and_aliases():
    def program(wrap):
        model, cache = mlp(), torch.zeros(STEPS, 8, 64, device="cuda")

        def forward(x, cache, position):
            y = model(x)
            cache.index_copy_(0, position, y[None])
            return y, y[1:].t(), x[2], cache

        def step(i):
            x = batch()
            y, part, row, whole = run(x, cache, torch.tensor([i], device="cuda"))
            assert part.data_ptr() == y[1:].data_ptr()
            assert row.data_ptr() == x[2].data_ptr()
            assert whole is cache
            return y, part, row, cache.clone()

        run = wrap(forward)
        with torch.no_grad():
            return repeat(step)

    check(program)


@on_gpu
@pytest.mark.parametrize("rows", [8, 1 << 15])
@torch.no_grad()
def test_arena_holds_the_graphs_own_tensors_and_no_cache(rows):
    model, cache = mlp(), torch.zeros(64, 1 << 14, 64, device="cuda")

    def step(x, cache, position):
        row = model(x)[:64, None].mean(0, keepdim=True).expand(64, 1, 64)
        return cache.index_copy_(1, position, row)[:, :4].sum()

    inputs = batch(rows), cache, torch.tensor([2], device="cuda")
    run = compiled(step, replay=True)
    repeat(lambda _: run(*inputs))
    assert gemops.replay_stats().replayed
    eager, ours = (peak_bytes(f, *inputs, device="cuda") for f in (step, run))
    assert ours <= 1.25 * (1.25 * eager + (24 << 20))


@on_gpu
def test_numbers_may_change():
    def program(wrap):
        model = mlp()
        run = wrap(lambda x, n, scale: (model(x) + n) * scale)
        with torch.no_grad():
            return repeat(lambda i: run(batch(), i % 2 + 2, torch.tensor(i % 3.0)), 36)

    check(program)


@on_gpu
def test_seeded_draws_are_eagers():
    def program(wrap):
        model = mlp(dropout=0.3)
        run = wrap(model)
        first = training(model, lambda: run(batch()).sum())
        torch.manual_seed(7)
        return first, training(model, lambda: run(batch()).sum())

    check(program, replays=2 * STEPS)


@on_gpu
def test_generator_may_change_its_state():
    torch.cuda.init()
    generator = torch.cuda.default_generators[0]
    original = generator.graphsafe_get_state()

    def program(wrap):
        run, x = wrap(mlp(dropout=0.3)), batch()
        states = [original, original.clone_state()]

        def step(i):
            generator.graphsafe_set_state(states[i // 4 % 2])
            return run(x)

        try:
            with torch.no_grad():
                return repeat(step, 16), [each.get_offset() for each in states]
        finally:
            generator.graphsafe_set_state(original)

    check(program)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = mlp(), mlp()

    def forward(self, x):
        heads = self.before(x).view(1, -1, 2, 32).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(heads, heads, heads, None, 0.3)
        return self.after(mixed.transpose(1, 2).flatten(2))


@on_gpu
@pytest.mark.parametrize("backend", ["EFFICIENT", "FLASH", "CUDNN"])
def test_attention_draws_alike_whichever_pass_is_replayed(backend):
    dtype = torch.float32 if backend == "EFFICIENT" else torch.float16
    chosen = getattr(nn.attention.SDPBackend, f"{backend}_ATTENTION")

    def program(wrap):
        model = Attention().to(dtype)
        run = wrap(model)
        with nn.attention.sdpa_kernel(chosen):
            return training(model, lambda: run(batch(64).to(dtype)).sum())

    check(program, replays=STEPS, eager_tolerance=1e-4 if dtype.itemsize == 4 else 2e-2)


@on_gpu
def test_gradients_accumulate_and_hooks_run():
    def program(wrap):
        model, seen = mlp(), []
        model[0].weight.register_hook(lambda grad: seen.append(grad.clone()))
        run = wrap(model)

        def step(_):
            x = batch().requires_grad_()
            y = run(x)
            y.register_hook(lambda grad: grad * 2)
            y.square().sum().backward()
            return y.detach(), x.grad

        return repeat(step), seen, gradients(model)

    check(program, replays=STEPS)
    assert gemops.replay_stats().bytes_held == 0


@on_gpu
def test_several_forward_passes_before_one_backward():
    def program(wrap):
        model = mlp()
        run = wrap(model)
        return training(model, lambda: (run(batch()) * run(run(batch()))).sum())

    check(program, replays=3 * STEPS)


@on_gpu
def test_retained_graph_survives_later_steps():
    def program(wrap):
        model = mlp()
        run = wrap(model)
        training(model, lambda: run(batch()).sum())
        loss = run(batch()).sum()
        loss.backward(retain_graph=True)
        later = training(model, lambda: run(batch()).sum())
        loss.backward()
        return later, gradients(model)

    check(program)


@on_gpu
@pytest.mark.parametrize("is_split", [False, True])
def test_a_backward_pass_works_in_its_forwards_arena(is_split):
    def network(x, weights):
        for i, weight in enumerate(weights):
            x = (x @ weight).tanh()
            if is_split and i == 5:
                x = x + torch.fft.rfft(x[:1], dim=0).real
        return x.square().mean()

    x = batch(1 << 15, 256)
    weights = [batch(256, 256).div(16).requires_grad_() for _ in range(12)]
    peaks, results = [], []
    for replay in (False, True):
        function = compiled(network, replay=replay)

        def step(_=None, function=function):
            return torch.autograd.grad(function(x, weights), weights)

        results.append(repeat(step))
        peaks.append(peak_bytes(step, device="cuda"))
    assert gemops.replay_stats().replayed >= STEPS
    assert_same(*results)
    assert is_split or peaks[1] <= 1.2 * peaks[0]


@on_gpu
def test_a_saved_tensor_that_the_program_holds_stays_intact():
    weight = batch(256, 256).div(16).requires_grad_()
    function = compiled(
        lambda x: (((x @ weight).tanh() @ weight).tanh() @ weight).sin().sum(),
        replay=True,
    )

    def step(_):
        loss = function(batch(512, 256))
        kept = loss.grad_fn.saved_tensors
        before = [each.detach().clone() for each in kept]
        loss.backward()
        return all(map(torch.equal, kept, before))

    assert all(repeat(step, 2 * STEPS))
    assert gemops.replay_stats().replayed >= STEPS


@on_gpu
def test_write_to_a_saved_input_still_raises():
    model = mlp()
    run = compiled(model)
    training(model, lambda: run(batch()).sum())
    assert gemops.replay_stats().replayed
    x = batch()
    loss = run(x).sum()
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@on_gpu
@pytest.mark.parametrize("where", ["inside", "around", "reentrant"])
def test_checkpoints(where):
    def program(wrap):
        model = mlp(dropout=0.2)
        if where == "inside":
            run = wrap(lambda x: checkpoint(model, x, use_reentrant=False))
        else:
            inner = wrap(model)

            def run(x):
                return checkpoint(inner, x, use_reentrant=where == "reentrant")

        return training(model, lambda: run(batch().requires_grad_()).sum())

    check(program)


@on_gpu
def test_hooks_for_saved_tensors_get_tensors_of_their_own():
    model, saved = mlp(), []
    run = compiled(model)

    def keep(tensor):
        saved.append((tensor, tensor.clone()))
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        training(model, lambda: run(batch()).sum())
    assert gemops.replay_stats().replayed
    assert gemops.replay_stats().bytes_held == 0
    assert all(torch.equal(*pair) for pair in saved)


@on_gpu
def test_batch_norm_keeps_its_statistics():
    def program(wrap):
        layers = (
            layer
            for _ in range(3)
            for layer in (nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.SiLU())
        )
        model = nn.Sequential(*layers).cuda().double()
        run = wrap(model)
        images = iter(torch.randn(STEPS, 4, 8, 6, 6, device="cuda").double())
        losses = training(model, lambda: run(next(images)).mean())
        return losses, list(model.buffers())

    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        check(program)


calls_of_custom_op = []


@torch.library.custom_op("replay_test::counted", mutates_args=[])
def counted(x: torch.Tensor) -> torch.Tensor:
    calls_of_custom_op.append(None)
    return x + len(calls_of_custom_op)


counted.register_fake(torch.empty_like)


@on_gpu
@pytest.mark.parametrize(
    "between",
    [
        counted,
        lambda x: x.cpu().flip(0).cuda(),
        lambda x: x + x[x > 0].sum(),
        lambda x: torch.linalg.solve(x[:, :8] + 9 * torch.eye(8, device="cuda"), x),
        # Nothing says that this op waits for the GPU, so a capture fails at it.
        lambda x: x + torch.histc(x, 2).sum() / 512,
    ],
    ids=["custom", "cpu", "mask", "linalg", "unmarked"],
)
def test_what_cannot_be_captured_runs_between(between):
    def program(wrap):
        calls_of_custom_op.clear()
        before, after = mlp(dropout=0.1), mlp()
        run = wrap(lambda x: after(between(before(x))))
        with torch.no_grad():
            return repeat(lambda _: run(batch()), 12)

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(program, replays=12)


@on_gpu
def test_changed_precision_is_heeded():
    def program(wrap):
        model = nn.Sequential(*(nn.Conv2d(32, 32, 3, padding=1) for _ in range(6)))
        run = wrap(model.cuda())

        def step(i):
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=i < 6):
                return run(torch.randn(8, 32, 16, 16, device="cuda"))

        with torch.no_grad():
            return repeat(step, 12)

    check(program)


@on_gpu
def test_dispatch_mode_sees_every_op():
    model = mlp()
    run = compiled(model)
    # With over 16 rows, the products are PyTorch's.
    training(model, lambda: run(batch(32)).sum())
    loss = run(batch(32)).sum()
    with FlopCounterMode(display=False) as counter:
        loss.backward()
    assert counter.get_total_flops() == 7 * 2 * 32 * 64 * 64


@on_gpu
def test_side_streams():
    def program(wrap):
        model = mlp(256)
        run, streams = wrap(model), [torch.cuda.Stream() for _ in range(3)]
        inputs = [batch(512, 256) for _ in range(30)]
        torch.cuda.synchronize()

        def step(i):
            with torch.cuda.stream(streams[i % 3]):
                torch.cuda._sleep(10**6 * (i % 2))
                return run(inputs[i])

        with torch.no_grad():
            results = repeat(step, len(inputs))
        torch.cuda.synchronize()
        return results

    check(program, replays=15)


@on_gpu
@pytest.mark.parametrize("has_own_stream", [False, True])
def test_threads_draw_and_wait_while_others_record(has_own_stream):
    model = mlp()
    run = torch.compile(model, backend="gemops", dynamic=True)
    with torch.no_grad():
        run(batch())
    gemops.wait_for_kernels()
    together = threading.Barrier(4)

    def work(number):
        stream = torch.cuda.Stream() if has_own_stream else None
        together.wait()
        with torch.no_grad(), torch.cuda.stream(stream):
            for i in range(300):
                x = batch(2 + number + i // 30)
                y = run(x)
                torch.cuda.synchronize()
                torch.testing.assert_close(y, model(x))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert gemops.replay_stats().recorded >= 10
    assert gemops.replay_stats().replayed >= 300


@on_gpu
@torch.no_grad()
def test_programs_own_capture_and_memory_pool():
    model, x = mlp(dropout=0.5), batch()
    run = compiled(model)
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        repeat(lambda _: run(x))
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph, stream=stream):
        y = run(x)
    for seed in range(3):
        x.normal_()
        torch.manual_seed(seed)
        graph.replay()
        following = run(x)
        torch.manual_seed(seed)
        torch.testing.assert_close((y, following), (model(x), model(x)))
    assert gemops.replay_stats().replayed


@on_gpu
@torch.no_grad()
def test_cache_and_workspaces_may_be_freed_at_any_time():
    model = mlp(512)
    run = compiled(model)
    for step in range(24):
        if step % 6 == 5:
            torch._C._cuda_clearCublasWorkspaces()
            torch.cuda.empty_cache()
        bystanders = [torch.ones(1 << n, device="cuda") for n in (18, 22, 24)]
        x = batch(1024, 512)
        torch.testing.assert_close(run(x), model(x))
        assert all((each == 1).all() for each in bystanders)
        gemops.wait_for_kernels()
    assert gemops.replay_stats().replayed >= 12


@on_gpu
@pytest.mark.parametrize("bound", ["traffic", "arithmetic"])
@torch.no_grad()
def test_program_that_the_gpu_bounds_does_not_replay(bound, capfd):
    width = 64 if bound == "traffic" else 2048
    x = batch(1 << 20 if bound == "traffic" else 2048, width)
    model = mlp(width)
    run = compiled(lambda x: model(x).sum(), explain=True)
    repeat(lambda _: run(x).item(), 12)
    before = gemops.replay_stats()
    run(x)
    assert gemops.replay_stats() == before
    assert before.recorded == (bound == "arithmetic")
    assert "as the GPU bounds them" in capfd.readouterr().err


@on_gpu
def test_results_that_cost_more_to_copy_are_not_replayed(capfd):
    run = compiled(lambda x: [x.repeat(1 << 20, n) for n in range(4, 10)], explain=True)
    repeat(lambda _: len(run(batch(1, 1))))
    assert gemops.replay_stats().recorded == 0
    assert "as copying their inputs and results would cost" in capfd.readouterr().err


@on_gpu
@pytest.mark.parametrize("expandable", [False, True])
@pytest.mark.parametrize("case", ["many_sizes", "gives_back", "tenth_to_spare"])
def test_memory(case, expandable, monkeypatch):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", f"expandable_segments:{expandable}")
    finish(start_python(PROGRAMS / "replay_memory.py", case))


@on_gpu
@pytest.mark.parametrize(("kind", "ranks"), [("ddp", 2), ("fsdp", 2), ("fsdp", 1)])
def test_distributed(kind, ranks, tmp_path):
    """NCCL allows one rank on a GPU, and Gloo several."""
    program = PROGRAMS / "replay_distributed.py"
    finish(start_python(program, kind, str(ranks), tmp_path / "meeting"))


@on_gpu
@pytest.mark.parametrize(
    ("variable", "setting", "replays"),
    [
        ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1", False),
        ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync", False),
        (
            "PYTORCH_CUDA_ALLOC_CONF",
            "max_split_size_mb:24,roundup_power2_divisions:2",
            True,
        ),
    ],
)
def test_other_allocators(variable, setting, replays, monkeypatch):
    monkeypatch.setenv(variable, setting)
    count, _ = finish(start_python(PROGRAMS / "replay_memory.py", "matches_eager"))
    assert (int(count) > 0) == replays


@on_gpu
def test_bad_index_still_fails():
    _, errors = finish(start_python(PROGRAMS / "replay_bad_index.py"), status=1)
    assert "device-side assert" in errors
