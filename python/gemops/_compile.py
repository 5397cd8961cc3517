"""Compiles the adapter against the installed PyTorch."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from gemops import _core, _overloads

_SOURCES = Path(__file__).parent / "adapter"
_FLAGS = (
    "-std=c++20",
    "-O2",
    "-DNDEBUG",
    "-fPIC",
    "-fno-plt",
    "-shared",
    "-fvisibility=hidden",
    f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
    f"-DGEMOPS_PYTORCH_HAS_CUDA={int(torch.version.cuda is not None)}",
)


def fingerprint() -> str:
    """Returns a name for all that a compiled adapter depends on."""
    # Two builds of one PyTorch version, such as pip's and conda's, may differ in ABI.
    pytorch = (torch.__version__, torch.version.git_version, torch.__file__)
    digest = hashlib.sha256(repr((pytorch, os.uname().machine, _FLAGS)).encode())
    digest.update(repr(_core.table()).encode())
    for source in (Path(_overloads.__file__), *sorted(_SOURCES.iterdir())):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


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
    # Slow to import, and not needed once the adapter is cached.
    from torch.utils import cpp_extension

    compiler = _find_compiler()
    print(
        f"gemops: compiling the adapter for PyTorch {torch.__version__} into"
        f" {adapter.parent}. This takes about half a minute.",
        file=sys.stderr,
        flush=True,
    )
    includes = [f"-isystem{folder}" for folder in cpp_extension.include_paths()]
    libraries = [f"-L{folder}" for folder in cpp_extension.library_paths()]
    libraries += ["-lc10", "-ltorch_cpu", _core.path()]
    # One translation unit, since reading PyTorch's headers is most of the work.
    unit = "".join(f'#include "{source}"\n' for source in sorted(_SOURCES.glob("*.cc")))
    command = [*compiler, *_FLAGS, *includes, "-xc++", "-", "-xnone", *libraries]
    command += ["-o", str(adapter)]
    with tempfile.TemporaryDirectory(prefix="gemops-") as folder:
        (Path(folder) / "overloads.inc").write_text(_overloads.generate_include())
        command += [f"-I{folder}"]
        result = subprocess.run(command, input=unit, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(
            "gemops could not compile its PyTorch adapter, which needs a C++20"
            f" compiler such as g++ 12.\n{shlex.join(command)}\n{result.stderr}"
        )
