"""Each ATen overload, called by name with arguments made from its schema."""

import pytest
import torch

import gemops
import oracle
from arguments import OPS, OVERLOADS, PRODUCTS, find, make_arguments, takes_ints
from gemops._torch import schemas
from support import on_gemops, tensors_in

OUT_OVERLOADS = [
    (op, name)
    for op, name in OVERLOADS
    if any(a.is_out for a in torch._C._get_schema(*name.partition(".")[::2]).arguments)
]


def plain_arguments(op, overload, device):
    def tensor():
        made = (torch.rand(4, 3, device=device) * 8 + 1).t()
        return made.int() if takes_ints(op) else made

    return make_arguments(op, overload, tensor)


def make_call(op, name, device):
    """Returns a call of an out overload on given tensors, and its right results."""
    if (op, device) == ("log_sigmoid_forward", "cuda"):
        pytest.skip("it has no second result there")
    overload = find(name)
    args, kwargs = plain_arguments(op, overload, device)
    names = [a.name for a in overload._schema.arguments if a.is_out]
    packet = torch.arange if op == "arange" else overload.overloadpacket
    functional = oracle.expected(op, packet, args, kwargs)

    def call(outs):
        with on_gemops(name, include=op):
            result = overload(*args, **kwargs, **dict(zip(names, outs, strict=True)))
        assert all(a is b for a, b in zip(tensors_in(result), outs, strict=True))

    return call, tensors_in(functional)


@pytest.mark.parametrize("op", [op for op in OPS if op not in PRODUCTS])
def test_no_overload_is_missing(op):
    """All that have a kernel for a device; the others only call these."""
    assert set(OPS[op]) >= {
        name
        for name in torch._C._dispatch_get_all_op_names()
        if name.partition(".")[0] in (f"aten::{op}", f"aten::{op}_")
        and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU")
    }
    left = [name for name in schemas.unmatched() if f"::{op}" in name]
    assert not [name for name in left if not any(f"::{p}" in name for p in PRODUCTS)]


@pytest.mark.parametrize(("op", "name"), sorted(set(OVERLOADS) - set(OUT_OVERLOADS)))
def test_functional_and_in_place(op, name, device):
    overload = find(name)
    args, kwargs = plain_arguments(op, overload, device)

    def call(*args, **kwargs):
        result = overload(*args, **kwargs)
        return args[0] if result is None else result

    right = oracle.expected(op, call, args, kwargs)
    with on_gemops(name, include=op):
        actual = call(*args, **kwargs)
    assert gemops.stats() == {name: {"handled": 1, "fallback": 0}}
    oracle.assert_matches(op, actual, right, device)
    assert (actual is args[0]) == overload._schema.is_mutable


@pytest.mark.parametrize(("op", "name"), OUT_OVERLOADS)
def test_right_sized_out_keeps_its_strides(op, name, device):
    call, rights = make_call(op, name, device)
    # Most samples hold a true, so among bools a stray write is True.
    blank = 0 if rights[0].dtype == torch.bool else 7
    wholes = [r.new_full((*r.shape, 2), blank, device=device) for r in rights]
    outs = [whole[..., 0] for whole in wholes]
    call(outs)
    for out, whole, right in zip(outs, wholes, rights, strict=True):
        assert out.stride() == whole.stride()[:-1]
        assert (whole[..., 1] == blank).all()
        dense = torch.empty_like(right, device=device).copy_(out)
        oracle.assert_matches(op, dense, right, device)


@pytest.mark.parametrize("size", [0, 2])
@pytest.mark.parametrize(("op", "name"), OUT_OVERLOADS)
def test_out_is_resized_with_a_warning_unless_empty(op, name, size, device, capfd):
    if op == "arange" and size > 0:
        pytest.skip("that is left to PyTorch, which may keep the shape")
    call, rights = make_call(op, name, device)
    outs = [right.new_empty(size, device=device) for right in rights]
    call(outs)
    # Under torch.ops, PyTorch's warnings go straight to stderr.
    assert ("was resized" in capfd.readouterr().err) == (size > 0)
    oracle.assert_matches(op, outs, rights, device)


@pytest.mark.parametrize(("op", "name"), OVERLOADS)
def test_unsupported_dtype_meets_pytorch(op, name, device):
    """Whether PyTorch serves complex tensors or raises, so does the fallback."""
    overload = find(name)

    def outcome():
        torch.manual_seed(0)
        args, kwargs = plain_arguments(op, overload, device)
        for tensor in tensors_in(args):
            tensor.data = tensor.to(torch.complex64)
        for argument in overload._schema.arguments:
            if argument.is_out:
                kwargs[argument.name] = torch.empty(
                    0, dtype=torch.complex64, device=device
                )
        gemops.reset_stats()  # Making the arguments took ops of ours too.
        try:
            return tensors_in(overload(*args, **kwargs))
        except (RuntimeError, TypeError) as error:
            return type(error), str(error)

    def as_text(results):
        return repr([r.tolist() if torch.is_tensor(r) else r for r in results])

    right = outcome()
    with gemops.use(op):
        actual = outcome()
    assert as_text(actual) == as_text(right)
    # PyTorch's isinf goes on to test the two real parts.
    assert gemops.stats()[name] == {
        "handled": 2 * (name == "aten::isinf"),
        "fallback": 1,
    }
    assert "ComplexFloat" in gemops.fallback_reasons()[name]
