"""Under enable(), an optimizer's step is one pass, with the bits of its ops."""

import contextlib
import copy
import importlib
import os
from unittest import mock

import numpy
import pytest
import torch
from torch import optim
from torch.nn import Parameter
from torch.profiler import ProfilerActivity, profile
from torch.utils._python_dispatch import TorchDispatchMode

import gemops
from gemops._torch.optimizers import loops
from support import HALVES, finish, start_python, tensors_in

SHAPES = [(400, 401), (), (0,), (3,), (2, 3, 4, 5)]
LARGE = SHAPES[0]
LEAST = loops._LEAST
LEAST_ELEMENTS = LEAST["cpu"].elements


@pytest.fixture(autouse=True)
def _small_models_are_fused(monkeypatch):
    lower = {device: least._replace(elements=1) for device, least in LEAST.items()}
    monkeypatch.setattr(loops, "_LEAST", lower)


@contextlib.contextmanager
def op_by_op():
    """PyTorch's own loops, on gemops's ops."""
    with gemops.use(), pytest.MonkeyPatch.context() as patch:
        for optimizer in ("adam", "rmsprop", "sgd"):
            module = importlib.import_module(f"torch.optim.{optimizer}")
            for name in (f"_single_tensor_{optimizer}", f"_multi_tensor_{optimizer}"):
                patch.setattr(module, name, getattr(module, name).__wrapped__)
        yield


def fused_calls(function):
    """Returns the function's result, and how many parameters it updated in one pass."""
    update, counts = loops._FusedLoop._update_leading, []

    def counted(*arguments):
        counts.append(update(*arguments))
        return counts[-1]

    with mock.patch.object(loops._FusedLoop, "_update_leading", counted):
        return function(), sum(counts)


def check(program, passes, device="cpu"):
    """`program` must give the same bits as op by op, in that many passes."""

    def run():
        torch.manual_seed(0)
        result, calls = fused_calls(program)
        torch.testing.assert_close(
            tensors_in(result), right, rtol=0, atol=0, equal_nan=True, check_stride=True
        )
        return calls

    with op_by_op():
        torch.manual_seed(0)
        right = tensors_in(program())
    with gemops.use():
        if device == "cuda":
            run()
            assert gemops.wait_for_kernels().failed == 0
        assert run() == passes


def parameters_of(shapes, dtype=torch.float32, device="cpu"):
    return [Parameter(torch.randn(each, dtype=dtype, device=device)) for each in shapes]


def train(optimizer, steps=3, gradient=torch.randn_like):
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    for _ in range(steps):
        for parameter in parameters:
            parameter.grad = gradient(parameter)
        optimizer.step()
    return parameters, [p.grad for p in parameters], optimizer.state_dict()["state"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *HALVES], ids=str)
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (optim.AdamW, {}),
        (optim.AdamW, {"amsgrad": True, "maximize": True, "betas": (0.3, 0.5)}),
        (optim.Adam, {}),
        (optim.Adam, {"weight_decay": 0.1, "lr": 1, "eps": 0, "betas": (0.0, 0.0)}),
        (optim.RMSprop, {}),
        (optim.RMSprop, {"centered": True, "momentum": 0.9, "weight_decay": 0.1}),
        (optim.Adam, {"lr": numpy.float64(0.1)}),
        (optim.SGD, {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
        (optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ],
)
@pytest.mark.parametrize("foreach", [False, True])
def test_a_step_is_one_pass_over_each_parameter(kind, options, dtype, foreach, device):
    def program():
        parameters = parameters_of([(5,)], device=device)
        parameters += parameters_of(SHAPES, dtype, device)
        return train(kind(parameters, foreach=foreach, **options))

    # SGD makes its state in the first step.
    check(program, (2 if kind is optim.SGD else 3) * (1 + len(SHAPES)), device)


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("kind", "options"), [(optim.AdamW, {}), (optim.SGD, {"momentum": 0.9})]
)
def test_parameters_share_a_gpus_launches(kind, options):
    shapes = [(64 + 37 * i,) for i in range(200)]

    def optimizer():
        return kind(parameters_of(shapes, device="cuda"), **options)

    check(lambda: train(optimizer()), (2 if kind is optim.SGD else 3) * 200, "cuda")
    with gemops.use():
        train(trained := optimizer())
        with profile(activities=[ProfilerActivity.CUDA]) as profiled:
            trained.step()
            torch.cuda.synchronize()
    kernels = [e.name for e in profiled.events() if e.device_type.name == "CUDA"]
    assert 1 <= sum(name.startswith("gemops_shared") for name in kernels) <= 5


@pytest.mark.cuda
def test_a_captured_step_is_replayed():
    def program():
        parameters = parameters_of([LARGE, (40,), (50,)], device="cuda")
        optimizer = optim.SGD(parameters, lr=0.1, momentum=0.9)
        train(optimizer, 2)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            optimizer.step()
        graph.replay()
        graph.replay()
        return parameters

    check(program, 6, "cuda")


