"""Streams, graphs and memory on a GPU."""

import gc

import pytest
import torch

import gemops
from gemops import _core
from support import finish, on_gemops, start_python

pytestmark = pytest.mark.cuda


def step(x):
    """Large enough that its reductions need scratch memory."""
    joined = torch.cat([x / 2, x // 1])
    return joined.mean(), joined.max(), joined.count_nonzero(), *joined.max(0)


def test_work_is_queued_on_the_current_stream():
    x = torch.zeros(1 << 20, device="cuda")
    side = torch.cuda.Stream()
    with on_gemops(), torch.cuda.stream(side):
        x.fill_(1) / 2  # Opening a stream or loading a kernel may wait.
        torch.cuda.synchronize()
        torch.cuda._sleep(200_000_000)
        half = x.fill_(6) / 2
        assert not side.query(), "the call waited for the GPU"
        assert (half == 3).all()


def test_graph_captures_a_streams_first_call():
    x = torch.zeros(1 << 20, 2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with on_gemops(), torch.cuda.graph(graph, stream=torch.cuda.Stream()):
        results = step(x)
    for _ in range(3):
        x.uniform_(0, 9)
        graph.replay()
        torch.testing.assert_close(results, step(x))


def bytes_in_use():
    gc.collect()
    return torch.cuda.memory_stats()["requested_bytes.all.current"]


def test_results_come_from_pytorchs_allocator_and_scratch_goes_back():
    x = torch.ones(1 << 20, 2, device="cuda")
    before = bytes_in_use()
    with on_gemops():
        result = x / 2
        step(x)
    assert bytes_in_use() == before + result.nbytes


def test_cpu_tensor_of_no_dims_meets_a_cuda_tensor():
    x, two = torch.tensor([8.0], device="cuda"), torch.tensor(2.0)
    with on_gemops():
        assert ((x / two).item(), (two / x).item()) == (4, 0.25)


@pytest.mark.parametrize(
    "call",
    [
        lambda gpu, cpu: gpu / cpu,
        lambda gpu, cpu: torch.cat([cpu, gpu]),
        lambda gpu, cpu: torch.div(gpu, 2, out=cpu),
        lambda gpu, cpu: torch.div(cpu, 2, out=gpu),
    ],
)
def test_mixed_devices_are_refused(call):
    with gemops.use(), pytest.raises(RuntimeError, match="device"):
        call(torch.ones(2, device="cuda"), torch.ones(2))
    assert gemops.fallback_reasons()


def test_zero_in_an_integer_divisor_gives_zero():
    a, b = torch.tensor([[7, 7], [2, 0]], device="cuda")
    with on_gemops():
        assert ((a // b).tolist(), (a % b).tolist()) == ([3, 0], [1, 0])


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_work_runs_on_the_tensors_device():
    x = torch.full((4,), 6.0, device="cuda:1")
    with on_gemops():
        half = x / 2
    assert (half.device, half.tolist()) == (x.device, [3] * 4)
    assert torch.cuda.current_device() == 0


@pytest.mark.skipif(_core.vendor() == "cuda", reason="needs a build without CUDA")
def test_build_that_cannot_use_the_gpu_warns_once():
    program = """
import gemops, torch, warnings
warnings.simplefilter("always")
gemops.enable()
x = torch.ones(1, device="cuda")
print((x + x).item(), (x / 2).item())
"""
    stdout, stderr = finish(start_python("-c", program))
    assert (stdout, stderr.count("GEMOPS_CUDA=1")) == ("2.0 0.5\n", 1)
