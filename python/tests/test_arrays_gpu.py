"""gemops.arrays on a GPU: streams, memory, graph captures and bad indices.

Each race is decided by a kernel that sleeps. A kernel's first launch loads it, which
waits for the GPU, so the tests make their calls once before they race.
"""

import gc
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from gemops import arrays as ga
from support import finish, start_python

pytestmark = pytest.mark.cuda


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jnp(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    return jax.numpy


class Foreign:
    """An array of a library that gemops does not know."""

    def __init__(self, tensor, stream=None):
        self.tensor = tensor
        self.stream = stream

    def __dlpack__(self, **options):
        with torch.cuda.stream(self.stream):
            return self.tensor.__dlpack__(**options)


def delay(stream):
    """Holds up a stream of PyTorch or CuPy for a few tenths of a second."""
    if hasattr(stream, "ptr"):
        stream = torch.cuda.ExternalStream(stream.ptr)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(500_000_000)


@pytest.mark.parametrize("is_named", [False, True])
def test_runs_on_the_callers_stream(is_named):
    x = torch.zeros(1000, device="cuda")
    stream = torch.cuda.Stream()
    ga.add(x, 1, stream=stream)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)
        x.fill_(2)
        if not is_named:
            result = ga.add(x, 1)
    if is_named:
        result = ga.add(x, 1, stream=stream.cuda_stream)
    assert not stream.query()
    stream.synchronize()
    assert result.eq(3).all()


def test_a_named_stream_waits_for_the_current_one():
    x = torch.zeros(1000, device="cuda")
    side = torch.cuda.Stream()
    x.fill_(1)
    ga.add(x, 1, stream=side)
    torch.cuda.synchronize()

    delay(torch.cuda.current_stream())
    x.fill_(2)
    result = ga.add(x, 1, stream=side)
    assert not side.query()
    torch.cuda.synchronize()
    assert result.eq(3).all()


@pytest.mark.parametrize("is_default", [False, True])
def test_the_current_stream_waits_for_a_named_one(is_default):
    x = torch.zeros(1000, device="cuda")
    streams = [torch.cuda.Stream(), torch.cuda.default_stream()]
    current, named = streams if is_default else reversed(streams)
    torch.cuda.synchronize()
    with torch.cuda.stream(current):
        x.fill_(1)
        ga.add(x, 1, stream=named).clone()
        torch.cuda.synchronize()

        delay(named)
        result = ga.add(x, 10, stream=named)
        read_at_once = result.clone()
        x.fill_(100)
    torch.cuda.synchronize()
    assert result.eq(11).all()
    assert read_at_once.eq(11).all()


def test_record_stream_protects_a_result():
    x = torch.ones(1 << 20, device="cuda")
    side = torch.cuda.Stream()
    copy = torch.empty_like(x).copy_(x)
    result = ga.add(x, 1)
    torch.cuda.synchronize()

    delay(side)
    with torch.cuda.stream(side):
        copy.copy_(result)
    result.record_stream(side)
    del result
    later = [ga.add(x, 5) for _ in range(4)]
    torch.cuda.synchronize()
    assert copy.eq(2).all()
    assert later[0].eq(6).all()


def test_results_and_scratch_are_pytorchs_memory():
    x = torch.randn(1 << 22, device="cuda")
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    values, indices = ga.sort(x)
    held = torch.cuda.memory_allocated()
    assert held - before >= values.nbytes + indices.nbytes
    assert torch.cuda.max_memory_allocated() > held
    del values, indices
    assert torch.cuda.memory_allocated() == before
    with pytest.raises(torch.OutOfMemoryError):
        ga.neg(x[:1].expand(1 << 38))


def test_waits_for_a_library_that_has_no_current_stream():
    x = torch.zeros(1000, device="cuda")
    producer = torch.cuda.Stream()
    x.fill_(1)
    ga.cumsum(Foreign(x), 0)
    torch.cuda.synchronize()

    delay(producer)
    with torch.cuda.stream(producer):
        x.fill_(2)
    result = ga.cumsum(Foreign(x, producer), 0, stream=torch.cuda.Stream())
    assert producer.query()
    assert torch.from_dlpack(result)[999] == 2000


def test_waits_if_any_array_is_of_such_a_library():
    x = torch.ones(1000, device="cuda")
    producer = torch.cuda.Stream()
    x.fill_(1)
    ga.add(x, x)
    torch.cuda.synchronize()

    delay(torch.cuda.current_stream())
    result = ga.add(torch.ones_like(x), Foreign(x, producer))
    with torch.cuda.stream(producer):
        x.fill_(100)
    assert result.eq(2).all()


