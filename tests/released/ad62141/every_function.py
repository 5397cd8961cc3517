"""Calls each public function of the Python package, with each argument."""

import subprocess
import sys

import torch

import gemops

x = torch.arange(6.0)
assert gemops.__version__
assert "aten::div.Tensor" in gemops.ops()["div"]
NAMES = """abs add all amax amin any argmax argmin cat count_nonzero div exp
floor_divide fmod max maximum mean min minimum mul neg reciprocal remainder rsqrt
sqrt stack sub sum""".split()
assert set(NAMES) <= set(gemops.ops())

gemops.enable()
assert x.div(2).mean().item() == 1.25
once: gemops.Counts = {"handled": 1, "fallback": 0}
assert gemops.stats() == {"aten::div.Tensor": once, "aten::mean": once}
torch.ones(2, dtype=torch.complex64).sum()
assert "ComplexFloat" in gemops.fallback_reasons()["aten::sum"]
gemops.disable()
gemops.disable()

gemops.reset_stats()
assert (gemops.stats(), gemops.fallback_reasons()) == ({}, {})
gemops.enable(include=NAMES, exclude=["mean"])
with gemops.use(["mean", "sum"], ["sum"]):
    x.mean() + x.sum()
with gemops.use(include=[]), gemops.use(exclude=["add"]):
    x + x
x.mean()
gemops.disable()
assert gemops.stats()["aten::mean"] == once
assert "aten::add.Tensor" not in gemops.stats()

try:
    gemops.enable(["no_such_op"])
except ValueError:
    pass
else:
    raise AssertionError("an unknown name was accepted")

about = subprocess.check_output([sys.executable, "-m", "gemops"], text=True)
assert gemops.__version__ in about
