"""The cache of compiled graphs; see docs/startup.md."""

import contextlib
import copy
import functools
import os
from unittest import mock

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from torch._functorch import config as functorch_config
from torch._functorch._aot_autograd import autograd_cache
from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from compiling import assert_same, calls_of, compiled
from gemops._torch import cache_files
from gemops._torch.backend import graph_key, tracing
from support import start_python, tensors_in


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    path = tmp_path / "graphs"
    monkeypatch.setenv("GEMOPS_GRAPH_CACHE", str(path))
    return path


@contextlib.contextmanager
def restarted(traces):
    """Forgets all graphs, as a new process would. The block must trace that many."""
    torch.compiler.reset()
    with mock.patch.object(
        tracing, "compile_graph", wraps=tracing.compile_graph
    ) as spy:
        yield
    assert spy.call_count == traces


def step(function, *inputs):
    """The results, the inputs and their gradients, and the next random number."""
    inputs = copy.deepcopy(inputs)
    torch.manual_seed(1)
    results = tensors_in(function(*inputs))
    if losses := [each.float().square().sum() for each in results if each.grad_fn]:
        sum(losses).backward()
    gradients = [each.grad for each in tensors_in(inputs)]
    return results, inputs, gradients, torch.rand(1, device=inputs[0].device)


def double(x):
    return x * 2


def check_double(traces, **options):
    with restarted(traces):
        assert compiled(double, **options)(torch.ones(2)).tolist() == [2, 2]


def trains(x, w):
    with torch.autocast(x.device.type, torch.bfloat16):
        hidden = F.dropout(F.gelu(x @ w), 0.5)
    return F.cross_entropy(hidden.float(), x.argmax(1))


def checkpoints_draws(x, w):
    return checkpoint(lambda x: F.dropout(x @ w, 0.5).sin(), x, use_reentrant=False)


def attends_causally(x, w):
    mask = torch.ones(6, 6, dtype=torch.bool, device=x.device).tril()
    heads = (x @ w)[None, None]
    return F.scaled_dot_product_attention(heads, heads, heads, mask)


def writes_and_returns_views(x, w):
    x[1:] += torch.tensor([1.0, -0.0] * 4, device=x.device)
    product = x @ w
    return product[1:], product.t(), w[0]


def decodes(x, w):
    """It has each of the back end's own ops."""
    codes = (w * 9).to(torch.int8)
    row = F.linear(x[:1], codes.float() * w[:, :1]).view(1, 1, 1, 8)
    keys, values = x[None, None] * 2, x[None, None] * 3
    for cache in (keys, values):
        cache.index_copy_(2, torch.arange(1, device=x.device), row)
    first = F.scaled_dot_product_attention(row, keys, values)
    return F.scaled_dot_product_attention(first, keys, values)


def computes_sizes(x, w):
    both = torch.cat([x, x]) @ w
    return both.flatten() / both.numel()