def test_cupy_arrays_on_cupys_current_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros((4, 250), cupy.float32)
        # CuPy compiles a fill on its first use, which outlasts the sleep.
        x.fill(1)
        ga.add(x, 1)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(200_000_000)
        x.fill(2)
        result = ga.add(x, 1)
        assert not stream.done
        assert isinstance(result, cupy.ndarray)
        assert ga.mul(result[:, ::2], x[:, 1::2], out=result[:, ::2]).shape == (4, 125)
        assert result.get().tolist() == [[6, 3] * 125] * 4


def test_cupy_keeps_in_order_with_a_named_stream(cupy):
    side = cupy.cuda.Stream(non_blocking=True)
    with cupy.cuda.Stream(non_blocking=True) as current:
        x = cupy.empty(1000, cupy.float32)
        x.fill(1)
        ga.add(x, 1, stream=side).copy()
        torch.cuda.synchronize()

        delay(current)
        x.fill(2)
        after_its_input = ga.add(x, 1, stream=side)
        torch.cuda.synchronize()
        assert (after_its_input == 3).all()

        delay(side)
        read_at_once = ga.add(x, 10, stream=side).copy()
        x.fill(100)
        assert (read_at_once == 12).all()


def test_pytorch_and_cupy_in_one_call(cupy):
    x = torch.ones(1000, device="cuda")
    with cupy.cuda.Stream(non_blocking=True) as current:
        y = cupy.empty(1000, cupy.float32)
        y.fill(1)
        ga.add(x, y)
        torch.cuda.synchronize()

        delay(torch.cuda.current_stream())
        result = ga.add(x, y)
        y.fill(100)
        assert not current.done
    assert result.eq(2).all()


def test_cupy_results_of_any_shape_and_layout(cupy):
    x = cupy.arange(12, dtype=cupy.float32).reshape(3, 4)
    for ours, right in [
        (ga.neg(x.T), -x.T),
        (ga.max(x), x.max()),
        (ga.neg(x[:0]), x[:0]),
    ]:
        np.testing.assert_array_equal(ours.get(), right.get(), strict=True)


def test_jax_arrays_on_a_gpu(jnp):
    ones = jnp.ones((8192, 8192), jnp.bfloat16)
    # The product is still being computed when it is handed over.
    result = ga.fuse(lambda a, b: a / 4096 + b)(ones @ ones, ones)
    assert result.devices() == ones.devices()
    assert result.dtype == ones.dtype
    assert (result == 3).all()
    assert ga.argmax(jnp.arange(5.0)) == 4
    with pytest.raises(OverflowError, match="jax_enable_x64"):
        ga.sum(jnp.full(4, 2**30, jnp.int32))


def test_jax_neither_reads_a_result_nor_reuses_an_operand_early(jnp):
    side = torch.cuda.Stream()
    for value in (1.0, 7.0):  # The first round also compiles.
        x = jnp.full(1 << 20, value)
        delay(side)
        result = ga.add(x, 1, stream=side)
        read_at_once = result * 1
        del x
        reused = [jnp.full(1 << 20, -5.0).block_until_ready() for _ in range(4)]
        torch.cuda.synchronize()
        assert (read_at_once == value + 1).all()
        assert (result == value + 1).all()
        del reused


def test_a_result_that_jax_dropped_lasts_until_jax_has_read_it(jnp):
    x = jnp.ones(1 << 20).block_until_ready()
    zeros = jnp.zeros((8192, 8192))
    for _ in range(2):  # The first round also compiles.
        result = ga.add(x, 1)
        slow = zeros
        for _ in range(30):
            slow = slow @ zeros
        read_late = result + slow.sum()
        del result
        ga.add(x, 5)
        assert (read_late == 2).all()


def test_a_graph_replays_calls_with_their_results_and_scratch():
    x = torch.zeros(1 << 16, device="cuda")
    ga.sort(ga.neg(x))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values, _ = ga.sort(ga.neg(x))
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert values.equal((-x).sort().values)


@pytest.mark.parametrize("wrap", [lambda x: x, Foreign], ids=["pytorch", "foreign"])
def test_freeing_a_result_does_not_end_a_capture(wrap):
    x = torch.ones(1000, device="cuda")
    side = torch.cuda.Stream()
    results = [ga.add(wrap(x), 1), ga.add(wrap(x), 1, stream=side)]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        results.clear()
        x.add_(1)
    graph.replay()
    assert x.eq(2).all()


