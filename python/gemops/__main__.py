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
from pathlib import Path
from typing import NoReturn

import gemops
from gemops import _core
from gemops._torch import switch

# With a rank appended, this variable holds the id of the process that writes that
# rank's page. Unless the command sets it, that is the first one to import PyTorch.
PAGE_OWNER = "GEMOPS_REPORT_PROCESS"
_NEXT_STEPS = """
python -m gemops --ops      lists the ops
python -m gemops script.py  runs a program, and reports where its time went"""
_NO_REPORT_YET = """<!DOCTYPE html>
<title>No gemops report</title>
<p>The program is still running, was killed, or never ran PyTorch with gemops on.
A rank or a worker writes its own page, beside this one.
"""


def describe(lists_ops: bool) -> None:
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

    ops, unmatched = gemops.ops(), schemas.unmatched()
    if lists_ops:
        print("Ops taken over:")
        for op, overloads in ops.items():
            line = f"  {op}: {', '.join(overloads)}"
            print(textwrap.fill(line, 80, subsequent_indent="    "))
        for overload in unmatched:
            print(f"Left to PyTorch, whose schema gemops does not know: {overload}")
        return
    print(f"Ops taken over: {len(ops)}, with {sum(map(len, ops.values()))} overloads")
    families: dict[str, set[str]] = {}
    for row in _core.table()["ops"]:
        if row["name"] in ops:
            families.setdefault(row["family"], set()).add(row["name"])
    for family, names in families.items():
        public_first = sorted(names, key=lambda name: (name.startswith("_"), name))
        examples = textwrap.shorten(", ".join(public_first), 66, placeholder=" ...")
        print(f"  {family:<11}{examples}")
    if unmatched:
        print(f"Overloads left to PyTorch for an unknown schema: {len(unmatched)}")
    print(_NEXT_STEPS)


def reserve_page(name: str) -> Path:
    """Fails now rather than after the program, and leaves no older report there."""
    path = Path(name).absolute()
    if path.suffix not in (".html", ".htm"):
        raise ValueError(f"{name!r} does not end in .html")
    path.write_text(_NO_REPORT_YET)
    return path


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
        usage="%(prog)s [option ...] [script.py | -m module] [argument ...]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=gemops.__version__)
    parser.add_argument(
        "--ops", action="store_true", help="list each op that is taken over"
    )
    parser.add_argument(
        "--report", metavar="PAGE.html", help="also draw the report as a web page"
    )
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
        if arguments.ops:
            parser.error("--ops runs no program")
        if arguments.report is not None:
            try:
                os.environ[switch.REPORT_PAGE] = str(reserve_page(arguments.report))
            except (OSError, ValueError) as error:
                parser.error(f"--report: {error}")
            # Otherwise all children of a program without PyTorch would write that page.
            os.environ[PAGE_OWNER + os.environ.get("RANK", "")] = str(os.getpid())
        run(["-m"] * arguments.is_module + arguments.program, arguments.verify)
    if arguments.verify or arguments.is_module or arguments.report is not None:
        parser.error("name a program to run")
    describe(arguments.ops)


if __name__ == "__main__":
    main()