@pytest.mark.cuda
def test_without_nvrtc_a_step_stays_pytorchs():
    program = """
import torch, gemops
from gemops._torch.optimizers import loops
gemops.enable()
x = torch.nn.Parameter(torch.zeros(loops._LEAST["cuda"].elements, device="cuda"))
x.grad, optimizer = torch.ones_like(x), torch.optim.SGD([x], lr=1, momentum=0.5)
for step in range(4):
    if step == 3:
        del loops._FusedLoop._update_leading
    optimizer.step()
    gemops.wait_for_kernels()
assert (x == -6.125).all()
"""
    finish(start_python("-c", program, env=os.environ | {"GEMOPS_NVRTC": ""}))


@pytest.mark.parametrize(
    ("kind", "dtype", "elements", "passes"),
    [
        (optim.AdamW, torch.float32, LEAST_ELEMENTS, 1),
        (optim.AdamW, torch.float32, LEAST_ELEMENTS - 1, 0),
        (optim.AdamW, torch.bfloat16, LEAST_ELEMENTS, 0),
        (optim.SGD, torch.float32, LEAST_ELEMENTS, 0),
    ],
)
def test_only_a_step_that_gains_is_fused(kind, dtype, elements, passes, monkeypatch):
    monkeypatch.setattr(loops, "_LEAST", LEAST)
    check(lambda: train(kind(parameters_of([(elements,)], dtype)), 1), passes)


def test_adamw_follows_pytorch_without_gemops():
    def program():
        torch.manual_seed(0)
        return tensors_in(train(optim.AdamW(parameters_of(SHAPES), lr=0.1), 20))

    right = program()
    with gemops.use():
        torch.testing.assert_close(program(), right)


def test_parameters_may_have_taken_different_numbers_of_steps(device):
    def program():
        parameters = parameters_of([LARGE, (7,), (9,)], device=device)
        optimizer = optim.Adam(parameters)
        for step in range(4):
            for i, parameter in enumerate(parameters):
                skips = i == 1 and step < 2
                parameter.grad = None if skips else torch.randn_like(parameter)
            optimizer.step()
        assert [optimizer.state[p]["step"] for p in parameters] == [4, 2, 4]
        return parameters

    check(program, 10, device)


def test_schedulers_hooks_scalers_and_state_dicts_work(device):
    class Clipped(optim.AdamW):
        def step(self):
            torch.nn.utils.clip_grad_norm_(self.param_groups[0]["params"], 1)
            super().step()

    def program():
        (parameter,) = parameters_of([LARGE], device=device)
        optimizer, scaler, seen = Clipped([parameter]), torch.amp.GradScaler(device), []
        optimizer.register_step_post_hook(lambda *_: seen.append(parameter.clone()))
        scheduler = optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=9)
        for factor in (1, 1e38, 2, 3):
            optimizer.zero_grad()
            scaler.scale((parameter**2).sum() * factor).backward()
            scaler.step(optimizer)
            scaler.update()
            scheduler.step()
            optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
        return seen, optimizer.state_dict()["state"]

    check(program, 3, device)


def channels_last():
    return torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("make", "gradient", "is_fused"),
    [
        (channels_last, torch.randn_like, True),
        (lambda: torch.randn(40)._lazy_clone(), torch.randn_like, True),
        (channels_last, lambda p: torch.randn(p.shape), False),
        (lambda: torch.randn(6, 8)[:, ::2], torch.randn_like, False),
        (lambda: torch.randn(9)[1:], torch.randn_like, False),
        (lambda: torch.randn(8), lambda p: torch.randn(()).expand(p.shape), False),
        (lambda: torch.randn(8), torch.detach, False),
        (lambda: torch.randn(8, dtype=torch.complex64), torch.randn_like, False),
    ],
)
@pytest.mark.parametrize("kind", [optim.AdamW, optim.RMSprop])
def test_an_unusual_parameter_and_those_after_it(kind, make, gradient, is_fused):
    def program():
        first, last = parameters_of([LARGE, (5,)])
        odd = Parameter(make())
        return train(
            kind([first, odd, last], weight_decay=0.1),
            gradient=lambda p: gradient(p) if p is odd else torch.randn_like(p),
        )

    check(program, 9 if is_fused else 3)


def test_sgd_keeps_the_state_of_a_parameter_that_starts_late():
    def program():
        early, late = parameters_of([LARGE, (5,)])
        optimizer = optim.SGD([early, late], momentum=0.9, nesterov=True)
        early.grad = torch.randn_like(early)
        optimizer.step()
        return train(optimizer, 2)

    check(program, 2)


def test_a_sparse_gradient_is_left_to_pytorch():
    def gradient(parameter):
        dense = torch.randn_like(parameter)
        return dense.to_sparse() if parameter.ndim == 1 else dense

    def program():
        parameters = parameters_of([LARGE, (5,)])
        return train(optim.SGD(parameters, momentum=0.9, nesterov=True), 3, gradient)[0]

    check(program, 2)


@pytest.mark.filterwarnings("ignore:optimizer contains a parameter group with dup")
def test_a_parameter_that_is_listed_twice_takes_two_steps():
    check(lambda: train(optim.Adam(parameters_of([LARGE]) * 2)), 0)


