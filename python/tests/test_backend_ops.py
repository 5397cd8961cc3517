"""PyTorch's own inputs for all of its ops, through a compiled graph."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

import gemops
from compiling import assert_same, compiled
from gemops._torch.backend import eager, rewrite, run
from gemops._torch.backend.compiled import Options, Settings
from support import tensors_in

# Their results are memory that nothing has written.
_UNSET = ("empty", "new_empty", "resize")
# These bypass the dispatcher, so tracing one runs it on a fake tensor's null pointer.
_UNTRACEABLE = ("jiterator",)
# Its later results are a generator's seed and offset, which only dropout writes.
_SET_RESULTS = {"torch.ops.aten._efficient_attention_forward": 2}
_OPS = [op for op in op_db if not op.name.startswith(_UNSET)]


def traced(op, sample):
    """The op between two steps, as a graph; nothing if it must run eagerly."""
    leaves, layout = tree_flatten((sample.input, sample.args, sample.kwargs))
    tensors = tensors_in(leaves)
    is_sparse = any(each.layout != torch.strided for each in tensors)
    if is_sparse or op.name.startswith(_UNTRACEABLE):
        return None

    def function(*inputs):
        given = (each.clone() for each in inputs)
        own = [next(given) if isinstance(x, torch.Tensor) else x for x in leaves]
        first, args, kwargs = tree_unflatten(own, layout)
        results = tensors_in(op(first, *args, **kwargs))[: _SET_RESULTS.get(op.name)]
        return [each.clone() for each in results]

    try:
        graph = make_fx(torch.func.functionalize(function), tracing_mode="fake")
        module = graph(*tensors)
        module(*tensors)
    except Exception:
        return None
    try:
        eager.check_traced(module.graph)
    except eager.MustRunEagerlyError:
        return None
    return module, tensors


def check(op, count, device):
    checked = 0
    supported = op.supported_dtypes(device)
    for dtype in [d for d in (torch.float32, torch.int64) if d in supported]:
        samples = list(op.sample_inputs(device, dtype))
        for sample in samples[:: len(samples) // count + 1]:
            if (found := traced(op, sample)) is None:
                continue
            module, tensors = found
            torch.manual_seed(0)
            with gemops.use():
                right = module(*tensors)
            rewrite.expose_steps(module)
            options = Options(Settings(), frees_inputs=False, eager_peak=0)
            runner = run.runner_of(module, set(), options)
            torch.manual_seed(0)
            torch.testing.assert_close(runner(tensors), right, equal_nan=True)
            checked += 1
    if not checked:
        pytest.skip("PyTorch traces none of its inputs")


@pytest.mark.parametrize("op", _OPS[::12], ids=lambda op: op.full_name)
def test_some_ops(op, device):
    check(op, 2, device)


@pytest.mark.slow
@pytest.mark.parametrize("op", _OPS, ids=lambda op: op.full_name)
def test_every_op(op, device):
    check(op, 4, device)


@pytest.mark.usefixtures("no_graphs_yet")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.unique(x, return_inverse=True)[1] + 1,
        lambda x: torch.unique_consecutive(x, return_counts=True)[1] + 1,
        lambda x: torch.bincount(x.long(), weights=x) + 1,
    ],
)
def test_dtypes_that_some_releases_trace_wrongly(function, device):
    x = torch.tensor([1.5, 1.5, 0.25, 2.0], device=device)
    assert_same(compiled(function)(x), function(x))
