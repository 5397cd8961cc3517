"""PyTorch's own test inputs for each op that gemops takes over."""

from collections import Counter

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

import gemops
import oracle
from support import DTYPES, on_gemops, tensors_in, total

OPS = gemops.ops()
# The binary variants of max and min are aliases of maximum and minimum.
INFOS = [
    info for info in op_db if info.name in OPS and info.variant_test_name != "binary"
]
ERROR_CASES = [
    pytest.param(info, id=info.full_name) for info in INFOS if info.error_inputs_func
]


def cases(device, *, ours):
    """Each op with each dtype that PyTorch has for it: among ours, or the others."""
    marks = [pytest.mark.cuda] if device == "cuda" else []
    return [
        pytest.param(
            info, dtype, device, id=f"{device}-{info.full_name}-{dtype}", marks=marks
        )
        for info in INFOS
        for dtype in sorted(info.supported_dtypes(device), key=str)
        # Ours are those of the CPU's kernel: only CUDA's takes the abs of a bool.
        if (dtype in DTYPES and info.supports_dtype(dtype, "cpu")) == ours
    ]


def test_every_op_has_inputs():
    assert {info.name for info in INFOS} == set(OPS)


def check_handled(info, args, kwargs):
    device = "cuda" if any(tensor.is_cuda for tensor in tensors_in(args)) else "cpu"
    right = oracle.expected(info.name, info, args, kwargs)
    with on_gemops():
        actual = info(*args, **kwargs)
    assert set(gemops.stats()) <= set(OPS[info.name])
    oracle.assert_matches(info.name, actual, right, device)


def check_unchanged(info, args, kwargs):
    right = info(*args, **kwargs)
    gemops.reset_stats()
    with gemops.use():
        actual = info(*args, **kwargs)
    assert gemops.stats()
    exactly = {"rtol": 0, "atol": 0, "equal_nan": True, "check_stride": True}
    torch.testing.assert_close(actual, right, **exactly)


def check_all(check, info, dtype, device):
    """Checks each reference input, and counts what became of them."""
    counts = Counter()
    for index, sample in enumerate(info.reference_inputs(device, dtype)):
        args = (sample.input, *sample.args)
        try:
            check(info, args, sample.kwargs)
        except Exception as error:
            raise AssertionError(f"input {index}: {sample.summary()}") from error
        counts["passed"] += 1
        if all(tensor.numel() for tensor in tensors_in(args)):
            counts["non-empty"] += 1
            counts["non-empty, handled"] += total("fallback") == 0
    assert counts["passed"] > 0
    return counts


@pytest.mark.parametrize(
    ("info", "dtype", "device"), cases("cpu", ours=True) + cases("cuda", ours=True)
)
def test_reference_inputs(info, dtype, device, record_property):
    for kind, count in check_all(check_handled, info, dtype, device).items():
        record_property(f"OpInfo inputs on {device} in our dtypes, {kind}", count)


@pytest.mark.parametrize(
    ("info", "dtype", "device"), cases("cpu", ours=False) + cases("cuda", ours=False)
)
def test_reference_inputs_of_other_dtypes(info, dtype, device, record_property):
    count = check_all(check_unchanged, info, dtype, device)["passed"]
    record_property(f"OpInfo inputs on {device} in other dtypes, passed", count)


@pytest.mark.parametrize("info", ERROR_CASES)
def test_error_inputs(info, device, record_property):
    errors = list(info.error_inputs(device))
    for case in errors:
        sample = case.sample_input
        gemops.reset_stats()
        with gemops.use(), pytest.raises(case.error_type) as ours:
            info(sample.input, *sample.args, **sample.kwargs)
        with pytest.raises(case.error_type) as theirs:
            info(sample.input, *sample.args, **sample.kwargs)
        assert ours.type is theirs.type, sample.summary()
        # Its argument parser refuses the others before any kernel is picked.
        if tensors_in(sample.input) and ours.type is not TypeError:
            assert total("handled") + total("fallback") > 0, sample.summary()
    record_property(f"OpInfo error inputs on {device}, passed", len(errors))
