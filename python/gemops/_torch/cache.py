"""Keeps compiled adapters, so that each PyTorch needs the compiler only once."""

import ctypes
import fcntl
import sys
import tempfile
from pathlib import Path

from gemops._torch import cache_files, compiler


def load_adapter() -> ctypes.CDLL:
    """Loads the adapter, compiling it unless the wheel or the cache has it whole."""
    if compiler.prebuilt().exists():
        return ctypes.CDLL(str(compiler.prebuilt()))
    adapter = cache_files.root() / "adapters" / f"{compiler.fingerprint()}.so"
    try:
        if not _is_whole(adapter):
            _fill(adapter)
    except OSError as error:
        print(
            f"gemops: cannot keep the adapter in its cache ({error}), so every"
            " process compiles it. Set XDG_CACHE_HOME to a writable folder.",
            file=sys.stderr,
        )
        with tempfile.TemporaryDirectory(prefix="gemops-") as folder:
            adapter = Path(folder) / adapter.name
            compiler.build(adapter)
            return ctypes.CDLL(str(adapter))
    return ctypes.CDLL(str(adapter))


def _is_whole(adapter: Path) -> bool:
    """A file that was cut short would kill the process when it is mapped."""
    return adapter.exists() and cache_files.checked(adapter.read_bytes()) is not None


def _fill(adapter: Path) -> None:
    adapter.parent.mkdir(parents=True, exist_ok=True)
    with adapter.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if _is_whole(adapter):
                return
            partial = adapter.with_suffix(".partial")
            compiler.build(partial)
            # The dynamic loader ignores the digest.
            partial.write_bytes(cache_files.with_digest(partial.read_bytes()))
            # A process that does not take the lock sees the whole file or none.
            partial.replace(adapter)
        finally:
            # Closing the file would not unlock it if another thread has forked.
            fcntl.flock(lock, fcntl.LOCK_UN)
