"""Each ATen overload, called by name with arguments made from its schema."""

import pytest
import torch

import gemops
import oracle
from support import on_gemops, tensors_in

OPS = gemops.ops()
OVERLOADS = [(op, name) for op, names in OPS.items() for name in names]
OUT_OVERLOADS = [
    (op, name)
    for op, name in OVERLOADS
    if any(a.is_out for a in torch._C._get_schema(*name.partition(".")[::2]).arguments)
]


def find(name):
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def make_arguments(overload, device):
    """Returns the positional and keyword arguments, without those of `out`."""

    def tensor():
        return (torch.rand(5, 3, device=device) * 8 + 1).t()

    makers = {
        "Tensor": tensor,
        "List[Tensor]": lambda: [tensor(), tensor()],
        "number": lambda: 2.5,
        "int": lambda: -1,
        "List[int]": lambda: [-1],
        "bool": lambda: True,
        "str": lambda: "floor",
        "ScalarType": lambda: torch.float64,
    }
    args, kwargs = [], {}
    for argument in overload._schema.arguments:
        kind = argument.real_type
        if isinstance(kind, torch.OptionalType):
            kind = kind.getElementType()
        if argument.name == "condition":
            args.append(tensor() > 5)
        elif not argument.kwarg_only:
            args.append(makers[str(kind)]())
        elif not argument.is_out:
            kwargs[argument.name] = makers[str(kind)]()
    return args, kwargs


def make_call(op, name, device):
    """Returns a call of an out overload on given tensors, and its right results."""
    overload = find(name)
    args, kwargs = make_arguments(overload, device)
    names = [a.name for a in overload._schema.arguments if a.is_out]
    functional = oracle.expected(op, overload.overloadpacket, args, kwargs)

    def call(outs):
        with on_gemops(name):
            result = overload(*args, **kwargs, **dict(zip(names, outs, strict=True)))
        assert all(a is b for a, b in zip(tensors_in(result), outs, strict=True))

    return call, tensors_in(functional)


@pytest.mark.parametrize("op", OPS)
def test_no_overload_is_missing(op):
    # An implicit composite is an alias that PyTorch resolves before any kernel.
    assert set(OPS[op]) == {
        name
        for name in torch._C._dispatch_get_all_op_names()
        if name.partition(".")[0] in (f"aten::{op}", f"aten::{op}_")
        and not torch._C._dispatch_has_kernel_for_dispatch_key(
            name, "CompositeImplicitAutograd"
        )
    }


@pytest.mark.parametrize(("op", "name"), sorted(set(OVERLOADS) - set(OUT_OVERLOADS)))
def test_functional_and_in_place(op, name, device):
    overload = find(name)
    args, kwargs = make_arguments(overload, device)
    right = oracle.expected(op, overload, args, kwargs)
    with on_gemops(name):
        actual = overload(*args, **kwargs)
    assert gemops.stats() == {name: {"handled": 1, "fallback": 0}}
    oracle.assert_matches(op, actual, right, device)
    assert (actual is args[0]) == overload._schema.is_mutable


@pytest.mark.parametrize(("op", "name"), OUT_OVERLOADS)
def test_right_sized_out_keeps_its_strides(op, name, device):
    call, rights = make_call(op, name, device)
    # The samples make any and all true, so among bools a stray write is True.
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
        args, kwargs = make_arguments(overload, device)
        for tensor in tensors_in(args):
            tensor.data = tensor.to(torch.complex64)
        for argument in overload._schema.arguments:
            if argument.is_out:
                kwargs[argument.name] = tensors_in(args)[0].new_empty(0)
        gemops.reset_stats()  # Making the arguments took ops of ours too.
        try:
            return [t.tolist() for t in tensors_in(overload(*args, **kwargs))]
        except RuntimeError as error:
            return type(error), str(error)

    right = outcome()
    with gemops.use():
        assert outcome() == right
    assert gemops.stats()[name] == {"handled": 0, "fallback": 1}
    assert "ComplexFloat" in gemops.fallback_reasons()[name]
