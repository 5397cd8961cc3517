"""Arithmetic among numbers in gemops.arrays is Python's."""

import functools
import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gemops import _core
from gemops import arrays as ga

ONES = np.ones(2)


def assert_same(ours, right):
    assert (type(ours), ours) == (type(right), right)


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        (lambda x, g, m: g * m / x, (1e20, 2e30)),
        (lambda x, beta, t: x / (1 - beta**t), (0.999, 3)),
        (lambda x, a, b: x * (a / b), (1, 3)),
        (lambda x, n: x + (n * 6364136223846793005 + 1) % 1000, (7,)),
        (lambda x, n: x * (n // 2**68), (2**70,)),
        (lambda x, a: x * a**-1, (4,)),
        (lambda x, a, b: x * (a + b) - (-a), (True, True)),
        (lambda x, a, b: x * (a < b), (1.0, 1 + 2**-40)),
        (lambda x, a, b: x * abs(a % b) + a, (0.3, -0.1)),
        (lambda x, d: x * ga.rsqrt(d) + ga.exp(0.1), (3,)),
        (lambda x, a: ga.add(x, x, alpha=a * a), (0.1,)),
        (lambda x, a: x * ga.frexp(a)[0] + ga.frexp(a)[1], (1e300,)),
    ],
)
def test_a_fused_function_gives_what_its_body_does(body, numbers):
    assert_array_equal(ga.fuse(body)(ONES, *numbers), body(ONES, *numbers), strict=True)


def test_any_argument_may_be_a_number_in_any_call():
    function = ga.fuse(lambda a, b, c: a * b * c)
    for arguments in [(1e20, 2e30, ONES), (ONES * 1e20, 2e30, 1), (1e20, 2e30, ONES)]:
        assert_array_equal(function(*arguments), ONES * 1e20 * 2e30)
    assert_same(function(1e20, c=1, b=2e30), 1e20 * 2e30)
    assert function(0.1, 3, ONES.astype(np.float16)).dtype == np.float16


@pytest.mark.parametrize(
    "number",
    [np.float16(6e4), np.float32(1e30), np.float64(1e99), np.int8(100), np.True_],
)
def test_numpys_scalars_are_pythons_numbers_beside_an_array(number):
    function = ga.fuse(lambda x, a: x * (a * a + a))
    assert_array_equal(
        function(ONES, number), ONES * (number.item() ** 2 + number.item())
    )


def test_pythons_errors_are_raised():
    with pytest.raises(ZeroDivisionError):
        ga.fuse(lambda x, a: x * (1 / a))(ONES, 0.0)


def test_a_flag_is_inverted_as_a_bool():
    assert_array_equal(ga.fuse(lambda x, f: ga.where(~f, x, 5))(ONES, True), [5, 5])


def test_a_result_of_numbers_alone():
    function = ga.fuse(lambda x, a: (a * a, x * a, a))
    square, product, same = function(ONES, 1e100)
    assert (square, product.tolist(), same) == (1e200, [1e100] * 2, 1e100)
    out = (np.zeros(()), np.zeros(2), np.zeros(()))
    assert function(ONES, 1e100, out=out) is out
    assert [each.tolist() for each in out] == [1e200, [1e100] * 2, 1e100]
    with pytest.raises(ValueError, match="3 output"):
        function(ONES, 1e100, out=out[:2])


def test_a_number_is_an_array_where_a_step_needs_one():
    function = ga.fuse(lambda x, a: x * (a * a).astype(x) + ga.sum(a))
    assert_array_equal(function(ONES, 0.1), ONES * (0.1 * 0.1) + 0.1)


def test_a_wrapper_of_a_fused_function_is_fused_as_itself():
    inner = ga.fuse(lambda x, a: x * -a)
    outer = ga.fuse(functools.wraps(inner)(lambda x, a: inner(x, a) + 10))
    assert_array_equal(outer(ONES, 3), [7, 7])


def test_an_op_on_pythons_numbers_gives_one():
    assert_same(ga.sqrt(2), math.sqrt(2))
    assert_same(ga.mul(1e200, 1e100), 1e200 * 1e100)
    assert_same(ga.div(1, 3), 1 / 3)
    assert_same(ga.div(1, 0), math.inf)
    assert_same(ga.div(-7, 2, "trunc"), -3)
    assert_same(ga.mul(2**40, 2**40), 2**80)
    assert_same(ga.sub(0, 2**62, alpha=4), -(2**64))
    assert_same(ga.where(False, 1, 0.1), 0.1)
    assert_same(ga.gt(1 + 2**-40, 1), True)
    assert_same(ga.logical_xor(True, True), False)
    assert_same(ga.frexp(2.0**200), (0.5, 201))
    assert ga.div(1, 3, out=np.zeros(())) == 1 / 3
    with pytest.raises(ValueError, match="b: it is missing"):
        ga.add(1)


def test_no_op_turns_ints_into_float32():
    for op in _core.table()["ops"]:
        needed = [each["type"] for each in op["parameters"] if not each["has_default"]]
        if op["family"] == "pointwise" and set(needed) <= {"operand", "number"}:
            others = [1] * (len(needed) - 1)
            extra = {"max": 1} if op["name"] == "clamp" else {}
            returned = getattr(ga, op["name"])(np.int32(1), *others, **extra)
            first = returned[0] if op["outputs"] > 1 else returned
            assert first.dtype != np.float32, op["name"]


@pytest.mark.parametrize("exp", [ga.exp, ga.fuse(lambda x: ga.exp(x))])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_an_op_on_numpys_scalars_gives_numpys_array(exp, dtype):
    result = exp(dtype(0.1))
    assert_array_equal(result, ga.exp(np.array([0.1], dtype))[0], strict=True)
    assert isinstance(result, np.ndarray)


def test_numpys_scalars_keep_their_dtype_without_an_array():
    assert_array_equal(ga.mul(np.float32(3), 0.5), np.float32(1.5), strict=True)
    assert_array_equal(ga.add(np.int8(3), 1), np.int8(4), strict=True)
    assert_array_equal(ga.sum(np.float64(0.1)), np.float64(0.1), strict=True)


@pytest.mark.parametrize(
    "number",
    [np.timedelta64(6, "ns"), np.datetime64(6, "ns"), np.complex64(1j), np.str_("1")],
)
def test_numpys_other_scalars_are_refused(number):
    for call in (ga.exp, lambda x: ga.add(x, 1.0), lambda x: ga.div(x, 2)):
        with pytest.raises(TypeError):
            call(number)


def test_ints_never_wrap_in_silence():
    assert_same(ga.add(2**62, 2**62, alpha=np.int64(1)), 2**63)
    assert_same(ga.addcmul(1, 2**40, 2**40, 1), 2**80 + 1)
    assert ga.mul(2**20, 2**20, out=np.zeros(())) == 2**40
    with pytest.raises(OverflowError, match="int64"):
        ga.mul(2**40, 2**40, out=np.zeros(()))


def test_numpys_ints_become_float64_in_a_fused_function():
    result = ga.fuse(lambda a, b: a / b)(np.int64(2), 3)
    assert_array_equal(result, np.float64(2 / 3), strict=True)
    assert isinstance(result, np.ndarray)


def test_a_root_of_a_negative_number_is_nan():
    assert np.isnan(ga.fuse(lambda x, s: x * s**0.5)(ONES, -1.0)).all()
