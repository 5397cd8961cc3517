"""On a GPU: indices out of range, the first tier's memory, and a missing NVRTC."""

import os
import textwrap

import pytest

from support import finish, start_python

pytestmark = pytest.mark.cuda

PRELUDE = """
import faulthandler, os, sys, traceback
import torch, gemops
from torch.nn import functional

# PyTorch may abort while it cleans up after a CUDA error.
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(1))

x = torch.ones(4, 3, device="cuda")
good = torch.tensor([1, 2, 0, 1], device="cuda")
bad = torch.tensor([1, 1 << 40, 0, 1], device="cuda")

def show_sum_of(compute):
    faulthandler.dump_traceback_later(30, exit=True)  # A hang fails, and says where.
    # The sleep keeps the GPU behind the host, which so has no warning.
    torch.cuda._sleep(1 << 28)
    print("ready", flush=True)
    print("value", compute().sum().item(), flush=True)
"""


def start(program, **variables):
    source = PRELUDE + textwrap.dedent(program)
    return start_python("-c", source, env={**os.environ, **variables})


def assert_each_fails_our_assertion(
    programs, message="an index or a class is out of range", **variables
):
    """The assertion ends the CUDA context, so each program has its own process."""
    for program in programs:
        stdout, stderr = finish(start(program, **variables), status=1)
        assert "ready" in stdout, (program, stderr)
        assert "value" not in stdout, program
        assert message in stdout + stderr, program
        assert "device-side assert" in stderr, (program, stderr)


@pytest.mark.parametrize(
    "calls",
    [
        [
            "functional.embedding(i, x)",
            "x.index_select(0, i)",
            "x.gather(0, i[:, None])",
            "x[i]",
            "x[i, good]",
            "functional.nll_loss(x, i)",
            "torch.ops.aten.nll_loss_backward(x[0, 0], x, i, None, 1, -100, x[0, 0])",
        ],
        [
            "x.index_put_((i,), x.new_ones(3))",
            "x.index_put_((i,), x.new_ones(3), accumulate=True)",
            "x.scatter_add_(0, i[:, None], x.clone())",
            "x.index_add_(0, i, x.clone())",
            "x.index_fill_(0, i, 1)",
            "torch.ops.aten.embedding_dense_backward(x, i, 4, -1, False)",
        ],
    ],
    ids=["reads", "writes"],
)
def test_no_value_of_a_bad_index_reaches_the_host(calls):
    program = """
        gemops.enable()
        call = lambda i: {}
        call(good).sum().item()
        show_sum_of(lambda: call(bad))
    """
    assert_each_fails_our_assertion([program.format(call) for call in calls])


def test_nor_from_a_last_call_or_a_replayed_graph():
    last_call = """
        with gemops.use():
            x[good]
            torch.cuda._sleep(1 << 28)
            rows = x[bad]
        print("ready", flush=True)
        print("value", rows.tolist())
    """
    replay = """
        with gemops.use():
            x[good]
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                rows = x[good]
        graph.replay()
        assert rows.sum().item() == 12
        good.copy_(bad)
        show_sum_of(lambda: (graph.replay(), rows)[1])
    """
    assert_each_fails_our_assertion([last_call, replay])


@pytest.mark.parametrize("tier", ["first", "specialised"])
def test_nor_from_a_compiled_graph(tier):
    program = """
        call = torch.compile(lambda x, i: {}, backend="gemops", fullgraph=True)
        call(x, good)
        counts = gemops.wait_for_kernels()
        assert counts.{} > 0, counts
        call(x, good).sum().item()
        show_sum_of(lambda: call(x, bad))
    """
    count = "failed" if tier == "first" else "compiled + counts.cached"
    calls = ["functional.embedding(i, x) * 2", "functional.cross_entropy(x * 2, i)"]
    assert_each_fails_our_assertion(
        [program.format(call, count) for call in calls],
        **({"GEMOPS_NVRTC": ""} if tier == "first" else {}),
    )


def test_the_first_call_needs_about_eagers_memory():
    program = """
        # With no cache of kernels, a first call cannot find its own ready.
        gemops.ops()
        os.environ["XDG_CACHE_HOME"] = os.devnull

        def peak_of(call, *inputs):
            torch.cuda.reset_peak_memory_stats()
            result = call(*inputs)
            return torch.cuda.max_memory_allocated(), result.cpu()

        CALLS = {
            "softmax": lambda x, t: x.softmax(-1),
            "log_softmax": lambda x, t: x.log_softmax(-1),
            "layer_norm": lambda x, t: functional.layer_norm(x, x.shape[-1:]),
            "cross_entropy": lambda x, t: functional.cross_entropy(x, t),
            # A lone op may keep its own kernel, so these have a neighbour.
            "fused softmax": lambda x, t: x.softmax(-1).mul_(2),
            "fused norm": lambda x, t: functional.layer_norm(x, x.shape[-1:]).relu_(),
            "columns": lambda x, t: x.exp().mul_(x).sum(0),
        }
        targets = torch.randint(4096, (16384,), device="cuda")
        for dtype in (torch.float32, torch.bfloat16):
            x = torch.randn(16384, 4096, device="cuda", dtype=dtype)
            for name, call in CALLS.items():
                eager, right = peak_of(call, x, targets)
                compiled = torch.compile(call, backend="gemops", fullgraph=True)
                first, ours = peak_of(compiled, x, targets)
                assert gemops.wait_for_kernels().failed == 0
                later, again = peak_of(compiled, x, targets)
                assert max(first, later) <= 1.1 * eager, (name, first, later, eager)
                assert torch.equal(ours, again), name
                if dtype == torch.float32:
                    torch.testing.assert_close(ours, right, rtol=1e-5, atol=1e-5)
    """
    finish(start(program))


def test_a_missing_nvrtc_gives_one_warning_with_the_remedy():
    program = """
        for call in (lambda x: x.sin() * 2, lambda x: x.cos() + 3):
            compiled = torch.compile(call, backend="gemops")
            torch.testing.assert_close(compiled(x), call(x))
        assert gemops.wait_for_kernels().failed == 2
    """
    _, stderr = finish(start(program, GEMOPS_NVRTC="/dev/null/missing"))
    assert stderr.count('pip install "nvidia-cuda-nvrtc==13.0.*"') == 1, stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("functional.binary_cross_entropy(x * 2, x)", "a probability"),
        ("x.masked_scatter(x > 0, x[0])", "too many true elements"),
        ("torch.repeat_interleave(good - 1, output_size=0)", "a length"),
        ("functional.embedding_bag(bad[None], x)", "an index or a class"),
    ],
)
def test_other_bad_data_fails_an_assertion(call, message):
    program = f"gemops.enable()\nshow_sum_of(lambda: {call})"
    assert_each_fails_our_assertion([program], message)
