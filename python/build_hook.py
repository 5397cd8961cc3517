"""Builds libgemops.so with Bazel, and adds it and its libraries to the wheel."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_CUDA_FLAGS = {"0": [], "1": ["--config=cuda"]}


def _build_library(root: Path, scratch: Path) -> Path:
    cuda = os.environ.get("GEMOPS_CUDA") or "0"
    if cuda not in _CUDA_FLAGS:
        raise ValueError(f"GEMOPS_CUDA must be 0 or 1, not {cuda!r}")
    # This leaves no server or output behind, and disturbs none that the checkout
    # has. The disk cache still spares whatever was compiled before.
    bazel = [root / "bazelw", "--batch", f"--output_base={scratch}/output"]
    flags = ["--config=wheel", f"--symlink_prefix={scratch}/", *_CUDA_FLAGS[cuda]]
    if os.uname().machine == "x86_64":
        flags.append("--config=wheel_x86_64")
    subprocess.run(
        [*bazel, "build", *flags, "//python:libgemops.so"], cwd=root, check=True
    )
    return (scratch / "bin/python/libgemops.so").resolve()


def _dependencies(library: Path) -> dict[str, str]:
    """The paths of Abseil and Highway, by soname. The host has the C runtime."""
    listing = subprocess.check_output(["ldd", library], text=True)
    return dict(re.findall(r"(lib(?:absl_|hwy)\S+) => (\S+)", listing))


def _with_origin_runpath(library: bytes) -> bytes:
    """Replaces the folders that Bazel and the compiler tell the loader to search."""
    (runpath,) = re.findall(rb"\$ORIGIN/\.\./_solib[^\0]*", library)
    return library.replace(runpath, b"$ORIGIN".ljust(len(runpath), b"\0"))


class LibraryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="gemops-")
        scratch = Path(self._scratch.name)
        built = _build_library(Path(self.root), scratch)
        portable = scratch / built.name
        portable.write_bytes(_with_origin_runpath(built.read_bytes()))

        libraries = {built.name: str(portable), **_dependencies(built)}
        for soname, path in libraries.items():
            build_data["force_include"][path] = f"gemops.libs/{soname}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{os.uname().machine}"

    def finalize(self, version: str, build_data: dict[str, Any], path: str) -> None:
        self._scratch.cleanup()
