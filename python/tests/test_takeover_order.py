"""Turning gemops on and off, in any order with compiling and with other libraries."""

import contextlib
import os
import textwrap

import pytest
import torch

import gemops
from support import finish, start_python

pytestmark = pytest.mark.filterwarnings(
    "ignore:(?s).*Overriding a previously registered"
)


def run(program, **variables):
    """In a process of its own, since the fault is a crash."""
    environment = {**os.environ, **variables}
    return finish(start_python("-c", textwrap.dedent(program), env=environment))[0]


def test_compiling_inside_a_block_and_then_outside(device):
    program = f"""
        import torch, gemops
        from torch._dispatch.python import enable_python_dispatcher

        x = torch.ones(2, device="{device}")

        def trace(function):
            with enable_python_dispatcher():
                torch.ops.aten.mul.Scalar(x, 2), x.clone().copy_(x)
            return torch.compile(function, backend="gemops")(x).tolist()

        with gemops.use():
            print(trace(lambda x: x + 1))
        print(trace(lambda x: x * 2))
    """
    assert run(program) == "[2.0, 2.0]\n[2.0, 2.0]\n"


@contextlib.contextmanager
def forwarding_library(calls):
    """Wraps whichever kernel is there, as PyTorch's own torch._native does."""
    saved = [torch.library.get_kernel("aten::neg", "CPU")]

    def forward(keys, x):
        calls.append(x.dtype)
        return saved[0].call_boxed(keys, x)

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("neg", forward, "CPU", with_keyset=True, allow_override=True)
        yield
    saved.clear()  # PyTorch never lets go of `forward`.


def handled():
    return gemops.stats().get("aten::neg", {}).get("handled", 0)


def test_a_saved_kernel_outlives_disable():
    with gemops.use():
        saved = torch.library.get_kernel("aten::neg", "CPU")
    x = torch.ones(1)
    keys = torch._C._dispatch_keys(x)
    assert saved.call_boxed(keys, x).tolist() == x.neg().tolist() == [-1]
    assert not gemops.stats()

    del saved
    with gemops.use():
        assert x.neg().tolist() == [-1]
    assert handled() == 1
    assert "registered at gemops" not in torch._C._dispatch_dump("aten::neg")


def test_a_library_that_wraps_our_kernel_survives_each_switch():
    calls = []
    with contextlib.ExitStack() as library:
        with gemops.use():
            library.enter_context(forwarding_library(calls))
        for is_on in (False, True, False, True):
            gemops.reset_stats()
            with gemops.use(None if is_on else []):
                # The second falls back, which must not reach the library again.
                assert torch.tensor(2.0).neg().item() == -2
                assert torch.tensor(2j).neg().item() == -2j
            assert handled() == is_on
    assert calls == [torch.float32, torch.complex64] * 4
    with gemops.use():
        pass
    assert "registered at gemops" not in torch._C._dispatch_dump("aten::neg")


def test_we_wrap_a_library_that_came_first():
    calls = []
    with forwarding_library(calls):
        with gemops.use():
            assert torch.tensor(2.0).neg().item() == -2
            assert torch.tensor(2j).neg().item() == -2j
        assert torch.tensor(2.0).neg().item() == -2
    assert calls == [torch.complex64, torch.float32]


def test_a_saved_kernel_of_ours_outlives_the_one_under_it():
    with contextlib.ExitStack() as first:
        first.enter_context(forwarding_library([]))
        with gemops.use():
            first.close()
            with forwarding_library([]):
                with pytest.raises(RuntimeError, match="cannot pass on a call"):
                    torch.tensor(2j).neg()
                assert torch.tensor(2.0).neg().item() == -2
            assert torch.tensor(2j).neg().item() == -2j


def test_a_kernel_saved_after_the_variable_has_acted():
    program = """
        import torch, gemops
        saved = torch.library.get_kernel("aten::exp", "CPU")
        gemops.disable()
        x = torch.zeros(1)
        print(saved.call_boxed(torch._C._dispatch_keys(x), x).item())
    """
    assert run(program, GEMOPS_ENABLE="1") == "1.0\n"
