"""Recipes for the pointwise ops."""

from typing import Any

import torch
from torch import Tensor

from benchmarks.op_sweep.call import Call, call, find_op
from benchmarks.op_sweep.draw import Domain, Draw
from benchmarks.op_sweep.recipes.registry import FLOATS, NUMBERS, recipe

_POSITIVE, _UNIT = (0.1, 9.0), (0.02, 0.98)
# Where an op is defined, if not everywhere.
_DOMAINS: dict[str, Domain] = {
    **dict.fromkeys(("acos", "asin", "atanh", "erfinv"), (-0.98, 0.98)),
    **dict.fromkeys(("log", "log10", "log1p", "log2", "rsqrt", "sqrt"), _POSITIVE),
    "acosh": (1, 9),
    "logit": _UNIT,
    "pow": (0.5, 3),
    "reciprocal": _POSITIVE,
}
_SECOND_DOMAINS: dict[str, Domain] = {
    **dict.fromkeys(("div", "floor_divide", "fmod", "remainder", "xlogy"), (1, 9)),
    **dict.fromkeys(("bitwise_left_shift", "bitwise_right_shift"), (0, 7)),
    "pow": (0, 3),
}
# The binary ops whose second operand cannot be a number.
_TENSORS_ONLY = """atan2 fmax fmin hypot logaddexp logical_and logical_or logical_xor
    maximum minimum"""
# The share of the points that take an op's `_foreach_` form, if it has one.
_LISTS = 0.12


def _on_lists(d: Draw, name: str, *domains: Domain | None) -> Call | None:
    form = f"_foreach_{name}"
    if not (d.chance(_LISTS) and d.dtype.is_floating_point and hasattr(torch, form)):
        return None
    sizes = d.list_sizes()
    return call(
        form, *([d.dense(each, domain) for each in sizes] for domain in domains)
    )


def _options(d: Draw, name: str) -> dict[str, Any]:
    """Returns the keywords of an op, or of its backward."""
    is_float = d.dtype.is_floating_point
    match name.removesuffix("_backward"):
        case "add" | "sub" if d.dtype != torch.bool and d.chance(0.25):
            return {"alpha": 3}
        case "div":
            return {"rounding_mode": d.pick(None, None, None, "floor", "trunc")}
        case "gelu":
            return {"approximate": d.pick("none", "tanh")}
        case "hardtanh":
            return {"min_val": 0, "max_val": d.pick(1, 6)}
        case "leaky_relu":
            return {"negative_slope": d.pick(0.01, 0.2)}
        case "logit":
            return {"eps": d.pick(None, 0.05)}
        case "round" if is_float and d.chance(0.25):
            return {"decimals": 1}
        case "softplus":
            return {"beta": d.pick(1, 2), "threshold": 20}
        case "threshold":
            return {"threshold": 0} | ({"value": 1} if name == "threshold" else {})
    return {}


@recipe("""acos acosh asin asinh atan atanh bitwise_not ceil cos cosh elu erf erfc
    erfinv exp exp2 expm1 floor frac frexp gelu hardsigmoid hardswish hardtanh isinf
    isnan isneginf isposinf leaky_relu log log10 log1p log2 logical_not logit mish
    nan_to_num neg reciprocal relu round rsqrt sgn sigmoid sign signbit silu sin sinh
    softplus sqrt tan tanh threshold trunc abs""")
def _unary(d: Draw, name: str) -> Call:
    domain = _DOMAINS.get(name)
    return _on_lists(d, name, domain) or call(
        name, d.tensor(d.sizes(), domain), **_options(d, name)
    )


@recipe(f"""add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift
    bitwise_xor copysign div eq floor_divide fmod ge gt le lt mul ne pow remainder sub
    xlogy {_TENSORS_ONLY}""")
