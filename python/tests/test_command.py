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
    assert float(re.search(r"(?m)^ +([\d.]+) +\d+% +2  exp$", report)[1]) < 1000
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


def test_bare_command_fits_one_screen():
    lines = run("-m", "gemops")[0].splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert "div: aten::div" in run("-m", "gemops", "--ops")[0]


def test_bad_page_is_refused_before_the_program_runs(script, tmp_path):
    path = script("print('ran')")
    for page, cause in ((path, "not end in .html"), (tmp_path / "a/b.html", "No such")):
        stdout, stderr = run("-m", "gemops", "--report", page, path, status=2)
        assert cause in stderr
        assert not stdout
    assert path.read_text() == "print('ran')"


def test_no_older_report_stays_in_the_page(script, tmp_path):
    (page := tmp_path / "out.html").write_text("older")
    run("-m", "gemops", "--report", page, script("pass"))
    assert "No gemops report" in page.read_text()


def test_ranks_and_children_write_their_own_pages(script, tmp_path):
    path = script("""
import subprocess, sys, torch
subprocess.run([sys.executable, "-c", "import torch; torch.ones(2).sinh()"], check=True)
torch.ones(2).cosh()
""")
    run(path, GEMOPS_ENABLE="1", GEMOPS_REPORT_PAGE=str(tmp_path / "a.html"), RANK="3")
    child, rank = sorted(tmp_path.glob("*.html"))
    assert rank.name == "a.rank3.html"
    assert "cosh" in rank.read_text()
    assert "sinh" in child.read_text()


def test_children_of_a_launcher_do_not_share_a_page(script, tmp_path):
    path = script("""
import subprocess, sys
child = "import sys, torch; torch.ones(2).sinh(); sys.argv.clear()"
subprocess.run([sys.executable, "-c", child], check=True)
""")
    run("-m", "gemops", "--report", tmp_path / "a.html", path)
    child, launcher = sorted(tmp_path.glob("*.html"))
    assert "sinh" in child.read_text()
    assert "No gemops report" in launcher.read_text()


# `slow` first waits for the GPU to start its timer, which other processes can delay.
MEASURED = """
import time, torch
from gemops._torch import loader, progress
progress._INTERVAL = 0.05
@torch.library.custom_op("demo::slow", mutates_args=())
def slow(x: torch.Tensor) -> torch.Tensor:
    torch.{device}.synchronize(), time.sleep(0.2)
    return x.cos()
def step(x):
    y = x.sin() * 2
    return y + 1 if y.sum() > 0 else y
x = torch.rand(500, 500, device="{device}")
torch.compile(step, backend="gemops")(x)
x.exp().T.add_(x[:1].expand(500, 500))
for _ in range(3):
    torch.nn.functional.linear(x, x)
torch.ops.demo.slow(x)
for each in (*loader.overloads(), *loader.tallies(of_fused=True)):
    if each.{side}_bytes:
        print(repr(each.name), each.{side}_bytes)
"""


def test_report_says_what_is_left(script, device):
    side = "cpu" if device == "cpu" else "gpu"
    path = script(MEASURED.format(device=device, side=side))
    stdout, report = run("-m", "gemops", path)
    assert "'aten::exp' 2000000\n" in stdout
    assert "'aten::add_.Tensor' 2002000\n" in stdout
    assert re.search(r"\\nadd .* 2000000\n", stdout), stdout

    ours, fused, left = re.split("The fused groups:|PyTorch's kernels ran", report)
    assert re.search(rf"\d% of the memory limit \({side.upper()} [\d.]+ .B/s", ours)
    assert re.search(r"% +1  cos\n", ours), report
    assert re.search(r"% +1  sin mul sum gt\n", fused), report
    assert re.search(r" 3  mm\n", left), report
    assert float(re.search(r"([\d.]+) +1  demo::slow\n", left)[1]) >= 199
    # Neither what gemops ran, nor views, nor what tracing calls is PyTorch's.
    assert not re.search(r"  (exp|add_|cos|sin|linear|t|expand)\n", left), report
    assert "with 1 graph break.\n  script.py:11: A branch depends on" in left
    assert "gemops: compiling for script.py:13 (compile 1, " in ours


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
