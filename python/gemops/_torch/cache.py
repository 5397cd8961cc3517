"""Keeps compiled adapters, so that each PyTorch needs the compiler only once."""

import ctypes
import fcntl
import hashlib
import os
import sys
import tempfile
from pathlib import Path

from gemops._torch import compiler

# Each file ends with the digest of the rest, which the loader ignores. Without
# that check, a file that was cut short kills the process when it is mapped.
_DIGEST_BYTES = hashlib.sha256().digest_size


def load_adapter() -> ctypes.CDLL:
    """Loads the adapter, compiling it unless the wheel or the cache has it whole."""
    if compiler.prebuilt().exists():
        return ctypes.CDLL(str(compiler.prebuilt()))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    adapter = cache / "gemops" / "adapters" / f"{compiler.fingerprint()}.so"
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
    if not adapter.exists():
        return False
    content = adapter.read_bytes()
    return hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]


def _fill(adapter: Path) -> None:
    adapter.parent.mkdir(parents=True, exist_ok=True)
    with adapter.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if _is_whole(adapter):
                return
            partial = adapter.with_suffix(".partial")
            compiler.build(partial)
            content = partial.read_bytes()
            partial.write_bytes(content + hashlib.sha256(content).digest())
            # A process that does not take the lock sees the whole file or none.
            partial.replace(adapter)
        finally:
            # Closing the file would not unlock it if another thread has forked.
            fcntl.flock(lock, fcntl.LOCK_UN)
