"""gemops.arrays on PyTorch's tensors, and so on a GPU."""

import pytest
import torch

from gemops import arrays as ga


def test_results_are_tensors_on_the_same_device(device):
    x = torch.randn(5, 8, device=device).bfloat16()
    assert torch.equal(ga.add(x, x[0]), x + x[0])
    assert ga.sum(x, 0, dtype=torch.float64).equal(x.sum(0, dtype=torch.float64))
    out = torch.empty_like(x.T)
    assert ga.fuse(lambda a, b: a * b + 1)(x.T, 2, out=out) is out
    assert torch.equal(out, x.T * 2 + 1)


@pytest.mark.cuda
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


@pytest.mark.cuda
def test_waits_for_a_library_that_has_no_current_stream():
    x = torch.ones(1 << 26, device="cuda")

    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

    result = ga.cumsum(Foreign(), 0)
    assert torch.cuda.default_stream().query()
    assert torch.from_dlpack(result)[999] == 1000


@pytest.mark.cuda
def test_cupy_arrays_on_cupys_current_stream():
    cupy = pytest.importorskip("cupy")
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


@pytest.mark.cuda
def test_jax_arrays_on_a_gpu(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    ones = jax.numpy.ones((8192, 8192), jax.numpy.bfloat16)
    # The product is still being computed when it is handed over.
    result = ga.fuse(lambda a, b: a / 4096 + b)(ones @ ones, ones)
    assert result.devices() == ones.devices()
    assert result.dtype == ones.dtype
    assert (result == 3).all()
