"""Trying gemops without editing code: the command, the variables, the profiler."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from torch.profiler import profile

import gemops
from pretrained import DECODER, require
from support import finish, start_python

PROGRAMS = Path(__file__).parent / "programs"
# Wraps the library's lookup, so that each exp is a sin.
FAULT = """
#include <dlfcn.h>
#include <string.h>
int gemops_find_op(const char* name, size_t outputs, void* function) {
  void* library = dlopen("libgemops.so", RTLD_NOW | RTLD_NOLOAD);
  __typeof__(&gemops_find_op) find = dlsym(library, "gemops_find_op");
  return find(strcmp(name, "exp") == 0 ? "sin" : name, outputs, function);
}
"""


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "script.py").write_text(text)
        return tmp_path / "script.py"

    return write


def run(*arguments, status=0, **variables):
    return finish(start_python(*arguments, env={**os.environ, **variables}), status)


def test_script_keeps_its_arguments_and_status(script, device):
    path = script(f"""
import sys, torch
print(__name__, sys.argv[1:], sys.flags.optimize)
x = torch.ones(3, device="{device}")
x.exp().exp()
x.to(torch.complex64).neg()
sys.exit(3)
""")
    stdout, report = run("-Om", "gemops", path, "--help", "-m", "a b", status=3)
    assert stdout == "__main__ ['--help', '-m', 'a b'] 1\n"
    assert float(re.search(r"^ +([\d.]+) +2  exp$", report, re.MULTILINE)[1]) < 1000
    assert "1 of aten::neg: dtype ComplexFloat is not supported" in report
    assert "verified" not in report


def test_module_that_raises_still_gets_its_report(script):
    folder = script("import torch; torch.ones(2).sum(); 1 / 0").parent
    _, stderr = finish(start_python("-m", "gemops", "-m", "script", cwd=folder), 1)
    assert re.search(r"(?s)ZeroDivisionError.*gemops ran \d+ calls.*1  sum", stderr)


def test_help_and_mistakes():
    assert "--verify" in run("-m", "gemops", "--help")[0]
    assert "name a program" in run("-m", "gemops", "--verify", status=2)[1]
    assert "nonesuch.py" in run("-m", "gemops", "nonesuch.py", status=2)[1]


def test_closed_pipe_is_quiet():
    process = start_python("-m", "gemops")
    process.stdout.close()
    assert process.stderr.read() == ""
    assert process.wait() == -signal.SIGPIPE


def test_unchanged_transformers_script_is_verified():
    arguments = (PROGRAMS / "sample_text.py", require(DECODER))
    stdout, report = run("-m", "gemops", "--verify", *arguments)
    assert stdout == run(*arguments)[0]
    assert re.search(r"differ from PyTorch's: 0 of [\d,]{3,} verified", report)
    assert "native_layer_norm" in report


def test_verifying_disturbs_no_training(device):
    arguments = (PROGRAMS / "train_briefly.py", device)
    stdout, report = run("-m", "gemops", "--verify", *arguments)
    assert stdout == run(*arguments, GEMOPS_ENABLE="1")[0]
    assert re.search(r"differ from PyTorch's: 0 of \d{2,} verified", report), report


@pytest.mark.cuda
def test_verifying_hides_no_bad_index(script):
    path = script("""
import torch
x, ids = torch.ones(4, 3, device="cuda"), torch.tensor([1, 9], device="cuda")
torch.compile(lambda x, ids: x[ids] * 2, backend="gemops")(x, ids)
torch.cuda.synchronize()
x.exp()
""")
    assert "out of range" in run("-m", "gemops", "--verify", path, status=1)[1]


def test_verify_catches_a_planted_fault(script, tmp_path):
    fault = tmp_path / "fault.so"
    command = ["cc", "-xc", "-", "-shared", "-fPIC", "-o", fault]
    subprocess.run(command, input=FAULT, text=True, check=True)
    path = script("import torch; x = torch.zeros(4); x.cos(); x.exp_()")
    _, report = run("-m", "gemops", "--verify", path, LD_PRELOAD=str(fault))
    assert "differ from PyTorch's: 1 of 3 verified" in report
    assert re.search(r"1 of aten::exp_\. .* has 0 at element 0, .* has 1\n", report)


COMPILED = """
import torch
x = torch.rand(8, 64, device="{device}")
def step(x, total):
    total += (x.exp() * 2).sum(0)
    return x.cumsum(1)
torch.compile(step, backend="gemops")(x, torch.zeros_like(x[0]))
"""


def test_verify_checks_compiled_graphs(script, device):
    _, report = run("-m", "gemops", "--verify", script(COMPILED.format(device=device)))
    assert re.search(r" 1  fused groups\n", report), report
    assert re.search(r" 1  cumsum\n", report), report
    calls = re.search(r"gemops ran (\d+) calls", report)[1]
    assert f"differ from PyTorch's: 0 of {calls} verified" in report


def test_verify_catches_a_fused_group_that_differs(script):
    # A departure: on the CPU, PyTorch rounds the number to float16 first.
    path = script("""
import torch
x = torch.tensor([-60000], dtype=torch.float16)
torch.compile(lambda x: (x + 70000.0) * 2, backend="gemops")(x)
""")
    _, report = run("-m", "gemops", "--verify", path)
    assert re.search(r"1 of fused groups\. .* has 20000 .* has inf\n", report), report


WORKER = """
import multiprocessing, torch, gemops
def work():
    print(gemops.is_enabled(), flush=True)
if __name__ == "__main__":
    work()
    worker = multiprocessing.get_context("spawn").Process(target=work)
    worker.start()
    worker.join()
"""


def test_variable_reaches_ranks_and_their_workers(script):
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")
    stdout, _ = run(*torchrun, script(WORKER), GEMOPS_ENABLE="1")
    assert re.findall("True|False", stdout) == ["True"] * 4


def test_variable_turns_everything_off():
    program = """
import gemops, torch
gemops.enable()
with gemops.use():
    print(torch.compile(lambda x: x * 2, backend="gemops")(torch.ones(1)).item())
    print(gemops.is_enabled(), gemops._torch.loader.is_loaded())
"""
    assert run("-c", program, GEMOPS_ENABLE="0")[0] == "2.0\nFalse False\n"


def test_pytorch_imports_whatever_the_variable_says():
    _, stderr = run("-c", "import torch", GEMOPS_ENABLE="maybe")
    assert "GEMOPS_ENABLE must be 0 or 1" in stderr


def test_importing_gemops_first_imports_no_pytorch():
    program = """
import sys, gemops
assert "torch" not in sys.modules
gemops.enable()
gemops.disable()
print(gemops.is_enabled())
"""
    assert run("-c", program, GEMOPS_ENABLE="1")[0] == "True\n"


def test_is_enabled_follows_the_latest_selection():
    assert not gemops.is_enabled()
    with gemops.use("add"):
        assert gemops.is_enabled()
        with gemops.use(include=[]):
            assert not gemops.is_enabled()


def test_profiler_shows_gemops_by_name(device):
    x = torch.ones(4, device=device)
    fused = torch.compile(lambda x: x.sin() * 2, backend="gemops")
    fused(x)
    with profile() as profiler:
        fused(x)
        with gemops.use():
            x.exp()
    names = {event.key for event in profiler.key_averages()}
    assert {"gemops::exp", "gemops::fused"} <= names
