"""Builds a manylinux_2_28 wheel that needs no compiler, into dist/wheel."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel.wheeltools import InWheel
from packaging.version import Version

from old_runtime import suit_old_runtime

ROOT = Path(__file__).resolve().parent.parent
OLDEST_PYTORCH = Version("2.11")
# PTX of the oldest runs on any GPU that has no code of its own.
ARCHITECTURES = "sm_80,sm_90,sm_100,sm_120,compute_80"
# The adapters use those of the PyTorch that is loaded.
PYTORCH_LIBRARIES = ("libc10.so", "libtorch_cpu.so")
COMPILE_ADAPTER = """
import pathlib, sys
from gemops._torch import compiler
compiler.build(pathlib.Path(sys.argv[1], compiler.prebuilt().name))
"""


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, check=True, env={**os.environ, **variables})


def pytorch_releases() -> list[str]:
    command = [sys.executable, "-m", "pip", "index", "versions", "--json", "torch"]
    listed = json.loads(subprocess.check_output(command))["versions"]
    return [each for each in listed if Version(each) >= OLDEST_PYTORCH]


def build_plain_wheel(architectures: str, folder: Path) -> Path:
    run(
        *(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT),
        GEMOPS_CUDA=str(int(bool(architectures))),
        GEMOPS_CUDA_ARCHITECTURES=architectures,
    )
    return next(folder.glob("*.whl"))


def build_adapter(release: str, wheel: Path, scratch: Path, folder: Path) -> None:
    """An adapter is matched with its PyTorch's schemas, so that must be installed."""
    environment = scratch / "pytorch"
    python = environment / "bin/python"
    uv = ("uv", "--quiet", "--cache-dir", scratch / "cache")
    run(*uv, "venv", "--clear", "--python", sys.executable, environment)
    run(*uv, "pip", "install", "--python", python, f"torch=={release}", "numpy", wheel)
    compiler = shlex.join([str(ROOT / "tools/cxx"), "-Wl,-rpath,$ORIGIN"])
    run(python, "-c", COMPILE_ADAPTER, folder, CXX=compiler)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/build_wheel", description=__doc__)
    parser.add_argument(
        "--architectures",
        default=ARCHITECTURES,
        help="the GPUs, or '' for none (default: %(default)s)",
    )
    parser.add_argument(
        "--pytorch",
        nargs="*",
        metavar="RELEASE",
        help=f"those that get an adapter (default: all from {OLDEST_PYTORCH} on)",
    )
    parser.add_argument("--output", type=Path, default=ROOT / "dist/wheel")
    options = parser.parse_args()
    releases = pytorch_releases() if options.pytorch is None else options.pytorch

    with tempfile.TemporaryDirectory(prefix="gemops-") as name:
        scratch = Path(name)
        plain = build_plain_wheel(options.architectures, scratch / "plain")
        whole = scratch / plain.name
        with InWheel(plain, whole) as unpacked:
            libraries = Path(unpacked) / "gemops.libs"
            for library in libraries.glob("*.so*"):
                suit_old_runtime(library)
            for release in releases:
                build_adapter(release, plain, scratch, libraries)
        run(
            *("auditwheel", "repair", whole, "--wheel-dir", options.output),
            *("--plat", f"manylinux_2_28_{os.uname().machine}", "--only-plat"),
            *(f"--exclude={each}" for each in PYTORCH_LIBRARIES),
        )


if __name__ == "__main__":
    main()
