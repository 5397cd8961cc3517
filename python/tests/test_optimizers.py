"""Ops on lists, with PyTorch's own inputs for them and for its optimizers."""

import copy

import pytest
import torch
from torch.testing._internal import common_methods_invocations as databases
from torch.testing._internal.common_optimizers import optim_db

import gemops
from arguments import OPS, ROW_OPS
from support import DTYPES, HALVES, on_gemops, tensors_in

KINDS = ("unary", "binary", "pointwise", "other")
INFOS = [
    info
    for kind in KINDS
    for info in getattr(databases, f"foreach_{kind}_op_db")
    if info.name in OPS or f"{info.name}_" in OPS
]
QUICK_DTYPES = (torch.int64, torch.bfloat16, torch.float32)


def test_every_op_on_lists_has_inputs():
    ours = {op.rstrip("_") for op in OPS if op.startswith("_foreach_")} - ROW_OPS
    assert {info.name for info in INFOS} == ours


def run(function, sample):
    """Returns the results, or the lists that were updated, and their versions."""
    args = copy.deepcopy((sample.input, *sample.args))
    kwargs = {k: v for k, v in sample.kwargs.items() if k in ("alpha", "value")}
    if (scalars := sample.kwargs.get("scalars")) is not None:
        args = (*args, scalars)
    before = [t._version for t in tensors_in(args[0])]
    result = function(*args, **kwargs)
    bumps = [t._version > v for t, v in zip(tensors_in(args[0]), before, strict=True)]
    return list(args[0] if result is None else result), bumps


@pytest.mark.parametrize(
    "dtype",
    [
        pytest.param(d, marks=[] if d in QUICK_DTYPES else pytest.mark.slow)
        for d in DTYPES
    ],
    ids=str,
)
@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.name)
def test_foreach_inputs(info, dtype, device, record_property):
    functions = [getattr(torch, info.name + end, None) for end in ("", "_")]
    op = info.name if info.name in OPS else f"{info.name}_"
    passed = handled = 0
    for noncontiguous in (False, True):
        for sample in info.sample_inputs(
            device, dtype, noncontiguous=noncontiguous, num_input_tensors=[3]
        ):
            for function in filter(None, functions):
                try:
                    right, bumps = run(function, sample)
                except (RuntimeError, TypeError):
                    continue
                gemops.reset_stats()
                with gemops.use(op):
                    actual, our_bumps = run(function, sample)
                # PyTorch rounds each step and each number to a half.
                loose = {"rtol": 0.02, "atol": 0.1} if right[0].dtype in HALVES else {}
                torch.testing.assert_close(actual, right, equal_nan=True, **loose)
                # Which ops bump versions on a GPU depends on the path they take.
                is_spared = device == "cuda" and op in (
                    "_foreach_lerp",
                    "_foreach_zero_",
                )
                assert our_bumps == ([False] * len(bumps) if is_spared else bumps)
                reasons = [
                    text
                    for name, text in gemops.fallback_reasons().items()
                    if info.name in name
                ]
                # On the CPU, PyTorch's single pow and abs take no bools either.
                excuses = (
                    "Complex",
                    "pow: not implemented for bool",
                    "abs: not implemented for bool",
                )
                assert all(any(e in text for e in excuses) for text in reasons), reasons
                passed += 1
                handled += not reasons
    assert handled > 0 or dtype != torch.float32
    record_property(f"foreach inputs on {device}, passed", passed)
    record_property(f"foreach inputs on {device}, handled", handled)


def test_a_tensor_listed_twice_is_updated_twice():
    for length in (1, 100):
        x = torch.zeros(length)
        with gemops.use():
            torch._foreach_add_([x, x], 1)
        assert (x == 2).all()


def train(optimizer_class, options, device):
    torch.manual_seed(0)
    shapes = [(5, 7), (3000,), (2, 3, 4, 5), (1,)]
    if optimizer_class.__name__ == "Muon":
        shapes = shapes[:1]
    parameters = [torch.nn.Parameter(torch.randn(s, device=device)) for s in shapes]
    optimizer = optimizer_class(parameters, **copy.deepcopy(options))
    for _ in range(3):
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        optimizer.step()
    return parameters, tensors_in(optimizer.state_dict()["state"])


@pytest.mark.parametrize(
    "info",
    [
        i
        for i in optim_db
        if not (i.step_requires_closure or i.only_supports_sparse_grads)
    ],
    ids=lambda info: info.name,
)
def test_optimizer_inputs(info, device, record_property):
    forms = [{}] + [
        {form: True} for form in ("foreach", "fused") if form in info.supported_impls
    ]
    count = 0
    for case in info.optim_inputs_func(device=device):
        for form in forms:
            options = {**case.kwargs, **form}
            try:
                right = train(info.optim_cls, options, device)
            except (RuntimeError, AssertionError):
                continue  # PyTorch does not have every option in every form.
            gemops.reset_stats()
            with gemops.use():
                actual = train(info.optim_cls, options, device)
            torch.testing.assert_close(
                actual, right, msg=lambda m, o=options: f"{o}: {m}"
            )
            fused = [name for name in gemops.stats() if "_fused_" in name]
            assert bool(fused) == ("fused" in form and info.name in ("Adam", "AdamW"))
            assert not [name for name in gemops.fallback_reasons() if "::_f" in name]
            count += 1
    assert count > 0
    record_property(f"Optimizer inputs on {device}, passed", count)


def test_fused_step_pairs_elements_by_index(device):
    parameter = torch.nn.Parameter(torch.zeros(3, 2, device=device).t())
    empty = torch.nn.Parameter(torch.zeros(0, device=device))
    parameter.grad = torch.tensor([[1.0, -2, 3], [4, 5, -6]], device=device)
    empty.grad = torch.zeros_like(empty)
    with on_gemops("aten::_fused_adam_"):
        torch.optim.Adam([parameter, empty], lr=0.5, fused=True).step()
    torch.testing.assert_close(parameter.data, -0.5 * parameter.grad.sign())


@pytest.mark.parametrize("overflows", [False, True])
def test_fused_step_under_a_gradient_scaler(overflows, device):
    def step():
        parameter = torch.nn.Parameter(torch.ones(70, device=device))
        optimizer = torch.optim.AdamW([parameter], fused=True)
        scaler = torch.amp.GradScaler(device)
        scaler.scale(parameter.sum() * (1e38 if overflows else 3)).backward()
        scaler.step(optimizer)
        return parameter.data, parameter.grad

    right = step()
    with gemops.use():
        torch.testing.assert_close(step(), right)
    assert gemops.stats()["aten::_fused_adamw_"] == {"handled": 1, "fallback": 0}
