"""Under enable(), a CPU optimizer's step is one pass, with the bits of its ops."""

import contextlib
import copy
import importlib

import numpy
import pytest
import torch
from torch import optim
from torch.nn import Parameter
from torch.utils._python_dispatch import TorchDispatchMode

import gemops
from compiling import calls_of
from gemops._torch.optimizers import loops
from support import HALVES, tensors_in

SHAPES = [(400, 401), (), (0,), (3,), (2, 3, 4, 5)]
LARGE = SHAPES[0]
LEAST_ELEMENTS = loops._LEAST_ELEMENTS


@pytest.fixture(autouse=True)
def _small_models_are_fused(monkeypatch):
    monkeypatch.setattr(loops, "_LEAST_ELEMENTS", 1)


@contextlib.contextmanager
def op_by_op():
    """PyTorch's own loops, on gemops's ops."""
    with gemops.use(), pytest.MonkeyPatch.context() as patch:
        for optimizer in ("adam", "rmsprop", "sgd"):
            module = importlib.import_module(f"torch.optim.{optimizer}")
            name = f"_single_tensor_{optimizer}"
            patch.setattr(module, name, getattr(module, name).__wrapped__)
        yield


def fused_calls(function):
    """Returns the function's result, and how many fused functions it called."""
    results = []
    names = calls_of(lambda: results.append(function()))
    return results[0], names.count("gemops::fused")


def check(program, passes):
    """`program` must give the same bits as op by op, in that many fused calls."""
    with op_by_op():
        torch.manual_seed(0)
        right = tensors_in(program())
    with gemops.use():
        torch.manual_seed(0)
        result, calls = fused_calls(program)
    torch.testing.assert_close(
        tensors_in(result), right, rtol=0, atol=0, equal_nan=True, check_stride=True
    )
    assert calls == passes


def parameters_of(shapes, dtype=torch.float32):
    return [Parameter(torch.randn(shape, dtype=dtype)) for shape in shapes]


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
def test_a_step_is_one_pass_over_each_parameter(kind, options, dtype):
    def program():
        parameters = parameters_of([(5,)]) + parameters_of(SHAPES, dtype)
        return train(kind(parameters, **options))

    # SGD makes its state in the first step.
    check(program, (2 if kind is optim.SGD else 3) * (1 + len(SHAPES)))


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
    monkeypatch.setattr(loops, "_LEAST_ELEMENTS", LEAST_ELEMENTS)
    check(lambda: train(kind(parameters_of([(elements,)], dtype)), 1), passes)


def test_adamw_follows_pytorch_without_gemops():
    def program():
        torch.manual_seed(0)
        return tensors_in(train(optim.AdamW(parameters_of(SHAPES), lr=0.1), 20))

    right = program()
    with gemops.use():
        torch.testing.assert_close(program(), right)


def test_parameters_may_have_taken_different_numbers_of_steps():
    def program():
        parameters = parameters_of([LARGE, (7,), (9,)])
        optimizer = optim.Adam(parameters)
        for step in range(4):
            for i, parameter in enumerate(parameters):
                skips = i == 1 and step < 2
                parameter.grad = None if skips else torch.randn_like(parameter)
            optimizer.step()
        assert [optimizer.state[p]["step"] for p in parameters] == [4, 2, 4]
        return parameters

    check(program, 10)


def test_schedulers_hooks_scalers_and_state_dicts_work():
    class Clipped(optim.AdamW):
        def step(self):
            torch.nn.utils.clip_grad_norm_(self.param_groups[0]["params"], 1)
            super().step()

    def program():
        (parameter,) = parameters_of([LARGE])
        optimizer, scaler, seen = Clipped([parameter]), torch.amp.GradScaler("cpu"), []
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

    check(program, 3)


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

    check(program, 3)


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
    check(lambda: train(optim.Adam(parameters_of([LARGE]) * 2)), 6)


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
    with gemops.use(exclude="sqrt"):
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


@pytest.mark.parametrize("kind", [optim.AdamW, optim.SGD])
def test_dynamo_traces_through_the_replacement(kind):
    def program(wrap):
        torch.manual_seed(0)
        optimizer = kind(parameters_of([LARGE, (5,)]), weight_decay=0.1)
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
