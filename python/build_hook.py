"""Builds the package's native code, and adds it and its libraries to the wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any, TextIO

import nanobind
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_CUDA_FLAGS = {"0": [], "1": ["--config=cuda"]}
_CLEAR_LINE = "\r\033[K"
_MODULE = "_gemops_native.abi3.so"


def _cuda_flags() -> list[str]:
    cuda = os.environ.get("GEMOPS_CUDA") or "0"
    if cuda not in _CUDA_FLAGS:
        raise ValueError(f"GEMOPS_CUDA must be 0 or 1, not {cuda!r}")
    return _CUDA_FLAGS[cuda]


def _open_terminal() -> TextIO:
    try:
        return Path("/dev/tty").open("w")
    except OSError:
        return Path(os.devnull).open("w")


def _run_showing_progress(command: list[str | Path], root: Path) -> None:
    """pip hides a build's output unless it fails, so steps go to the terminal too."""
    with (
        _open_terminal() as terminal,
        subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as build,
    ):
        for line in build.stderr or ():
            print(line, end="", file=sys.stderr, flush=True)
            if step := re.match(r"Installing \S+|\[[\d,]+ / [\d,]+\]", line):
                print(
                    f"{_CLEAR_LINE}  gemops: {step[0]} ",
                    end="",
                    file=terminal,
                    flush=True,
                )
        print(_CLEAR_LINE, end="", file=terminal)
    if build.returncode != 0:
        raise subprocess.CalledProcessError(build.returncode, command)


def _build_library(root: Path, scratch: Path) -> Path:
    # This leaves no server or output behind, and disturbs none that the checkout
    # has. The disk cache still spares whatever was compiled before.
    bazel = [root / "bazelw", "--batch", f"--output_base={scratch}/output"]
    flags = ["--config=wheel", f"--symlink_prefix={scratch}/", *_cuda_flags()]
    if architectures := os.environ.get("GEMOPS_CUDA_ARCHITECTURES"):
        flags.append(f"--//device:cuda_architectures={architectures}")
    _run_showing_progress([*bazel, "build", *flags, "//python:libgemops.so"], root)
    return (scratch / "bin/python/libgemops.so").resolve()


def _libraries_include(root: Path) -> Path:
    prefix = subprocess.check_output([root / "tools/install", "libraries"], text=True)
    return Path(prefix.strip()) / "include"


def build_module(root: Path, library: Path, module: Path) -> None:
    """Compiles the extension of gemops.arrays, once for every Python from 3.10 on."""
    headers = [
        nanobind.include_dir(),
        sysconfig.get_path("include"),
        _libraries_include(root),
    ]
    command = [
        root / "tools/cxx",
        *("-std=c++20", "-O2", "-DNDEBUG", "-Wall", "-Wextra", "-Werror", "-fPIC"),
        *("-flto", "-fvisibility=hidden", "-fno-strict-aliasing", "-I.", "-Iinclude"),
        *(f"-isystem{folder}" for folder in headers),
        "-DPy_LIMITED_API=0x030A0000",
        "-DNB_BACKEND_MODULE=nanobind_backend",
        "-DNB_BACKEND_PYPI=nanobind-backend",
        *sorted((root / "python/gemops/arrays/extension").glob("*.cc")),
        *("-shared", library, "-Wl,-rpath,$ORIGIN/gemops.libs", "-o", module),
    ]
    subprocess.run(command, cwd=root, check=True)


def copy_headers(root: Path, folder: Path) -> None:
    """Copies the headers against which the adapter compiles."""
    for source, header in (
        (root / "include/gemops/c_api.h", "gemops/c_api.h"),
        (root / "fuse/kernel/liveness.h", "gemops/fuse/kernel/liveness.h"),
        (_libraries_include(root) / "dlpack/dlpack.h", "dlpack/dlpack.h"),
    ):
        (folder / header).parent.mkdir(parents=True)
        shutil.copyfile(source, folder / header)


