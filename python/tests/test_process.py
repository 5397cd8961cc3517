"""gemops as a guest: forks, signals, threads, memory and other libraries."""

import contextlib
import signal
import threading
from pathlib import Path

import pytest
import torch

import gemops
from support import finish, on_gemops, start_python

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize(
    "scenario",
    [
        "small_op_in_both",
        "pytorch_goes_parallel_only_in_the_child",
        "pytorch_went_parallel_in_the_parent",
        "enabled_only_in_the_child",
        "enabled_in_a_child_that_forks_again",
        "a_child_shares_pytorchs_threads",
        "a_childs_graph_shares_pytorchs_threads",
        "data_loader",
        "while_another_thread_reads_stats",
    ],
)
def test_forked_child_finishes(scenario):
    finish(start_python(PROGRAMS / "forks.py", scenario))


def test_small_stack():
    finish(start_python(PROGRAMS / "small_stack.py"))


@pytest.mark.parametrize("call", ["empty_out", "cat", "stack"])
def test_peak_memory_is_pytorchs(call):
    theirs, ours = (
        int(finish(start_python(PROGRAMS / "peak_memory.py", call, side))[0])
        for side in ("pytorch", "gemops")
    )
    assert ours < 1.25 * theirs


def is_taken_over():
    names = [name for names in gemops.ops().values() for name in names]
    return any(
        "registered at gemops" in torch._C._dispatch_dump(name) for name in names
    )


def test_interrupted_block_gives_everything_back(request):
    def interrupt(*_):
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    request.addfinalizer(lambda: signal.signal(signal.SIGALRM, previous))
    for step in range(1, 150):
        try:
            signal.setitimer(signal.ITIMER_REAL, step * 1e-4)
            while True:
                with gemops.use():
                    pass
        except KeyboardInterrupt:
            left_on = is_taken_over()
        assert not left_on


def test_use_serves_as_a_decorator_and_in_an_exit_stack():
    assert gemops.use()(is_taken_over)()
    with contextlib.ExitStack() as stack:
        stack.enter_context(gemops.use())
        assert is_taken_over()
    assert not is_taken_over()


def test_a_fallback_never_counts_as_handled_during_a_reset():
    x = torch.ones(2, dtype=torch.complex64)
    done = threading.Event()

    def fall_back():
        while not done.is_set():
            x.neg()

    threads = [threading.Thread(target=fall_back) for _ in range(3)]
    with gemops.use("neg"):
        for thread in threads:
            thread.start()
        try:
            seen = []
            for _ in range(300):
                gemops.reset_stats()
                seen += gemops.stats().values()
        finally:
            done.set()
            for thread in threads:
                thread.join()
    assert seen
    assert not any(counts["handled"] for counts in seen)


@contextlib.contextmanager
def other_library(overload, key, mark):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(overload, lambda *_: torch.tensor(mark), key, allow_override=True)
        yield


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered")
@pytest.mark.parametrize(
    ("overload", "key"),
    [("mul.Tensor", "CPU"), ("mul.Scalar", "CompositeExplicitAutograd")],
)
def test_fallback_follows_other_libraries(overload, key):
    x = torch.tensor(3j)
    function = getattr(torch.ops.aten.mul, overload.partition(".")[2])

    def falls_back_to():
        gemops.reset_stats()
        value = function(x, 2).item()
        assert f"aten::{overload}" in gemops.fallback_reasons()
        return value

    with gemops.use():
        assert falls_back_to() == 6j
    with other_library(overload, key, 1), contextlib.ExitStack() as second:
        with gemops.use():
            assert falls_back_to() == 1
        second.enter_context(other_library(overload, key, 2))
        with gemops.use():
            assert falls_back_to() == 2
            second.close()
            assert falls_back_to() == 1
    with on_gemops():
        function(torch.ones(1), 2)
    with gemops.use():
        assert falls_back_to() == 6j


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered")
def test_fallback_sees_a_composite_that_came_later():
    with gemops.use(), other_library("mul.Scalar", "CompositeExplicitAutograd", 1):
        assert torch.ops.aten.mul.Scalar(torch.tensor(3j), 2).item() == 1
