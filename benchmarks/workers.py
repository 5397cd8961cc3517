"""Processes that run a contender, with this build of gemops or with another."""

import argparse
import multiprocessing
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def add_baseline_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        type=_folder_with_gemops,
        metavar="DIR",
        help="also times the build in this folder, from pip install --target",
    )


def _folder_with_gemops(text: str) -> Path:
    # Otherwise a worker would import this build, and compare it with itself.
    if not Path(text, "gemops/__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{text} holds no gemops package")
    return Path(text).resolve()


def start_worker(
    build: Path | None = None, preload: Sequence[str] = ()
) -> ProcessPoolExecutor:
    """Returns one process, which imports gemops from the folder `build` if given.

    What it runs must use only the public API, which every build has.

    Workers with `preload` are forks of one process that has imported those modules,
    so only the first waits for them. The modules must neither use gemops nor
    initialize CUDA.
    """
    if preload:
        multiprocessing.set_forkserver_preload(list(preload))
    context = multiprocessing.get_context("forkserver" if preload else "spawn")
    return ProcessPoolExecutor(1, context, _import_first_from, (build,))


def _import_first_from(folder: Path | None) -> None:
    if folder:
        sys.path.insert(0, str(folder))
        # A preloaded PyTorch has imported the installed build, as a plug-in.
        for name in list(sys.modules):
            if name.partition(".")[0] == "gemops":
                del sys.modules[name]
