"""PyTorch's own test inputs for each op that gemops takes over."""

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

import gemops
import oracle
from arguments import INDEXING, PRODUCTS, ROW_OPS, STRUCTURED
from support import DTYPES, tensors_in, total

# These have test files of their own.
ELSEWHERE = ROW_OPS | INDEXING | PRODUCTS | STRUCTURED
OPS = {op: names for op, names in gemops.ops().items() if op not in ELSEWHERE}
# The op that PyTorch's function comes down to, where its name does not tell.
REACHES = {
    "clone": "copy_",
    "contiguous": "copy_",
    "fill": "fill_",
    "nn.functional.logsigmoid": "log_sigmoid_forward",
    "half": "copy_",
    "bfloat16": "copy_",
    "double": "copy_",
    "bool": "copy_",
}
# The others are for tools/test_slow.
QUICK_DTYPES = (torch.bool, torch.int64, torch.bfloat16, torch.float32, torch.complex64)


def op_of(info):
    return REACHES.get(info.name, info.name.removeprefix("nn.functional."))


# The binary variants of max and min are aliases of maximum and minimum.
INFOS = [
    info for info in op_db if op_of(info) in OPS and info.variant_test_name != "binary"
]
ERROR_CASES = [
    pytest.param(info, id=info.full_name) for info in INFOS if info.error_inputs_func
]


def is_ours(info, dtype):
    """Ours are those of the CPU's kernel: only CUDA's takes the abs of a bool."""
    # OpInfo omits that the CPU rounds float16 to decimals.
    is_omitted = info.name == "round" and dtype == torch.float16
    return dtype in DTYPES and (is_omitted or info.supports_dtype(dtype, "cpu"))


def cases(device, *, ours):
    """Each op with each dtype that PyTorch has for it: among ours, or the others."""
    marks = [pytest.mark.cuda] if device == "cuda" else []
    return [
        pytest.param(
            info,
            dtype,
            device,
            id=f"{device}-{info.full_name}-{dtype}",
            marks=marks + ([] if dtype in QUICK_DTYPES else [pytest.mark.slow]),
        )
        for info in INFOS
        for dtype in sorted(info.supported_dtypes(device), key=str)
        if is_ours(info, dtype) == ours
    ]


def test_every_op_has_inputs():
    # test_gradients has the backward ops, and test_optimizers.py the lists.
    apart = {op for op in OPS if op.startswith("_") or op.endswith("_backward")}
    assert {op_of(info) for info in INFOS} == set(OPS) - apart


def is_left_to_pytorch(info, dtype, sample):
    args = (sample.input, *sample.args)
    if info.name == "arange" and not dtype.is_floating_point:
        return any(isinstance(a, float) for a in (*args, *sample.kwargs.values()))
    if info.name == "erfinv" and dtype in (torch.float32, torch.float64):
        is_long = sample.input.is_cpu and sample.input.numel() >= 1024
        return is_long and torch.backends.mkl.is_available()
    if info.name in ("isinf", "isposinf", "isneginf") and not dtype.is_floating_point:
        return sample.input.numel() >= 1 << 14
    return any(
        isinstance(a, complex) or (torch.is_tensor(a) and a.is_complex()) for a in args
    )


def check_handled(info, args, kwargs, device):
    op = op_of(info)
    if "device" not in kwargs and not any(t.is_cuda for t in tensors_in(args)):
        device = "cpu"
    on_cpu = {**kwargs, "device": "cpu"} if "device" in kwargs else kwargs
    right = oracle.expected(op, info, args, on_cpu)
    with gemops.use(op):
        actual = info(*args, **kwargs)
    oracle.assert_matches(op, actual, right, device)


def check_unchanged(info, args, kwargs, device):
    right = info(*args, **kwargs)
    with gemops.use(op_of(info)):
        actual = info(*args, **kwargs)
    exactly = {"rtol": 0, "atol": 0, "equal_nan": True, "check_stride": True}
    if info.name == "isinf" and right.numel() == 0:
        exactly["check_stride"] = False  # See oracle.assert_matches.
    torch.testing.assert_close(actual, right, **exactly)


