"""PyTorch's own test inputs for the ops whose arguments must suit one another.

They are the windows, the selections, bags, prelu and the binary losses.
"""

import re

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db

import gemops
from accuracy import check, check_error_inputs, cloned, dtypes_of
from arguments import OPS, STRUCTURED
from support import DTYPES, tensors_in


def with_backward(*ops):
    return {op + suffix for op in ops for suffix in ("", "_backward")}


# The ops that each of PyTorch's functions must reach, given floats with gradients.
REACHES = {
    "max_pool1d": with_backward("max_pool2d_with_indices"),
    "max_pool2d": with_backward("max_pool2d_with_indices"),
    "avg_pool1d": with_backward("avg_pool2d"),
    "avg_pool2d": with_backward("avg_pool2d"),
    "adaptive_avg_pool1d": with_backward("_adaptive_avg_pool2d"),
    "adaptive_avg_pool2d": with_backward("_adaptive_avg_pool2d"),
    "interpolate.nearest": with_backward("upsample_nearest1d", "upsample_nearest2d"),
    "interpolate.nearest-exact": with_backward(
        "_upsample_nearest_exact1d", "_upsample_nearest_exact2d"
    ),
    "interpolate.linear": with_backward("upsample_linear1d"),
    "interpolate.bilinear": with_backward("upsample_bilinear2d"),
    "upsample_nearest": with_backward("upsample_nearest2d"),
    "upsample_bilinear": with_backward("upsample_bilinear2d"),
    "pad.reflect": with_backward("reflection_pad1d", "reflection_pad2d"),
    "pad.replicate": with_backward("replication_pad1d", "replication_pad2d"),
    "pad.replicate_negative": with_backward("replication_pad2d"),
    "binary_cross_entropy": with_backward("binary_cross_entropy"),
    "binary_cross_entropy_with_logits": {"binary_cross_entropy_with_logits"},
    "prelu": with_backward("_prelu_kernel"),
    "embedding_bag": {"_embedding_bag", "_embedding_bag_dense_backward"},
    "argwhere": {"nonzero"},
    **{
        op: {op}
        for op in (
            "nonzero",
            "masked_select",
            "masked_scatter",
            "repeat_interleave",
            "isin",
            "searchsorted",
            "bucketize",
            "bincount",
        )
    },
}
# And given floats without gradients, where that differs.
REACHES_FORWARD = {
    "max_pool1d": {"max_pool1d"},
    "max_pool2d": {"max_pool2d"},
    "embedding_bag": {"_embedding_bag_forward_only"},
}
MODULES = {
    *("MaxPool1d", "MaxPool2d", "AvgPool1d", "AvgPool2d"),
    *("AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "ReflectionPad1d", "ReflectionPad2d"),
    *("ReplicationPad1d", "ReplicationPad2d", "BCELoss", "BCEWithLogitsLoss", "PReLU"),
}
# docs/pytorch.md lists these.
LEFT_TO_PYTORCH = r"kernels differ|output_size must be at least 1|is faster"


def name_of(info):
    return info.full_name.removeprefix("nn.functional.")


INFOS = [info for info in op_db if name_of(info) in REACHES]


def served(dtype):
    """The ops that gemops ran. It must have declined none without cause."""
    op_of = {name: op for op, names in OPS.items() for name in names}
    for name, reason in gemops.fallback_reasons().items():
        lacks_ints = not dtype.is_floating_point and "not implemented for" in reason
        assert (
            op_of[name] not in STRUCTURED
            or lacks_ints
            or re.search(LEFT_TO_PYTORCH, reason)
        ), (name, reason)
    return {op_of[name] for name, counts in gemops.stats().items() if counts["handled"]}


def test_every_op_has_inputs():
    # test_adaptive_pooling_into_an_out and test_training_ops.py have these.
    others = {"adaptive_avg_pool2d", "_amp_foreach_non_finite_check_and_unscale_"}
    assert others.union(*REACHES.values(), *REACHES_FORWARD.values()) == STRUCTURED
    assert set(map(name_of, INFOS)) == set(REACHES)


@pytest.mark.filterwarnings("ignore:torch.searchsorted", "ignore:.*is deprecated")
@pytest.mark.parametrize("dtype", dtypes_of(DTYPES))
@pytest.mark.parametrize("info", INFOS, ids=name_of)
def test_reference_inputs(info, dtype, device, record_property):
    if not info.supports_dtype(dtype, device):
        return
    name = name_of(info)
    wanted = REACHES[name] | REACHES_FORWARD.get(name, set())
    differentiates = (
        info.supports_autograd
        and dtype.is_floating_point
        and dtype in info.supported_backward_dtypes(device)
    )
    samples = list(info.reference_inputs(device, dtype, requires_grad=differentiates))
    if name in REACHES_FORWARD and differentiates:
        samples += info.reference_inputs(device, dtype)
    # Antialiasing is another op, which PyTorch lacks for some dtypes.
    samples = [each for each in samples if not each.kwargs.get("antialias")]
    for index, sample in enumerate(samples):
        try:
            check(info, (sample.input, *sample.args), sample.kwargs, include=wanted)
        except AssertionError as error:
            raise AssertionError(f"input {index}: {sample.summary()}") from error
    if not dtype.is_floating_point:
        wanted = {op for op in wanted if not re.search("pool|linear|backward", op)}
    elif not differentiates:
        wanted = REACHES_FORWARD.get(
            name, {op for op in wanted if "backward" not in op}
        )
    assert served(dtype) >= wanted
    record_property(
        f"OpInfo inputs of windows, selections and bags on {device}", len(samples)
    )


@pytest.mark.parametrize(
    "info", [info for info in INFOS if info.error_inputs_func], ids=name_of
)
def test_error_inputs(info, device):
    check_error_inputs(info, device)


@pytest.mark.filterwarnings("ignore:torch.searchsorted")
@pytest.mark.parametrize(
    "info", [i for i in INFOS if i.supports_out or i.inplace_variant], ids=name_of
)
def test_other_forms_give_the_same(info, device):
    for sample in info.sample_inputs(device, torch.float32):
        args, kwargs = (sample.input, *sample.args), sample.kwargs
        right = tensors_in(info(*args, **kwargs))[0]
        with gemops.use(REACHES[name_of(info)]):
            if info.inplace_variant and right.shape == sample.input.shape:
                assert torch.equal(info.inplace_variant(*cloned(args), **kwargs), right)
            if info.supports_out and not kwargs.get("as_tuple"):
                gapped = right.new_ones([*right.shape, 2])[..., 0]
                for out in (right.new_empty(0), gapped):
                    info(*args, **kwargs, out=out)
                    torch.testing.assert_close(out, right)
    assert served(torch.float32) & REACHES[name_of(info)]


def test_adaptive_pooling_into_an_out(device):
    x = torch.randn(2, 3, 7, 9, device=device)
    right = torch.nn.functional.adaptive_avg_pool2d(x, [3, 4])
    with gemops.use():
        out = torch.ops.aten.adaptive_avg_pool2d(x, [3, 4], out=x.new_empty(0))
    torch.testing.assert_close(out, right)
    assert "adaptive_avg_pool2d" in served(x.dtype)


@pytest.mark.parametrize(
    "dtype", dtypes_of([torch.float32, torch.bfloat16, torch.float64])
)
@pytest.mark.parametrize(
    "info",
    [m for m in module_db if m.module_cls.__name__ in MODULES],
    ids=lambda info: info.name,
)
def test_module_inputs(info, dtype, device):
    for sample in info.module_inputs_func(info, device, dtype, True, True):
        made, called = sample.constructor_input, sample.forward_input
        module = info.module_cls(*made.args, **made.kwargs).to(device, dtype)
        check(
            lambda module, *args: module(*args), (module, *called.args), called.kwargs
        )
    assert served(dtype) & STRUCTURED
