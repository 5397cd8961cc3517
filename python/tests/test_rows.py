"""Softmax, the norms, their losses and the statistics, on PyTorch's own inputs."""

import itertools
import random
import re
from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional
from torch.testing._internal.common_methods_invocations import (
    foreach_reduce_op_db,
    op_db,
)
from torch.testing._internal.common_modules import module_db

import gemops
from accuracy import check, check_error_inputs, dtypes_of
from arguments import ROW_OPS
from support import DTYPES, HALVES, any_layout

# The ops that each of PyTorch's functions must come down to, forward and backward.
SOFTMAX = {"_softmax", "_softmax_backward_data"}
LOG_SOFTMAX = {"_log_softmax", "_log_softmax_backward_data"}
LAYER = {"native_layer_norm", "native_layer_norm_backward"}
RMS = {"_fused_rms_norm", "_fused_rms_norm_backward"}
GROUP = {"native_group_norm", "native_group_norm_backward"}
BATCH = {"native_batch_norm", "native_batch_norm_backward"}
CUDNN = {"cudnn_batch_norm", "cudnn_batch_norm_backward"}
NLL = {f"nll_loss{n}_{way}" for n in ("", "2d") for way in ("forward", "backward")}
REACHES = {
    "softmax": SOFTMAX,
    "log_softmax": LOG_SOFTMAX,
    "_softmax_backward_data": {"_softmax_backward_data"},
    "native_layer_norm": LAYER,
    "native_batch_norm": BATCH,
    "nn.functional.layer_norm": LAYER,
    "nn.functional.rms_norm": RMS,
    "nn.functional.group_norm": GROUP,
    "nn.functional.batch_norm": BATCH | CUDNN,
    "nn.functional.instance_norm": set(),
    "nn.functional.nll_loss": NLL,
    "nn.functional.cross_entropy": LOG_SOFTMAX,
    "linalg.vector_norm": {"linalg_vector_norm"},
    **{op: {op} for op in ("var", "std", "var_mean", "std_mean", "logsumexp")},
    **{op: {op} for op in ("prod", "nansum", "aminmax")},
    **{op: {op} for op in ("_foreach_norm", "_foreach_max")},
}
INFOS = [info for info in (*op_db, *foreach_reduce_op_db) if info.name in REACHES]
MODULES = [
    info
    for info in module_db
    if re.search(
        r"(Layer|RMS|Group|Batch|Instance)Norm|Softm|NLLLoss|Entropy", info.name
    )
    and "Gaussian" not in info.name
    and "Poisson" not in info.name
]
# Calls that PyTorch warns of, that have nothing to compute, or whose strides depend on
# PyTorch's version.
LEFT_TO_PYTORCH = (
    r"no degrees of freedom|no dim is given|is empty|elements|Complex|versions differ"
)


def served():
    """The ops that gemops ran. It must have declined none without cause."""
    op_of = {name: op for op, names in gemops.ops().items() for name in names}
    for name, reason in gemops.fallback_reasons().items():
        assert op_of[name] not in ROW_OPS or re.search(LEFT_TO_PYTORCH, reason), name
    return {op_of[name] for name, counts in gemops.stats().items() if counts["handled"]}


def is_refused(info, sample):
    """PyTorch refuses these few of its own inputs."""
    if info.name == "_softmax_backward_data":
        return sample.input.dtype != sample.args[0].dtype
    return info.name == "_foreach_norm" and not sample.input[0].is_floating_point()


def test_every_op_has_inputs():
    assert set().union(*REACHES.values()) == ROW_OPS - {"batch_norm_update_stats"}
    assert {info.name for info in INFOS} == set(REACHES)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("dtype", dtypes_of(DTYPES))
@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_reference_inputs(info, dtype, device, record_property):
    if not info.supports_dtype(dtype, device):
        return
    is_list = info.name.startswith("_foreach_")
    function = getattr(torch, info.name) if is_list else info
    differentiates = info.supports_autograd and dtype.is_floating_point
    options = {"num_input_tensors": [3]} if is_list else {}
    make = info.sample_inputs if is_list else info.reference_inputs
    samples = list(make(device, dtype, requires_grad=differentiates, **options))
    refused = [sample for sample in samples if is_refused(info, sample)]
    samples = [sample for sample in samples if not is_refused(info, sample)]
    for index, sample in enumerate(samples):
        sample.kwargs.pop("disable_fastpath", None)
        sample.kwargs.pop("zero_size", None)
        try:
            check(function, (sample.input, *sample.args), sample.kwargs)
        except AssertionError as error:
            raise AssertionError(f"input {index}: {sample.summary()}") from error
    wanted = REACHES[info.name] - CUDNN - (RMS if device == "cpu" else set())
    if not differentiates:
        wanted = {op for op in wanted if "backward" not in op}
    assert served() >= wanted or not samples
    for sample, scope in itertools.product(refused, (nullcontext, gemops.use)):
        with scope(), pytest.raises(RuntimeError):
            function(sample.input, *sample.args)
    record_property(f"OpInfo inputs of row ops on {device}, passed", len(samples))