def check_all(check, info, samples, device):
    for index, sample in enumerate(samples):
        try:
            check(info, (sample.input, *sample.args), sample.kwargs, device)
        except Exception as error:
            raise AssertionError(f"input {index}: {sample.summary()}") from error
    return len(samples)


@pytest.mark.parametrize(
    ("info", "dtype", "device"), cases("cpu", ours=True) + cases("cuda", ours=True)
)
def test_reference_inputs(info, dtype, device, record_property):
    real, others = [], []
    for sample in info.reference_inputs(device, dtype):
        (others if is_left_to_pytorch(info, dtype, sample) else real).append(sample)
    count = check_all(check_handled, info, real, device)
    assert gemops.fallback_reasons() == {}
    # PyTorch may have nothing to copy, and has another op for a beta of 0.
    spared = {"copy_": count, "smooth_l1_loss": 1}.get(op_of(info), 0)
    assert total("handled") >= count - spared
    record_property(
        f"OpInfo inputs on {device} in our dtypes, passed and handled", count
    )
    check_all(check_unchanged, info, others, device)


@pytest.mark.parametrize(
    ("info", "dtype", "device"), cases("cpu", ours=False) + cases("cuda", ours=False)
)
def test_reference_inputs_of_other_dtypes(info, dtype, device, record_property):
    samples = list(info.reference_inputs(device, dtype))
    count = check_all(check_unchanged, info, samples, device)
    assert gemops.stats() or op_of(info) == "copy_"
    record_property(f"OpInfo inputs on {device} in other dtypes, passed", count)


@pytest.mark.parametrize("info", ERROR_CASES)
def test_error_inputs(info, device, record_property):
    errors = list(info.error_inputs(device))
    if info.name in ("clamp_min", "clamp_max"):
        del errors[0]  # It has a number as the bound, which PyTorch accepts.
    for case in errors:
        sample = case.sample_input
        gemops.reset_stats()
        with gemops.use(op_of(info)), pytest.raises(case.error_type) as ours:
            info(sample.input, *sample.args, **sample.kwargs)
        with pytest.raises(case.error_type) as theirs:
            info(sample.input, *sample.args, **sample.kwargs)
        assert ours.type is theirs.type, sample.summary()
        # Its argument parser refuses the others before any kernel is picked.
        is_python = info.name.startswith("nn.functional.")
        if tensors_in(sample.input) and ours.type is not TypeError and not is_python:
            assert total("handled") + total("fallback") > 0, sample.summary()
    record_property(f"OpInfo error inputs on {device}, passed", len(errors))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    "info",
    [info for info in INFOS if info.supports_autograd],
    ids=lambda info: info.full_name,
)
def test_gradients(info, dtype, device):
    def gradients(sample):
        result = tensors_in(info(sample.input, *sample.args, **sample.kwargs))[0]
        leaves = [t for t in tensors_in((sample.input, sample.args)) if t.requires_grad]
        if not result.requires_grad:
            return []
        torch.manual_seed(0)
        return torch.autograd.grad(
            result, leaves, torch.randn_like(result), allow_unused=True
        )

    samples = list(info.sample_inputs(device, dtype, requires_grad=True))
    right = [gradients(sample) for sample in samples]
    with gemops.use():
        actual = [gradients(sample) for sample in samples]
    # The gradient of a broadcast operand is a sum, in either's own order.
    summed = {"rtol": 1e-5, "atol": 1e-5} if dtype == torch.float32 else {}
    torch.testing.assert_close(actual, right, equal_nan=True, **summed)
    served = set(gemops.stats()) - set(gemops.fallback_reasons())
    backward = OPS.get(op_of(info).removesuffix("_forward") + "_backward")
    assert backward is None or served & set(backward)