def _collect_notices(root: Path, folder: Path) -> None:
    subprocess.run([root / "tools/notices", folder, *_cuda_flags()], check=True)
    (folder / "nanobind").mkdir()
    for file in metadata.files("nanobind"):
        if file.parent.name == "licenses":
            shutil.copy(file.locate(), folder / "nanobind")


def _dependencies(library: Path) -> dict[str, str]:
    """The paths of Abseil and Highway, by soname. The host has the C runtime."""
    listing = subprocess.check_output(["ldd", library], text=True)
    return dict(re.findall(r"(lib(?:absl_|hwy)\S+) => (\S+)", listing))


def _write_private_names(root: Path, libraries: Iterable[str], names: Path) -> None:
    """Lists Abseil's and Highway's symbols with their new names, for patchelf."""
    compiler = subprocess.check_output([root / "tools/install", "compiler"], text=True)
    nm = Path(compiler.strip()) / "x86_64-conda-linux-gnu/bin/nm"
    listing = subprocess.check_output(
        [nm, "--dynamic", "--just-symbols", *libraries], text=True
    )
    # Abseil's flags are outside its namespace. Whatever else the libraries define is
    # an instance of a standard template, which any library may share.
    pattern = r"^\w*(?:absl|Absl|FLAGS_|hwy)\w*"
    symbols = set(re.findall(pattern, listing, re.MULTILINE))
    # A demangler reads past a suffix that starts with a dot.
    names.write_text("".join(f"{each} {each}.gemops\n" for each in sorted(symbols)))


def bundle_libraries(root: Path, library: Path, folder: Path) -> None:
    """Copies `library`, Abseil and Highway into a new `folder`, to load from there.

    A process may hold another Abseil or Highway. The loader takes two libraries
    with one soname for the same, and binds a symbol to the first global library that
    has its name. So the copies get sonames and symbols that nothing else has.
    """
    dependencies = _dependencies(library)
    sonames = {old: old.replace("lib", "libgemops_", 1) for old in dependencies}
    sources = {sonames[old]: path for old, path in dependencies.items()}
    sources[library.name] = str(library)
    replacements = [
        word for pair in sonames.items() for word in ("--replace-needed", *pair)
    ]
    folder.mkdir()
    with tempfile.NamedTemporaryFile() as names:
        _write_private_names(root, dependencies.values(), Path(names.name))
        for soname, source in sources.items():
            copy = shutil.copyfile(source, folder / soname)
            # patchelf does not make all kinds of change in one run.
            for change in (
                ["--rename-dynamic-symbols", names.name],
                ["--set-soname", soname],
                replacements,
                # Unlike a RUNPATH, an RPATH lets the program's own apply too. That is
                # how conda's Python finds the C++ runtime that its PyTorch needs.
                ["--force-rpath", "--set-rpath", "$ORIGIN"],
            ):
                subprocess.run(["patchelf", *change, copy], check=True)


class LibraryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        os.environ.setdefault("GEMOPS_PYTHON", sys.executable)  # For tools/install.
        self._scratch = tempfile.TemporaryDirectory(prefix="gemops-")
        root, scratch = Path(self.root), Path(self._scratch.name)
        built = _build_library(root, scratch)
        libraries = scratch / "gemops.libs"
        bundle_libraries(root, built, libraries)
        copy_headers(root, libraries / "include")
        build_module(root, libraries / built.name, scratch / _MODULE)
        _collect_notices(root, scratch / "notices")

        build_data["force_include"][str(libraries)] = libraries.name
        build_data["force_include"][str(scratch / _MODULE)] = _MODULE
        build_data["extra_metadata"][str(scratch / "notices")] = "notices"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp310-abi3-linux_{os.uname().machine}"

    def finalize(self, version: str, build_data: dict[str, Any], path: str) -> None:
        self._scratch.cleanup()
