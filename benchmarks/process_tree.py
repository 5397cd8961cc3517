"""Pauses and ends worker processes, together with the compilers that they started."""

import contextlib
import os
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path


@contextlib.contextmanager
def paused(pids: Iterable[int]) -> Iterator[None]:
    everyone = _with_descendants(pids)
    try:
        _send(everyone, signal.SIGSTOP)
        yield
    finally:
        _send(everyone, signal.SIGCONT)


def kill(pids: Iterable[int]) -> None:
    _send(_with_descendants(pids), signal.SIGKILL)


def _send(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _with_descendants(pids: Iterable[int]) -> list[int]:
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        # A process may end meanwhile.
        with contextlib.suppress(OSError, IndexError):
            # The line reads "pid (command) state parent ...".
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2]
            children[int(fields.split()[1])].append(int(name))
    found = list(pids)
    for pid in found:
        found.extend(children[pid])
    return found