class Clipped(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x * 3

    @staticmethod
    def backward(_, gradient):
        return gradient.clamp(-1, 1)


def has_own_backward(x, w):
    return Clipped.apply(x @ w)


@pytest.mark.parametrize(
    ("function", "dynamic", "requires_grad"),
    [
        (trains, False, True),
        (checkpoints_draws, False, True),
        (attends_causally, False, True),
        (writes_and_returns_views, False, True),
        (writes_and_returns_views, False, False),
        (decodes, False, False),
        (computes_sizes, True, True),
        (has_own_backward, False, True),
    ],
)
def test_loaded_graph_gives_the_same_bits(function, dynamic, requires_grad, device):
    w = torch.randn(8, 8, device=device, requires_grad=requires_grad)
    batches = [torch.randn(n, 8, device=device) for n in (6, 9 if dynamic else 6)]
    outcomes = []
    for traces in (1, 0):
        with restarted(traces):
            run = compiled(function, dynamic=dynamic)
            outcomes.append([step(run, x, w) for x in batches])
    assert_same(*outcomes)


def test_backward_pass_is_stored_before_it_has_run():
    x = torch.randn(4, requires_grad=True)
    with restarted(1):
        compiled(double)(x)
    with restarted(0):
        total = compiled(double)(x).sum()
        total.backward(retain_graph=True)
        total.backward()
    assert x.grad.tolist() == [4] * 4


def test_a_loaded_graph_needs_no_zeros_for_an_unused_result():
    def both(x):
        return (sines := x.sin()), sines.square().sum()

    x = torch.randn(4, requires_grad=True)
    for traces in (1, 0):
        with restarted(traces):
            _, total = compiled(both)(x)
            (gradient,) = torch.autograd.grad(total, x, retain_graph=True)
            assert "aten::expand" in calls_of(total.backward)
        torch.testing.assert_close(gradient, (2 * x).sin())


def test_compiled_autograd_takes_a_loaded_graph():
    x = torch.randn(4, requires_grad=True)
    for traces in (1, 0):
        with restarted(traces):
            total = compiled(double)(x).sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
        total.backward()
    assert x.grad.tolist() == [2] * 4


class Noisy(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x * 3

    @staticmethod
    def backward(_, gradient):
        return gradient + torch.randn(4)


def test_backward_pass_that_draws_is_not_stored(folder):
    """Compiled autograd would add the same noise in each step of a loaded graph."""
    with restarted(1):
        compiled(lambda x: Noisy.apply(x))(torch.ones(4, requires_grad=True))
    assert not list(folder.iterdir())


def test_guards_that_tracing_adds_are_added_again():
    """The backward pass of cumprod is traced for one length, unknown to Dynamo."""

    def multiplies(x):
        return x.cumprod(0)

    short, long = (torch.rand(n, 2, requires_grad=True) for n in (3, 4))
    with restarted(1):
        compiled(multiplies, dynamic=True)(short)
    with restarted(1):
        run = compiled(multiplies, dynamic=True)
        for x in (short, long):
            torch.testing.assert_close(step(run, x), step(multiplies, x))


def shifts(a, b):
    a += 1
    return b * 2


def test_loaded_graph_still_runs_eagerly_for_inputs_that_overlap():
    for traces in (1, 0):
        with restarted(traces):
            run = compiled(shifts)
            run(torch.zeros(3), torch.zeros(3))
            whole = torch.zeros(4)
            assert run(whole[:3], whole[1:]).tolist() == [2, 2, 0]


def test_graph_that_must_run_eagerly_is_not_stored(folder):
    whole = torch.zeros(4)
    with restarted(1):
        assert compiled(shifts)(whole[:3], whole[1:]).tolist() == [2, 2, 0]
    assert not list(folder.iterdir())


def test_other_processes_share_the_cache(folder, device):
    program = f"""if True:
        import logging, torch
        logging.basicConfig()
        logging.getLogger("gemops").setLevel("INFO")
        x = torch.arange(6.0, device="{device}").view(2, 3).requires_grad_()
        f = lambda x: (x * torch.tensor(3.0, device=x.device)).flatten()
        torch.compile(f, backend="gemops", dynamic=True)(x).sum().backward()
        print(x.grad.sum().item())
    """

    def start(seed):
        return start_python("-c", program, env={**os.environ, "PYTHONHASHSEED": seed})

    for process in [start("1"), start("2")]:
        stdout, stderr = process.communicate(timeout=300)
        assert stdout == "18.0\n", stderr
    assert len(list(folder.iterdir())) == 1
    stdout, stderr = start("3").communicate(timeout=300)
    assert (stdout, "was loaded" in stderr) == ("18.0\n", True), stderr


def test_each_graph_has_its_own_file():
    def checkpointed(body):
        return lambda x: checkpoint(body, x, use_reentrant=False)

    x = torch.ones(2)
    for function in (
        *(lambda x: x * 0.0, lambda x: x * -0.0, lambda x: x * 0, lambda x: x + 0),
        *(lambda x: x * torch.tensor([1.0, 2]), lambda x: x * torch.tensor([1.0, 3])),
        *(checkpointed(lambda x: x * 2), checkpointed(lambda x: x * 3)),
    ):
        with restarted(1):
            assert str(compiled(function)(x)) == str(function(x))


def test_each_kind_of_input_has_its_own_file():
    def adds(a, b):
        return a + b

    a, whole = torch.ones(2, 2), torch.ones(3, 2)
    for inputs in (
        *((a, b) for b in (a + 1, a.double(), (a + 1).t(), a.detach(), whole[:1] + 1)),
        (a, torch.ones(2, 2, requires_grad=True)),
        *((a, whole[:2]), (a, whole[1:]), (whole[:2], whole[1:])),
    ):
        with restarted(1):
            assert_same(compiled(adds)(*inputs), adds(*inputs))


def test_changing_sizes_are_scheduled_for_their_first_values():
    for size, traces in ((3, 1), (5, 1), (3, 0)):
        with restarted(traces):
            assert compiled(double, dynamic=True)(torch.ones(size)).sum() == 2 * size


@contextlib.contextmanager
def setting(setter, value, usual):
    setter(value)
    try:
        yield
    finally:
        setter(usual)


def test_each_state_has_its_own_file():
    x = torch.ones(2)
    for state in (
        contextlib.nullcontext,
        torch.no_grad,
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: torch.autocast("cpu", torch.float16),
        lambda: setting(torch.set_default_dtype, torch.float64, torch.float32),
        lambda: setting(torch.use_deterministic_algorithms, True, False),
        lambda: sdpa_kernel(SDPBackend.MATH),
        lambda: setting(torch._C._set_cudnn_enabled, False, True),
        lambda: functorch_config.patch(activation_memory_budget=0.5),
        lambda: torch._dynamo.config.patch(capture_scalar_outputs=True),
        lambda: mock.patch.dict(os.environ, TORCH_LINEAR_FLATTEN_3D="0"),
        lambda: mock.patch.object(graph_key, "_software", return_value="another"),
    ):
        for traces in (1, 0):
            with state(), restarted(traces):
                assert compiled(double)(x).tolist() == [2, 2]
    check_double(1, options={"replay": False})


def test_an_edit_of_gemops_changes_the_key(tmp_path):
    digests = set()
    with mock.patch.object(graph_key, "_PACKAGE", tmp_path):
        for text in ("a = 1", "a = 2"):
            (tmp_path / "source.py").write_text(text)
            digests.add(graph_key._digest_sources())
    assert len(digests) == 2


@torch.library.custom_op("gemops_cache_test::double", mutates_args=())
def custom_double(x: torch.Tensor) -> torch.Tensor:
    return x * 2


custom_double.register_fake(torch.empty_like)


@torch.compiler.allow_in_graph
def opaque_double(x):
    return x * 2


@torch.compiler.assume_constant_result
def constant_two():
    return torch.tensor(2.0)


def selectively_checkpointed_double(x):
    context = functools.partial(
        create_selective_checkpoint_contexts, [torch.ops.aten.mul.Tensor]
    )
    return checkpoint(double, x, use_reentrant=False, context_fn=context)


def prints_and_doubles(x):
    torch.ops.aten._print("")
    return x * 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: custom_double(x),
        lambda x: opaque_double(x),
        lambda x: x * constant_two(),
        selectively_checkpointed_double,
        prints_and_doubles,
    ],
)
def test_graph_that_the_key_cannot_describe_is_not_stored(function, folder):
    with restarted(1):
        assert compiled(function)(torch.ones(2)).tolist() == [2, 2]
    assert not list(folder.iterdir())


