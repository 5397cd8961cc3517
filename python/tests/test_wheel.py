"""The wheel's Abseil and Highway stay apart from any others in the process."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from gemops import _core
from support import finish, start_python

COMPILER = shlex.split(os.environ.get("CXX", "c++"))

pytestmark = pytest.mark.skipif(
    not (shutil.which(COMPILER[0]) and shutil.which("nm")),
    reason="building a stand-in takes a compiler and binutils",
)

# Loads the other library, through its client, before or after gemops.
PROGRAM = """
import ctypes, os, sys
core, client, work, first, scope = sys.argv[1:]
paths = [core, client] if first == "gemops" else [client, core]
loaded = {path: ctypes.CDLL(path, getattr(os, scope)) for path in paths}
exec(work)
assert loaded[client].count_captured() == 0
"""
SORT_UNDER_ENABLE = """
import gemops, torch
gemops.enable()
assert (torch.arange(999.0, -1, -1) + 1).sort().values.tolist() == [*range(1, 1001)]
assert gemops.stats() and not gemops.fallback_reasons()
"""
# Without PyTorch, whose build for conda needs the real Abseil.
DESCRIBE_THE_OPS = """
loaded[core].gemops_op_table.restype = ctypes.c_char_p
assert b'"cumsum"' in loaded[core].gemops_op_table()
"""
WORK = {"hwy": SORT_UNDER_ENABLE, "absl_strings": DESCRIBE_THE_OPS}


def compile_library(path, source, *options):
    flags = ["-shared", "-fPIC", "-nostdlib", "-xc++", "-", "-xnone", *options]
    subprocess.run([*COMPILER, *flags, "-o", path], input=source, text=True, check=True)


@pytest.fixture(scope="module", params=WORK)
def other(request, tmp_path_factory):
    """The name of a library, and a client of a stand-in for the system's copy.

    The stand-in has the soname and the symbols that the library usually has, and each
    symbol traps if it is called. The client counts those that were bound elsewhere.
    """
    name = request.param
    (bundled,) = Path(_core.path()).parent.glob(f"lib*{name}.so.*")
    soname = f"lib{name}{''.join(bundled.suffixes)}"
    listing = subprocess.check_output(
        ["nm", "--dynamic", "--defined-only", bundled], text=True
    )
    symbols = set(re.findall(r" (_ZN\w*(?:absl|hwy)\w*)", listing))
    assert len(symbols) > 20

    folder = tmp_path_factory.mktemp(name)
    aliases = "".join(f'[[gnu::alias("trap")]] void {each}();' for each in symbols)
    compile_library(
        folder / soname,
        f'extern "C" {{ void trap() {{ __builtin_trap(); }} {aliases} }}',
        f"-Wl,-soname,{soname}",
    )
    declarations = "".join(f"void {each}();" for each in ("trap", *symbols))
    compile_library(
        folder / "client.so",
        f"""extern "C" {{
          {declarations}
          int count_captured() {{
            void (*volatile bound[])() = {{{", ".join(symbols)}}};
            int count = 0;
            for (auto each : bound) count += each != trap;
            return count;
          }}
        }}""",
        folder / soname,
        f"-Wl,-rpath,{folder}",
    )
    return name, folder / "client.so"


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("first", ["gemops", "other"])
def test_another_copy_of_a_dependency_may_be_loaded(other, first, scope):
    name, client = other
    finish(start_python("-c", PROGRAM, _core.path(), client, WORK[name], first, scope))
