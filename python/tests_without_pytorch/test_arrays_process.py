"""A process exits or forks while its other threads are in gemops.arrays."""

import subprocess
import sys

import pytest

EXIT = """
import sys, threading, time
import numpy as np
from gemops import arrays as ga

x = np.ones({size})
scale = ga.fuse(lambda x, a: x * (1 - a))
started = threading.Barrier(5)

class Foreign:
    def __dlpack__(self, **options):
        time.sleep(0.001)
        return x.__dlpack__(**options)

class SlowToEnd:
    # Lets the other threads ask for the GIL while the interpreter shuts down.
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

def work():
    {call}
    started.wait()
    while True:
        {call}

sys.modules["slow_to_end"] = SlowToEnd()
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
started.wait()
time.sleep(0.05)
"""

FORK = """
import itertools, os, signal, threading
import numpy as np
from gemops import arrays as ga

function = ga.fuse(lambda x, a: x * a + (1 - a))
x = np.ones(16)
is_done = False

def work():
    # Each new number needs a new plan, which is entered under the function's lock.
    for a in itertools.count():
        if is_done:
            return
        function(x, x)
        function(x, a)

threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads:
    thread.start()
try:
    for _ in range(300):
        if (child := os.fork()) == 0:
            signal.alarm(60)  # Ends a child that hangs.
            is_right = all((function(x, a) == 1).all() for a in (x, -0.5))
            os._exit(0 if is_right else 1)
        assert os.waitpid(child, 0)[1] == 0
finally:
    is_done = True
"""


def run(script):
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=600
    )
    assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize(
    ("call", "size"),
    [
        ("ga.add(x, x)", 4),
        ("ga.add(x, x)", 1 << 20),
        ("ga.add(Foreign(), x)", 4),
        ("scale(x, 0.5)", 4),
        ("ga.sum(x, dtype=x.dtype)", 4),
    ],
)
def test_the_main_thread_returns_while_daemon_threads_are_in_calls(call, size):
    run(EXIT.format(call=call, size=size))


def test_fork_while_threads_call_one_fused_function():
    run(FORK)