def test_subclass_is_not_stored(folder):
    with restarted(1):
        pair = compiled(double)(TwoTensor(torch.ones(1), torch.zeros(1)))
    assert (pair.a.item(), pair.b.item(), list(folder.iterdir())) == (2, 0, [])


@contextlib.contextmanager
def overridden_op():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("frac", double, "AutocastCPU")
        yield


def hooks_that_join_the_graph():
    hook = torch.fx.symbolic_trace(lambda x: x.clone())
    return torch.autograd.graph.saved_tensors_hooks(hook, hook)


@pytest.mark.parametrize(
    "state",
    [
        lambda: torch.compiler.config.patch(force_disable_caches=True),
        lambda: mock.patch.dict(os.environ, GEMOPS_GRAPH_CACHE=""),
        lambda: functorch_config.patch(joint_custom_pass=lambda graph, _: graph),
        lambda: mock.patch.object(torch.Tensor, "__mul__", lambda x, _: x + x),
        overridden_op,
        hooks_that_join_the_graph,
    ],
)
def test_state_that_bypasses_the_cache(state, folder):
    check_double(1)
    with state():
        check_double(1)
    assert len(list(folder.iterdir())) == 1


def test_explanation_does_not_depend_on_the_cache(capfd):
    explanations = []
    for _ in range(2):
        check_double(1, options={"explain": True})
        explanations.append(capfd.readouterr().err)
    assert "1 fused" in explanations[0]
    assert explanations[0] == explanations[1]


