"""Each pointwise op, move and loss beside PyTorch's, on odd layouts and values."""

import itertools
import math
import random

import pytest
import torch

import gemops
import oracle
from arguments import OVERLOADS, find, make_arguments, takes_ints
from gemops import _core
from support import any_layout, tensors_in

FAMILIES = {op["name"]: op["family"] for op in _core.table()["ops"]}
FUNCTIONAL = [
    pytest.param(op, find(name), id=name.removeprefix("aten::"))
    for op, name in OVERLOADS
    if FAMILIES.get(op, "reduce") != "reduce" and not find(name)._schema.is_mutable
]
SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    3.0,
    -3.0,
    200.0,
    -200.0,
    math.inf,
    -math.inf,
    math.nan,
]


def outcome(call):
    try:
        return tensors_in(call())
    except (RuntimeError, TypeError, IndexError) as error:
        return type(error)


@pytest.mark.parametrize(("op", "overload"), FUNCTIONAL)
def test_dtypes_and_strides(op, overload, device):
    """Where PyTorch has a result, ours has its dtype, its sizes and its strides."""
    rng = random.Random(0)
    dtypes = [torch.bool, torch.uint8, torch.int64, torch.float16, torch.float64]
    usual = torch.int32 if takes_ints(op) else torch.float32
    for _ in range(40):
        sizes = [*rng.choices([1, 2, 3], k=rng.randint(1, 3)), rng.choice([2, 4])]

        def tensor(sizes=sizes):
            dtype = rng.choice(dtypes) if rng.random() < 0.2 else usual
            return any_layout(rng, sizes, dtype, device)

        args, kwargs = make_arguments(op, overload, tensor)
        right = outcome(lambda a=args, k=kwargs: overload(*a, **k))
        if not isinstance(right, list):
            continue
        with gemops.use(op):
            actual = tensors_in(overload(*args, **kwargs))

        def facts(tensors):
            # A stride that is never taken moves nothing.
            return [
                (
                    t.dtype,
                    t.shape,
                    [s for s, n in zip(t.stride(), t.shape, strict=True) if n > 1],
                )
                for t in tensors
            ]

        assert facts(actual) == facts(right), facts(tensors_in(args))


@pytest.mark.parametrize(("op", "overload"), FUNCTIONAL)
def test_special_values(op, overload, device):
    """PyTorch's result, wherever its vector and its scalar kernels agree."""
    if takes_ints(op) or FAMILIES[op] == "shape" or op.startswith("glu"):
        pytest.skip("it takes no floats, or not element by element")
    grid = torch.tensor(list(itertools.product(SPECIAL, repeat=3))).t()

    def call(step, device, dtype=torch.float32):
        rows = itertools.cycle(grid.repeat_interleave(step, 1).to(device, dtype))
        return make_arguments(op, overload, lambda: next(rows)[::step])

    dense, stepped = (
        tensors_in(oracle.expected(op, overload, *call(step, "cpu")))[0]
        for step in (1, 2)
    )
    args, kwargs = call(1, device)
    with gemops.use(op):
        actual = tensors_in(overload(*args, **kwargs))[0].cpu()

    def same(a, b):
        return torch.isclose(a, b, rtol=1e-5, atol=1e-6, equal_nan=True)

    wrong = same(dense, stepped) & ~same(actual, dense)
    if wrong.any():  # PyTorch's float32 may have cancelled.
        args, kwargs = call(1, "cpu", torch.float64)
        wrong &= ~same(
            actual, tensors_in(overload(*args, **kwargs))[0].to(actual.dtype)
        )
    assert not wrong.any(), (grid.t()[wrong][:4], actual[wrong][:4], dense[wrong][:4])


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_float8_converts_as_pytorch_does(dtype, device):
    halves = torch.arange(-(2**15), 2**15).short()
    codes = torch.arange(256).byte().view(dtype)
    for source, target in [
        (halves.view(torch.float16), dtype),
        (halves.view(torch.bfloat16), dtype),
        (codes, torch.float32),
    ]:
        right = source.to(target).float()
        on_device = source.to(device)
        with gemops.use():
            actual = torch.cat([on_device.to(target)] * 2)[: len(source)]
        torch.testing.assert_close(
            actual.float().cpu(), right, rtol=0, atol=0, equal_nan=True
        )
    assert gemops.stats()["aten::copy_"]["handled"] > 0
    assert "aten::cat" not in gemops.fallback_reasons()