@pytest.mark.parametrize(
    "info",
    [info for info in INFOS if info.error_inputs_func],
    ids=lambda i: i.full_name,
)
def test_error_inputs(info, device):
    check_error_inputs(info, device)


@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("dtype", dtypes_of((*HALVES, torch.float32, torch.float64)))
@pytest.mark.parametrize("info", MODULES, ids=lambda info: info.name)
def test_module_inputs(info, dtype, training, device, record_property):
    inputs = info.module_inputs_func(
        info, device=device, dtype=dtype, requires_grad=True, training=training
    )
    for each in inputs:
        made, call = each.constructor_input, each.forward_input
        module = info.module_cls(*made.args, **made.kwargs).to(device, dtype)
        args = module.train(training), *call.args
        check(lambda module, *rest: module(*rest), args, call.kwargs)
    assert served() & ROW_OPS or (info.name, device) == ("nn.RMSNorm", "cpu")
    record_property(f"Module inputs on {device}, passed", len(inputs))


def running(x, weight):
    return torch.zeros_like(weight.detach()), torch.ones_like(weight.detach())


ON_ANY_LAYOUT = {
    "softmax": lambda x, w, dim: x.softmax(dim),
    "log_softmax": lambda x, w, dim: x.log_softmax(dim),
    "layer_norm": lambda x, w, dim: functional.layer_norm(x, x.shape[dim:]),
    "rms_norm": lambda x, w, dim: functional.rms_norm(x, x.shape[dim:], eps=0.1),
    "group_norm": lambda x, w, dim: functional.group_norm(x, 2, w, w),
    "batch_norm": lambda x, w, dim: functional.batch_norm(
        x, *running(x, w), w, w, True
    ),
    "frozen": lambda x, w, dim: functional.batch_norm(x, *running(x, w), w, w),
    "update_stats": lambda x, w, dim: (
        torch.batch_norm_update_stats(x.detach(), *(both := running(x, w)), 0.25),
        both,
    ),
    "var_mean": lambda x, w, dim: torch.var_mean(x, (0, max(dim, 1))),
    "logsumexp": lambda x, w, dim: x.logsumexp(dim, keepdim=True),
    "vector_norm": lambda x, w, dim: torch.linalg.vector_norm(x, dim=dim),
    "aminmax": lambda x, w, dim: x.detach().aminmax(dim=dim),
}


@pytest.mark.parametrize("name", ON_ANY_LAYOUT)
def test_any_layout(name, device):
    rng = random.Random(name)
    for _ in range(60):
        sizes = [rng.choice([3, 8]), rng.choice([2, 6, 16])]
        sizes += rng.choices([1, 4, 5, 12], k=rng.randrange(4))
        dtype = rng.choice([torch.float32, torch.bfloat16, torch.float16])
        x = any_layout(rng, sizes, dtype, device)
        x.new_empty(0).set_(x.untyped_storage()).normal_()
        weight = torch.randn(sizes[1], dtype=dtype, device=device, requires_grad=True)
        dim = rng.randrange(len(sizes))
        try:
            check(ON_ANY_LAYOUT[name], (x.requires_grad_(), weight, dim), {})
        except AssertionError as error:
            raise AssertionError(f"{dtype} {sizes} {x.stride()} dim {dim}") from error
    assert served() & ROW_OPS or (name, device) == ("rms_norm", "cpu")


@pytest.mark.cuda
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_that_cudnn_would_run(training, dtype, layout):
    module = torch.nn.BatchNorm2d(24).cuda().train(training)
    x = torch.randn(8, 24, 9, 10, device="cuda").to(dtype, memory_format=layout)
    check(lambda module, x: module(x), (module, x.requires_grad_()), {})
    assert served() >= (CUDNN if training else {"cudnn_batch_norm"})