@pytest.mark.parametrize("explain", [False, True])
def test_pytorchs_own_cache_is_left_alone(explain, tmp_path, monkeypatch):
    def their_state():
        functions = (autograd_cache.autograd_cache_key, {**vars(AOTAutogradCache)})
        return functions, functorch_config.get_config_copy()

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "theirs"))
    with functorch_config.patch(force_autograd_cache=True):
        before = their_state()
        check_double(1, options={"explain": explain})
        assert their_state() == before
    assert not (tmp_path / "theirs/aotautograd").exists()


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def replace_by_another_graph(file):
    compiled(lambda x: x * 3)(torch.ones(2))
    (other,) = set(file.parent.iterdir()) - {file}
    other.replace(file)


def replace_by_link(file):
    file.symlink_to(file.rename(file.parent.parent / "elsewhere"))


@pytest.mark.parametrize(
    "spoil",
    [
        flip_a_bit,
        lambda file: file.write_bytes(file.read_bytes()[:-1]),
        lambda file: file.write_bytes(b""),
        lambda file: cache_files.PrivateFolder(file.parent).write(file.name, b"text"),
        replace_by_another_graph,
        replace_by_link,
        lambda file: file.chmod(0o606),
    ],
)
def test_bad_file_is_compiled_again(spoil, folder):
    check_double(1)
    (file,) = folder.iterdir()
    spoil(file)
    check_double(1)
    check_double(0)


@pytest.mark.parametrize("shared", [".", ".."])
def test_folder_that_others_can_write_is_not_used(shared, folder, caplog):
    check_double(1)
    (folder / shared).chmod(0o707)
    with mock.patch("pickle.loads") as loads:
        check_double(1)
        check_double(1)
    loads.assert_not_called()
    assert caplog.text.count("another user can write") == 1


def test_links_are_followed_only_through_private_folders(tmp_path):
    for name in ("real", "between"):
        (tmp_path / name).mkdir(0o700)
    (tmp_path / "between/link").symlink_to("../real")
    (tmp_path / "link").symlink_to("between/link")
    key = "0" * 64
    cache_files.PrivateFolder(tmp_path / "real").write(key, b"text")
    for mode in (0o755, 0o1777):
        (tmp_path / "between").chmod(mode)
        assert cache_files.PrivateFolder(tmp_path / "link").read(key) == b"text"
    (tmp_path / "between").chmod(0o777)
    with pytest.raises(cache_files.SharedFolderError, match="between"):
        cache_files.PrivateFolder(tmp_path / "link")


def test_another_users_folder_is_refused(folder):
    cache_files.PrivateFolder(folder)
    with (
        mock.patch("os.geteuid", return_value=os.geteuid() + 1),
        pytest.raises(cache_files.SharedFolderError),
    ):
        cache_files.PrivateFolder(folder)


def test_read_only_cache_only_costs_time(folder, monkeypatch):
    check_double(1)
    # Permissions would not stop root.
    refuse = mock.Mock(side_effect=PermissionError)
    with mock.patch("os.utime", refuse), mock.patch("pathlib.Path.touch", refuse):
        check_double(0)
        check_double(1, options={"replay": False})
    assert len(list(folder.iterdir())) == 1
    monkeypatch.setenv("GEMOPS_GRAPH_CACHE", f"{os.devnull}/graphs")
    check_double(1)


def test_default_folder_is_beside_the_kernels(tmp_path, monkeypatch):
    check_double(1)  # This loads the adapter, which is not in the new place.
    monkeypatch.delenv("GEMOPS_GRAPH_CACHE")
    with mock.patch.object(cache_files, "root", return_value=tmp_path / "gemops"):
        check_double(1)
    assert len(list((tmp_path / "gemops/graphs").iterdir())) == 1


def test_least_recently_used_files_are_removed(folder, monkeypatch):
    monkeypatch.setattr(cache_files, "_MOST_BYTES", 2500)
    files = cache_files.PrivateFolder(folder)
    (folder / "notes").write_bytes(bytes(5000))
    first, second, third = (digit * 64 for digit in "123")
    for time, key in enumerate((first, second)):
        files.write(key, bytes(1000))
        os.utime(folder / key, (time, time))
    assert files.read(first) == bytes(1000)
    files.write(third, bytes(1000))
    assert {each.name for each in folder.iterdir()} == {first, third, "notes"}
