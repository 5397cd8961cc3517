"""The rest of PyTorch keeps working over the takeover."""

import ctypes
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import gemops
from support import finish, on_gemops, start_python, total

HERE = Path(__file__).parent


def every_family(x, y):
    joined = torch.cat([x / y, x % y], 1)
    return joined.max(1).values + joined.mean(1)


def operands(device="cpu", **options):
    return [
        (torch.rand(4, 5, device=device, **options) + 0.5).detach() for _ in range(2)
    ]


def test_autograd(device):
    inputs = [x.requires_grad_() for x in operands(device, dtype=torch.float64)]
    with on_gemops("aten::div.Tensor", "aten::cat", "aten::max.dim", "aten::mean.dim"):
        assert torch.autograd.gradcheck(every_family, inputs, check_forward_ad=True)


def test_autograd_notices_an_in_place_op():
    saved = torch.ones(3, requires_grad=True).exp()
    with on_gemops("aten::div_.Tensor"):
        saved.div_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_autocast(device):
    x, y = operands(device)
    with torch.autocast(device, torch.bfloat16):
        right = torch.cat([x @ y.t() / 2, x], 1)
        with on_gemops("aten::div.Tensor", "aten::cat"):
            torch.testing.assert_close(torch.cat([x @ y.t() / 2, x], 1), right)


def test_inference_mode(device):
    inputs = operands(device)
    right = every_family(*inputs)
    with on_gemops(), torch.inference_mode():
        torch.testing.assert_close(every_family(*inputs), right)
        assert (inputs[0] / 2).div_(2).is_inference()


def test_vmap(device):
    inputs = [x.expand(3, 4, 5) for x in operands(device)]
    right = torch.vmap(every_family)(*inputs)
    with on_gemops("aten::cat"):
        torch.testing.assert_close(torch.vmap(every_family)(*inputs), right)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compile(backend, device):
    inputs = operands(device)
    right = every_family(*inputs)
    with on_gemops():
        compiled = torch.compile(every_family, backend=backend, fullgraph=True)
        torch.testing.assert_close(compiled(*inputs) / 2, right * 0.5)
    # Inductor generates its own kernels; the other back end calls ATen's.
    assert backend == "inductor" or "aten::max.dim" in gemops.stats()


def test_python_threads_are_all_counted(device):
    def work(divisor):
        x = torch.full((300, 300), 8.0 * divisor, device=device)
        return {(x / divisor).mean().item() for _ in range(50)}

    with on_gemops(include=["div", "mean"]), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 5))) == [{8}] * 4
    assert total("handled") == 4 * 50 * 2


def test_toggling_while_another_thread_computes():
    x = torch.full((64,), 6.0)
    done = threading.Event()

    def work():
        results = set()
        while not done.is_set():
            results.add(torch.cat([x / 2, x / 2]).max().item())
        return results

    with ThreadPoolExecutor(1) as pool:
        results = pool.submit(work)
        try:
            for _ in range(500):
                with gemops.use(["div", "cat", "max"]):
                    pass
        finally:
            done.set()
        assert results.result() == {3}


@pytest.mark.parametrize("threads", [1, 3])
def test_work_is_shared_by_exactly_pytorchs_threads(threads):
    stdout, _ = finish(start_python(HERE / "programs/busy_threads.py", str(threads)))
    assert stdout.split() == [str(threads), "0"]


class Halves(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        gemops.reset_stats()
        return (torch.full((1 << 20,), float(index)) / 2).max(), total("handled")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_data_loader_workers():
    loader = torch.utils.data.DataLoader(
        Halves(), 2, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    with on_gemops():
        Halves()[0]  # Starts the parent's threads before it forks.
        batches = [[column.tolist() for column in batch] for batch in loader]
    assert batches == [[[0, 0.5], [3, 3]], [[1, 1.5], [3, 3]]]


def test_dtensor_runs_local_shards_on_gemops(tmp_path):
    program = HERE / "programs/dtensor_rank.py"
    ranks = [start_python(program, str(rank), tmp_path / "store") for rank in (0, 1)]
    for stdout, _ in map(finish, ranks):
        assert "ran on gemops: cat div max mean" in stdout


@pytest.mark.skipif(not torch.version.cuda, reason="this PyTorch has no CUDA")
def test_pytorch_has_the_symbols_for_cuda_graphs():
    source = Path(gemops.__file__).parent / "_torch/adapter/cuda_graph.cc"
    # The formatter may have cut a long name in two.
    names = re.findall(r'"(_ZN\w+)"', re.sub(r'"\s+"', "", source.read_text()))
    library = ctypes.CDLL(Path(torch.__file__).parent / "lib/libtorch_cuda.so")
    assert names
    assert [name for name in names if not hasattr(library, name)] == []