def test_a_call_that_must_wait_is_refused_and_the_capture_goes_on():
    x = torch.ones(1000, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match="can only capture"):
            ga.add(Foreign(x), 1, stream=torch.cuda.current_stream())
        x.add_(1)
    graph.replay()
    assert x.eq(2).all()


@pytest.mark.parametrize("non_blocking", [False, True])
def test_cupy_captures_a_call(cupy, non_blocking):
    with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
        x = cupy.zeros(1 << 16, cupy.float32)
        ga.sort(x)
        stream.begin_capture()
        try:
            values, _indices = ga.sort(x)
        finally:
            graph = stream.end_capture()
        # These would be given the graph's scratch, had it gone back to the pool.
        bystanders = [cupy.ones(1 << n, cupy.float32) for n in range(8, 20)]
        x[:] = cupy.arange(x.size)[::-1]
        graph.launch()
        assert (values == cupy.arange(x.size)).all()
        assert all((each == 1).all() for each in bystanders)


def test_pytorch_captures_a_call_on_cupys_arrays(cupy):
    x = cupy.ones(1000, cupy.float32)
    ga.add(x, 1, out=x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ga.add(x, 1, out=x, stream=torch.cuda.current_stream())
    graph.replay()
    torch.cuda.synchronize()
    assert (x == 3).all()


def test_streams_are_not_kept_but_a_graphs_flags_are(cupy):
    from gemops.arrays import _gpu, _streams

    x = cupy.ones(8, cupy.int32)
    zeros = cupy.zeros(8, cupy.int32)
    quotients = cupy.ones(8, cupy.int32)
    ga.floor_divide(x, x)
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as captured:
        captured.begin_capture()
        # A zero divisor makes the kernel store to its stream's flags.
        ga.floor_divide(x, zeros, out=quotients)
        graph = captured.end_capture()

    streams = [cupy.cuda.Stream() for _ in range(2 * _streams.KEPT_STREAMS)]
    for stream in streams:
        ga.add(x, 1, stream=stream)
    assert len(_gpu._streams._recent) <= _streams.KEPT_STREAMS
    last = weakref.ref(stream)
    del stream, streams
    assert last() is None
    graph.launch(captured)
    captured.synchronize()
    assert not quotients.any()


def test_the_pool_gives_back_what_it_does_not_use():
    x = torch.ones(1, device="cuda")
    ga.neg(Foreign(x))
    free = torch.cuda.mem_get_info()[0]
    result = ga.neg(Foreign(x.expand(1 << 30)))
    assert torch.cuda.mem_get_info()[0] < free - (3 << 30)
    del result
    ga.neg(Foreign(x))
    assert torch.cuda.mem_get_info()[0] > free - (1 << 30)


def test_each_call_that_waits_reports_its_own_bad_index():
    table = Foreign(torch.ones(4, 8, device="cuda"))
    indices = [Foreign(torch.tensor([i], device="cuda")) for i in (3, 4)]

    def is_refused(turn):
        try:
            ga.embedding(table, indices[turn % 2])
        except IndexError:
            return True
        return False

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(is_refused, range(1000))) == [False, True] * 500


BAD_INDICES = {
    "last call": """
        at.fill_(4)
        print("read", ga.embedding(table, at).sum().item())
    """,
    "fused": """
        at.fill_(4)
        print("read", ga.fuse(lambda t, i: ga.embedding(t, i) * 2)(table, at).tolist())
    """,
    "replay": """
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            rows = ga.embedding(table, at)
        at.fill_(4)
        graph.replay()
        print("read", rows.tolist())
    """,
    "cupy": """
        import cupy
        at.fill_(4)
        print("read", ga.embedding(cupy.from_dlpack(table), cupy.from_dlpack(at)).get())
    """,
}


@pytest.mark.parametrize("case", BAD_INDICES)
def test_no_value_from_a_bad_index_reaches_python(case):
    if case == "cupy":
        pytest.importorskip("cupy")
    start = """
        import os, torch
        from gemops import arrays as ga
        table = torch.ones(4, 8, device="cuda")
        at = torch.zeros(1, dtype=torch.int64, device="cuda")
        ga.embedding(table, at).sum().item()
    """
    body = textwrap.indent(textwrap.dedent(BAD_INDICES[case]), "    ")
    # A context that an assertion has ended may not shut down cleanly.
    end = "except Exception as error:\n    print(error, flush=True)\n    os._exit(0)"
    script = f"{textwrap.dedent(start)}try:{body}{end}"
    stdout, _ = finish(start_python("-c", script))
    assert not stdout.startswith("read")
    assert "assert" in stdout