def test_parameters_that_overlap_are_left_to_pytorch():
    def program():
        memory = torch.randn(96)
        return train(optim.AdamW([Parameter(memory[32:]), Parameter(memory[:64])]))

    check(program, 0)


@pytest.mark.parametrize("foreach", [False, True])
def test_an_alias_behind_an_unusual_parameter_leaves_all_to_pytorch(foreach):
    def program():
        first = Parameter(torch.randn(8))
        parameters = [
            first,
            Parameter(torch.randn(6, 8)[:, ::2]),
            Parameter(first.data),
        ]
        return train(optim.AdamW(parameters, lr=0.1, weight_decay=0.5, foreach=foreach))

    check(program, 0)


@pytest.mark.parametrize("foreach", [False, True])
def test_parameters_may_share_a_count_of_steps(foreach):
    def program():
        parameters = parameters_of([LARGE, (5,), (6,)])
        optimizer = optim.Adam(parameters, foreach=foreach)
        train(optimizer, 1)
        optimizer.state[parameters[2]]["step"] = optimizer.state[parameters[1]]["step"]
        return train(optimizer)

    check(program, 3)


def test_a_rate_that_is_a_tensor_is_left_to_pytorch():
    check(lambda: train(optim.AdamW(parameters_of(SHAPES), torch.tensor(0.1))), 0)


def test_the_functional_form_takes_a_generator_or_a_number():
    sgd = importlib.import_module("torch.optim.sgd").sgd
    options = {"weight_decay": 0.0, "momentum": 0.5, "lr": 0.5, "dampening": 0.0}
    options |= {"foreach": False, "nesterov": False, "maximize": True}
    x, y = torch.zeros(3), torch.zeros(3)
    with gemops.use(), torch.no_grad():
        sgd(iter([x]), [torch.ones(3)], [torch.zeros(3)], **options)
        sgd([y], [1.0], [torch.zeros(3)], **options)
    assert x.tolist() == y.tolist() == [0.5] * 3


def test_a_count_of_steps_may_have_a_dim():
    def program():
        parameters = parameters_of([LARGE, (5,)])
        optimizer = optim.Adam(parameters)
        train(optimizer, 1)
        optimizer.state[parameters[0]]["step"].unsqueeze_(0)
        return train(optimizer)

    check(program, 2)


def test_a_count_that_cannot_be_written_leaves_the_parameter_as_it_was():
    (parameter,) = parameters_of([LARGE])
    optimizer = optim.Adam([parameter])
    train(optimizer, 1)
    before = parameter.clone()
    with torch.inference_mode():
        optimizer.state[parameter]["step"] = torch.tensor(1.0)
    with gemops.use(), pytest.raises(RuntimeError, match="inference tensor"):
        optimizer.step()
    assert torch.equal(parameter, before)


def test_an_option_past_int64_is_left_to_pytorch():
    check(lambda: train(optim.Adam(parameters_of([LARGE]), eps=2**63)), 0)


def test_a_backward_pass_notices_the_step():
    (parameter,) = parameters_of([LARGE])
    loss = (parameter * parameter).sum()
    with gemops.use():
        assert fused_calls(lambda: train(optim.Adam([parameter]), 1))[1] == 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_rate_that_overflows_raises_pytorchs_error():
    with gemops.use(), pytest.raises(RuntimeError, match="without overflow"):
        train(optim.Adam(parameters_of([LARGE]), lr=1e60))


def test_only_ops_that_are_taken_over_are_fused():
    def calls():
        return fused_calls(lambda: train(optim.Adam(parameters_of([LARGE])), 1))[1]

    with gemops.use(exclude="cat"):
        assert calls() == 1
    for op in ("sqrt", "_foreach_sqrt"):
        with gemops.use(exclude=op):
            assert calls() == 0
    assert calls() == 0


def test_a_dispatch_mode_sees_each_op():
    seen = []

    class Log(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args, kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    with gemops.use(), Log():
        train(optim.Adam(parameters_of([LARGE])), 1)
    assert torch.ops.aten.addcdiv_.default in seen


@pytest.mark.usefixtures("no_graphs_yet")
@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.parametrize("kind", [optim.AdamW, optim.SGD])
def test_dynamo_traces_through_the_replacement(kind, foreach):
    def program(wrap):
        torch.manual_seed(0)
        optimizer = kind(
            parameters_of([LARGE, (5,)]), weight_decay=0.1, foreach=foreach
        )
        optimizer.step = wrap(optimizer.step)
        return train(optimizer)[0]

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    graphs = []
    right = program(lambda step: step)
    with gemops.use():
        result = program(lambda step: torch.compile(step, backend=backend))
    torch.testing.assert_close(result, right)
    assert len(graphs) == 1


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_torchscript_compiles_pytorchs_own_loop():
    parameter = torch.zeros(3)
    options = {"weight_decay": 0.0, "momentum": 0.0, "lr": 0.5, "dampening": 0.0}
    with gemops.use():
        step = torch.jit.script(importlib.import_module("torch.optim.sgd").sgd)
        step(
            [parameter], [torch.ones(3)], [], nesterov=False, maximize=False, **options
        )
    assert (parameter == -0.5).all()
