"""The graph runner, on graphs of ATen's ops that are built by hand."""

import contextlib
import operator
import resource
import threading
import weakref

import pytest
import torch
from torch.fx import Graph, GraphModule
from torch.fx.passes.fake_tensor_prop import FakeTensorProp
from torch.utils._python_dispatch import TorchDispatchMode

from gemops._torch import loader
from gemops._torch.backend import run
from gemops._torch.backend.compiled import Options, Settings

aten = torch.ops.aten


def runner(build, example, frees_inputs=False):
    """`build` gets a function that adds a call, and the input. It gives the result."""
    loader.library()
    graph = Graph()
    x = graph.placeholder("x")
    graph.output([build(lambda op, *args: graph.call_function(op, args), x)])
    module = GraphModule({}, graph)
    FakeTensorProp(module).propagate(example)
    return run.runner_of(module, set(), Options(Settings(True), frees_inputs, 1 << 30))


class Recorder(TorchDispatchMode):
    """Keeps each op's name, and calls `observe` before the op."""

    def __init__(self, observe=lambda: None):
        super().__init__()
        self.ops, self.observed, self._observe = [], [], observe

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.ops.append(op.name())
        self.observed.append(self._observe())
        return op(*args, **(kwargs or {}))


def two_products(call, x):
    """With over 16 rows, these are calls of PyTorch's kernel."""
    square = call(aten.mm.default, x, x)
    return call(aten.mm.default, square, square)


@pytest.mark.parametrize("context", [contextlib.nullcontext, torch.inference_mode])
@pytest.mark.parametrize("frees_inputs", [False, True])
def test_dispatch_mode_sees_only_the_graphs_own_ops(context, frees_inputs, device):
    with context():
        x = torch.eye(17, device=device) * 2
        compiled = runner(two_products, x, frees_inputs)
        with Recorder() as mode:
            (result,) = compiled([x])
        assert mode.ops == ["aten::mm", "aten::mm"]
        assert torch.equal(result, x * 8)


def test_input_is_freed_after_its_last_use():
    inputs = [torch.eye(17)]
    compiled = runner(two_products, inputs[0], frees_inputs=True)
    storage = weakref.ref(inputs[0].untyped_storage())
    with Recorder(lambda: storage() is not None) as mode:
        compiled(inputs)
    assert mode.observed == [True, False]


def test_other_threads_run_meanwhile():
    """The other thread can see the first write alone only while the graph runs."""

    def build(call, x):
        call(aten.fill_.Scalar, x, 1)
        for _ in range(20):
            call(aten.mm.default, x, x)
        return call(aten.fill_.Scalar, x, 2)

    x = torch.zeros(256, 256)
    compiled, view = runner(build, x), x.numpy()
    is_seen, is_over = threading.Event(), threading.Event()

    def look():
        while not is_over.is_set():
            if view[0, 0] == 1:
                is_seen.set()

    thread = threading.Thread(target=look)
    thread.start()
    for _ in range(200):
        if not is_seen.is_set():
            compiled([x])
    is_over.set()
    thread.join()
    assert is_seen.is_set()


@pytest.mark.parametrize("index", [1, -1])
def test_item_of_a_returned_list(index, capfd):
    def build(call, x):
        return call(operator.getitem, call(aten.tensor_split.sections, x, 3), index)

    x = torch.arange(6.0)
    assert torch.equal(runner(build, x)([x])[0], x.tensor_split(3)[index])
    assert "from Python" not in capfd.readouterr().err


def test_overload_outside_the_dispatcher_runs_from_python(capfd):
    def build(call, x):
        size = call(aten.sym_size.int, x, 0)
        return call(aten.repeat.default, x, [call(aten.add.int, size, 1)])

    x = torch.arange(2.0)
    assert torch.equal(runner(build, x)([x])[0], x.repeat(3))
    assert "aten.add.int runs from Python" in capfd.readouterr().err


def test_inner_tensors_keep_their_pages():
    """malloc would map each of these tensors anew, for 10,000 page faults each."""

    def build(call, x):
        products = call(aten.mm.default, x, call(aten.t.default, x))
        largest = call(aten.max.dim, call(aten.relu.default, products), 1)
        return call(operator.getitem, largest, 0)

    x = torch.randn(3200, 2)
    compiled = runner(build, x)
    first = compiled([x])[0]
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    second = compiled([-2 * x])[0]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 1000
    torch.testing.assert_close(first, (x @ x.T).relu().amax(1))
    assert torch.equal(second, 4 * first)


def test_inner_views_follow_changing_layouts():
    def build(call, x):
        flat = call(aten.view.default, call(aten.t.default, x), [-1])
        return call(aten.cumsum.default, call(aten.slice.Tensor, flat, 0, 1, 9, 2), 0)

    data = torch.arange(40.0).view(5, 8)
    compiled = runner(build, data.T)
    for x in (data.T, data[1:].T, data[1:].T, data[:4].T, data, data, data[:0], data.T):
        assert torch.equal(compiled([x])[0], x.T.reshape(-1)[1:9:2].cumsum(0))
