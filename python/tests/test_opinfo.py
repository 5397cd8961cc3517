"""PyTorch's own test inputs for each op that gemops takes over."""

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

import gemops
import oracle
from support import DTYPES, on_gemops, tensors_in, total

OPS = gemops.ops()
# The binary variant of max is an alias of another op, maximum.
INFOS = [
    info for info in op_db if info.name in OPS and info.variant_test_name != "binary"
]
REFERENCE_CASES = [
    pytest.param(info, dtype, id=f"{info.full_name}-{dtype}")
    for info in INFOS
    for dtype in DTYPES
    if info.supports_dtype(dtype, "cpu")
]
ERROR_CASES = [
    pytest.param(info, id=info.full_name) for info in INFOS if info.error_inputs_func
]


def test_every_op_has_inputs():
    assert {info.name for info in INFOS} == set(OPS)


def check_sample(info, args, kwargs):
    tensors = tensors_in(args)
    device = "cuda" if any(tensor.is_cuda for tensor in tensors) else "cpu"
    right = oracle.expected(info.name, info, args, kwargs)
    with on_gemops():
        actual = info(*args, **kwargs)
    assert set(gemops.stats()) <= set(OPS[info.name])
    oracle.assert_matches(info.name, actual, right, device)


@pytest.mark.parametrize(("info", "dtype"), REFERENCE_CASES)
def test_reference_inputs(info, dtype, device, record_property):
    count = 0
    for sample in info.reference_inputs(device, dtype):
        try:
            check_sample(info, (sample.input, *sample.args), sample.kwargs)
        except Exception as error:
            raise AssertionError(f"input {count}: {sample.summary()}") from error
        count += 1
    assert count > 0
    record_property(f"OpInfo reference inputs handled on {device}", count)


@pytest.mark.parametrize("info", ERROR_CASES)
def test_error_inputs(info, device, record_property):
    cases = list(info.error_inputs(device))
    for case in cases:
        sample = case.sample_input
        gemops.reset_stats()
        with gemops.use(), pytest.raises(case.error_type) as ours:
            info(sample.input, *sample.args, **sample.kwargs)
        with pytest.raises(case.error_type) as theirs:
            info(sample.input, *sample.args, **sample.kwargs)
        assert ours.type is theirs.type, sample.summary()
        # PyTorch refuses a call without tensors before it picks a kernel.
        if isinstance(sample.input, torch.Tensor) or tensors_in(sample.input):
            assert total("handled") + total("fallback") > 0, sample.summary()
    record_property(f"OpInfo error inputs refused on {device}", len(cases))
