"""Prints what this installation of gemops runs on, and what it takes over."""

import textwrap

import torch

import gemops
from gemops import _core, _overloads


def main() -> None:
    print(f"gemops {gemops.__version__}, with PyTorch {torch.__version__}")
    print(f"SIMD target: {_core.simd_target()}")
    print(f"GPU back end: {_core.vendor()}")
    ops = gemops.ops()
    print("Ops taken over:")
    for op, overloads in ops.items():
        line = f"{op}: {', '.join(overloads)}"
        print(textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="    "))
    for overload in _overloads.unmatched():
        print(f"Left to PyTorch, whose schema gemops does not know: {overload}")


if __name__ == "__main__":
    main()
