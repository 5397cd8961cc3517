"""Says that a long compile is still going, under `python -m gemops`."""

import sys
import threading
import time
import traceback

from torch._dynamo.callback import callback_handler

from gemops._torch import source_lines, switch

# The seconds of compiling between two messages. Short compiles add up.
_INTERVAL = 10.0


class _Ticker:
    """Dynamo starts and stops it under a lock, and never for a nested compile."""

    def __init__(self) -> None:
        self._compiles = 0
        self._seconds = 0.0
        self._running: tuple[threading.Thread, threading.Event] | None = None

    def start(self, _: object) -> None:
        self._compiles += 1
        caller = source_lines.of_stack(traceback.extract_stack())
        ended = threading.Event()
        thread = threading.Thread(target=self._tick, args=(caller, ended), daemon=True)
        thread.start()
        self._running = thread, ended

    def stop(self, _: object) -> None:
        if self._running is not None:
            (thread, ended), self._running = self._running, None
            ended.set()
            thread.join()

    def _tick(self, caller: str, ended: threading.Event) -> None:
        origin = time.perf_counter() - self._seconds
        while not ended.wait(_INTERVAL - (time.perf_counter() - origin) % _INTERVAL):
            print(
                f"gemops: compiling for {caller} (compile {self._compiles},"
                f" {time.perf_counter() - origin:.0f} s in all so far)",
                file=sys.stderr,
                flush=True,
            )
        self._seconds = time.perf_counter() - origin


_ticker = _Ticker()


def follow_compiles() -> None:
    """Lasts until `torch.compiler.reset()`, and does nothing without a report."""
    if switch.reports() and _ticker.start not in callback_handler.start_callbacks:
        callback_handler.register_start_callback(_ticker.start)
        callback_handler.register_end_callback(_ticker.stop)
