"""Runs an unchanged Python program with gemops on, and reports what it ran.

With no program, it prints what this installation runs on and takes over.
"""

import argparse
import importlib.util
import os
import re
import signal
import sys
import textwrap
from typing import NoReturn

import gemops
from gemops import _core
from gemops._torch import switch


def describe() -> None:
    has_pytorch = importlib.util.find_spec("torch") is not None
    pytorch = "no PyTorch"
    if has_pytorch:
        pytorch = f"PyTorch {importlib.import_module('torch').__version__}"
    print(f"gemops {gemops.__version__}, with {pytorch}")
    print(f"SIMD target: {_core.simd_target()}")
    print(f"GPU back end: {_core.vendor()}")
    if not has_pytorch:
        return
    from gemops._torch import schemas

    ops = gemops.ops()
    print("Ops taken over:")
    for op, overloads in ops.items():
        line = f"{op}: {', '.join(overloads)}"
        print(textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="    "))
    for overload in schemas.unmatched():
        print(f"Left to PyTorch, whose schema gemops does not know: {overload}")


def run(program: list[str], verifies: bool) -> NoReturn:
    """Becomes the program, so that its signals, tracebacks and status are its own."""
    os.environ[switch.ENABLE] = os.environ.get(switch.ENABLE) or "1"
    os.environ[switch.VERIFY if verifies else switch.REPORT] = "1"
    if os.environ[switch.ENABLE] == "0":
        print(f"gemops stays off: {switch.ENABLE} is 0", file=sys.stderr, flush=True)
    # Python's own options, which came before `-m gemops`.
    options = sys.orig_argv[1 : -len(sys.argv)]
    if options and re.fullmatch("-[a-zA-Z]*m", options[-1]):
        cluster = options.pop()[:-1]
        options += [cluster] * (cluster != "-")
    os.execv(sys.executable, [sys.executable, *options, *program])


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    parser = argparse.ArgumentParser(
        prog="python -m gemops",
        usage="%(prog)s [--verify] [script.py | -m module] [argument ...]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=gemops.__version__)
    parser.add_argument(
        "--verify",
        action="store_true",
        help="also run PyTorch's kernel for each call, and report differences",
    )
    parser.add_argument(
        "-m",
        dest="is_module",
        action="store_true",
        help="the program is a module, as in python -m",
    )
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.program:
        run(["-m"] * arguments.is_module + arguments.program, arguments.verify)
    if arguments.verify or arguments.is_module:
        parser.error("name a program to run")
    describe()


if __name__ == "__main__":
    main()
