"""enable, disable, use, the counters, and the first use."""

import os
from pathlib import Path

import pytest
import torch

import gemops
from gemops._torch import compiler, loader
from support import finish, start_python

# As on a release of PyTorch that the wheel has no adapter for.
FIRST_USE = """
import gemops, torch
torch.version.git_version = "unknown"
gemops.enable()
print((torch.ones(1) / 2).item(), gemops.stats()["aten::div.Tensor"]["handled"])
"""


def active():
    """Which of two ops now run on gemops."""
    ones = torch.ones(2)
    gemops.reset_stats()
    torch.cat([ones / 2])
    return {name.removeprefix("aten::").split(".")[0] for name in gemops.stats()} - {
        "copy_"
    }


def test_enable_and_disable_nest():
    gemops.enable()
    gemops.enable(exclude=["cat"])
    assert active() == {"div"}
    gemops.disable()
    assert active() == {"div", "cat"}
    gemops.disable()
    assert active() == set()
    gemops.disable()
    assert active() == set()


def test_use_nests_and_survives_an_exception():
    with gemops.use(include="cat"):
        with gemops.use(include=["div", "cat"], exclude=["cat"]):
            assert active() == {"div"}
        with gemops.use(include=[]):
            assert active() == set()
        with pytest.raises(KeyError), gemops.use():
            raise KeyError
        assert active() == {"cat"}
    assert active() == set()


def test_blocks_may_end_out_of_order():
    first, second = gemops.use("div"), gemops.use("cat")
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert active() == {"cat"}
    assert active() == set()


def test_undoing_leaves_the_dispatcher_as_it_was():
    def dump():
        names = [name for names in gemops.ops().values() for name in names]
        return [torch._C._dispatch_dump_table(name) for name in names]

    before = dump()
    with gemops.use():
        assert all("registered at gemops" in table for table in dump())
    assert dump() == before


@pytest.mark.parametrize("argument", ["include", "exclude"])
def test_unknown_name_lists_the_known_ones(argument):
    with pytest.raises(ValueError, match=r"'divv'.*cat, ceil, clamp"):
        gemops.enable(**{argument: ["cat", "divv"]})
    assert active() == set()


def test_names_that_stats_prints_select_overloads():
    x = torch.ones(2)
    with gemops.use():
        x / 2
    with gemops.use(exclude=gemops.stats()):
        assert active() == {"cat"}
        x.div_(2)
        assert "aten::div_.Tensor" in gemops.stats()
    with gemops.use(include="aten::cat"):
        assert active() == {"cat"}


def test_stats_count_and_clear():
    with gemops.use(include="div"):
        for dtype in (torch.float32, torch.int64, torch.complex64):
            torch.ones(2, dtype=dtype) / 2
    assert gemops.stats() == {"aten::div.Tensor": {"handled": 2, "fallback": 1}}
    assert gemops.fallback_reasons() == {
        "aten::div.Tensor": "dtype ComplexFloat is not supported"
    }
    gemops.reset_stats()
    assert gemops.stats() == gemops.fallback_reasons() == {}


def test_command_describes_the_installation():
    stdout, _ = finish(start_python("-m", "gemops", "--ops"))
    for text in (gemops.__version__, "SIMD target: ", "GPU back end: ", *gemops.ops()):
        assert text in stdout


@pytest.fixture
def environment(tmp_path):
    """An empty cache, and a quick compiler: it copies this process's adapter."""
    compiler = tmp_path / "compiler"
    compiler.write_text(
        f'for last; do :; done; sleep 1; cp {loader.library()._name} "$last"'
    )
    return {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "CXX": f"sh {compiler}"}


def test_first_use_compiles_once_and_later_ones_print_nothing(environment):
    together = [start_python("-c", FIRST_USE, env=environment) for _ in range(3)]
    stdouts, stderrs = zip(*map(finish, together), strict=True)
    assert stdouts == ("0.5 1\n",) * 3
    assert "".join(stderrs).count("compiling the adapter") == 1

    environment["CXX"] = "no-such-compiler"
    assert finish(start_python("-c", FIRST_USE, env=environment)) == ("0.5 1\n", "")


def test_damaged_adapter_is_compiled_again(environment, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.version, "git_version", "unknown")
    adapter = tmp_path / "gemops/adapters" / f"{compiler.fingerprint()}.so"
    adapter.parent.mkdir(parents=True)
    whole = Path(loader.library()._name).read_bytes()
    adapter.write_bytes(whole[: len(whole) // 2])
    stdout, stderr = finish(start_python("-c", FIRST_USE, env=environment))
    assert (stdout, "compiling the adapter" in stderr) == ("0.5 1\n", True)


def test_cache_that_cannot_be_written_is_done_without(environment):
    # Not even root may write there.
    environment["XDG_CACHE_HOME"] = "/proc/self"
    stdout, stderr = finish(start_python("-c", FIRST_USE, env=environment))
    assert (stdout, "Set XDG_CACHE_HOME" in stderr) == ("0.5 1\n", True)


@pytest.mark.parametrize(
    ("compiler", "message"),
    [("no-such-compiler", "was not found. Install g++"), ("false", "needs a C++20")],
)
def test_missing_or_failing_compiler_is_explained(compiler, message, tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "CXX": compiler}
    _, stderr = finish(start_python("-c", FIRST_USE, env=environment), status=1)
    assert message in stderr
    assert not list(tmp_path.rglob("*.so"))