@recipe("clamp_max clamp_min", NUMBERS)
def _binary(d: Draw, name: str) -> Call:
    first, second = _DOMAINS.get(name), _SECOND_DOMAINS.get(name)
    if on_lists := _on_lists(d, name, first, second):
        return on_lists
    sizes = d.sizes()
    other: Tensor | float
    if name in _TENSORS_ONLY.split() or d.dtype == torch.bool or d.chance(0.7):
        other = d.tensor(d.broadcast(sizes), second)
    else:
        other = d.pick(0.5, 1.7, 2, 3) if d.dtype.is_floating_point else d.pick(2, 3)
    return call(name, d.tensor(sizes, first), other, **_options(d, name))


@recipe("addcdiv addcmul lerp")
def _ternary(d: Draw, name: str) -> Call:
    domain = _UNIT if name == "lerp" else (1, 9)
    if on_lists := _on_lists(d, name, None, None, domain):
        return on_lists
    sizes = d.sizes()
    a, b = d.tensor(sizes), d.tensor(d.broadcast(sizes))
    if name == "lerp" and d.chance():
        return call(name, a, b, 0.1)
    options = {} if name == "lerp" else {"value": d.pick(1, 2)}
    return call(name, a, b, d.tensor(d.broadcast(sizes), domain), **options)


@recipe("clamp", NUMBERS)
def _clamp(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    if d.chance(0.7):
        return call(name, d.tensor(sizes), *d.pick((0, 6), (0, None), (None, 1)))
    bounds = (d.tensor(d.broadcast(sizes), each) for each in ((0, 1), (1, 9)))
    return call(name, d.tensor(sizes), *bounds)


@recipe("where")
def _where(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    other = d.tensor(d.pick(d.broadcast(sizes), sizes, []))
    return call(name, d.mask(d.broadcast(sizes)), d.tensor(sizes), other)


@recipe("masked_fill")
def _masked_fill(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    return call(name, d.tensor(sizes), d.mask(d.broadcast(sizes)), d.pick(0, 1))


@recipe("""elu_backward gelu_backward hardsigmoid_backward hardswish_backward
    hardtanh_backward leaky_relu_backward mish_backward sigmoid_backward silu_backward
    softplus_backward tanh_backward threshold_backward""")
def _backward(d: Draw, name: str) -> Call:
    sizes = d.sizes()
    of_result = name in ("sigmoid_backward", "tanh_backward")
    grad, x = d.tensor(sizes), d.tensor(sizes, _UNIT if of_result else None)
    if name == "elu_backward":
        return call(name, grad, 1.0, 1, 1, False, x)
    if name == "leaky_relu_backward":
        return call(name, grad, x, **_options(d, name), self_is_result=False)
    return call(name, grad, x, **_options(d, name))


@recipe("log_sigmoid_forward log_sigmoid_backward")
def _log_sigmoid(d: Draw, name: str) -> Call:
    x = d.tensor(d.sizes())
    if name == "log_sigmoid_forward":
        return call(name, x).defining(1)
    _, buffer = find_op("log_sigmoid_forward")(x)
    return call(name, d.tensor(x.shape), x, buffer).reading(2, 0)


@recipe("glu glu_backward")
def _glu(d: Draw, name: str) -> Call:
    half = d.sizes(share=0.5)
    dim = d.dim(half)
    x = d.tensor([*half[:dim], 2 * half[dim], *half[dim + 1 :]])
    return call(name, x, dim) if name == "glu" else call(name, d.tensor(half), x, dim)


@recipe("_prelu_kernel _prelu_kernel_backward", FLOATS)
def _prelu(d: Draw, name: str) -> Call:
    sizes = d.image(d.pick(1, 2, 2))
    x = d.tensor(sizes, image=True)
    weight = d.dense([1, d.pick(1, sizes[1]), *[1] * (len(sizes) - 2)], _UNIT)
    if name == "_prelu_kernel":
        return call(name, x, weight)
    return call(name, d.tensor(sizes, image=True), x, weight)
