"""Compiles the adapter against the installed PyTorch."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import torch

from gemops import _core
from gemops._torch import schemas

_SOURCES = Path(__file__).parent / "adapter"
_FLAGS = (
    "-std=c++20",
    "-O2",
    "-DNDEBUG",
    "-fPIC",
    "-fno-plt",
    "-fvisibility=hidden",
    f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
)
# More would not help: each takes a gigabyte, and must first parse PyTorch's headers.
_MOST_COMPILERS = 6


def fingerprint() -> str:
    """Returns a name for all that a compiled adapter depends on."""
    # Two builds of one PyTorch version, such as pip's and conda's, may differ in ABI.
    pytorch = (torch.__version__, torch.version.git_version, torch.__file__)
    digest = hashlib.sha256(repr((pytorch, os.uname().machine, _FLAGS)).encode())
    digest.update(repr(_core.table()).encode())
    headers = sorted(_headers().glob("gemops/**/*.h"))
    for source in (Path(schemas.__file__), *headers, *sorted(_SOURCES.iterdir())):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def prebuilt() -> Path:
    """Returns where a wheel has the adapter for this release of PyTorch, if it does.

    The project's own builds of one release, for the CPU or any CUDA, share an ABI.
    """
    release = torch.__version__.partition("+")[0]
    abi = int(torch.compiled_with_cxx11_abi())
    name = f"adapter-{release}-{torch.version.git_version[:12]}-abi{abi}.so"
    return Path(_core.path()).with_name(name)


def _headers() -> Path:
    """The folder with gemops's headers and DLPack's, beside the library."""
    return Path(_core.path()).with_name("include")


def _find_compiler() -> list[str]:
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if shutil.which(compiler[0]) is None:
        raise RuntimeError(
            "gemops compiles a small adapter for your PyTorch on first use, but the"
            f" C++ compiler {compiler[0]!r} was not found. Install g++ 12 or later,"
            " or set CXX to a C++20 compiler."
        )
    return compiler


def build(adapter: Path) -> None:
    """Compiles the adapter into a shared object."""
    # This import is slow, and not needed once the adapter is cached. It also looks for
    # a GPU, which must not start CUDA before the program has chosen devices or forked.
    with mock.patch.object(torch.cuda, "_nvml_based_avail", return_value=True):
        from torch.utils import cpp_extension

    compiler = _find_compiler()
    print(
        f"gemops: compiling the adapter for PyTorch {torch.__version__} into"
        f" {adapter.parent}. This takes a minute or so.",
        file=sys.stderr,
        flush=True,
    )
    includes = [f"-isystem{folder}" for folder in cpp_extension.include_paths()]
    libraries = [f"-L{folder}" for folder in cpp_extension.library_paths()]
    libraries += ["-lc10", "-ltorch_cpu", _core.path()]
    parts = min(len(os.sched_getaffinity(0)), _MOST_COMPILERS)
    units = list(schemas.generate_parts(parts))
    units[0] += "".join(f'#include "{cc}"\n' for cc in sorted(_SOURCES.glob("*.cc")))
    with tempfile.TemporaryDirectory(prefix="gemops-") as folder:
        (Path(folder) / "generated.inc").write_text(schemas.generate_include(parts))
        objects = [f"{folder}/{i}.o" for i in range(parts)]
        command = [*compiler, *_FLAGS, *includes, f"-I{folder}", f"-I{_SOURCES}"]
        command += [f"-I{_headers()}"]
        commands = ([*command, "-c", "-xc++", "-", "-o", each] for each in objects)
        with ThreadPoolExecutor(parts) as pool:
            list(pool.map(_run, commands, units))
        _run([*compiler, "-shared", *objects, *libraries, "-o", str(adapter)])


def _run(command: list[str], source: str = "") -> None:
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(
            "gemops could not compile its PyTorch adapter, which needs a C++20"
            f" compiler such as g++ 12.\n{shlex.join(command)}\n{result.stderr}"
        )
