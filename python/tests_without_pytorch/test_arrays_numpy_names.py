"""The names and keywords of NumPy in gemops.arrays, and what it tells its users."""

import functools
import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gemops import arrays as ga

X = np.array([[1, 5, 3], [8, 0, -2]], np.float32)
INTS = X.astype(np.int32)


class WritingTo:
    """gemops.arrays, with an `out` in every call."""

    def __init__(self, out):
        self.out = out

    def __getattr__(self, name):
        return functools.partial(getattr(ga, name), out=self.out)


@pytest.mark.parametrize("x", [X, INTS], ids=["floats", "ints"])
@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.sum(x, axis=0, keepdims=True),
        lambda xp, x: xp.sum(x, 1, keepdims=True),
        lambda xp, x: xp.sum(x, axis=()),
        lambda xp, x: xp.nansum(x, axis=None, dtype=float),
        lambda xp, x: xp.prod(x + 1, axis=(0, 1)),
        lambda xp, x: xp.mean(x, axis=-1),
        lambda xp, x: xp.var(x, axis=0),
        lambda xp, x: xp.var(x, axis=0, correction=1),
        lambda xp, x: xp.std(x, ddof=1),
        lambda xp, x: xp.max(x, axis=1),
        lambda xp, x: xp.amin(x, keepdims=True),
        lambda xp, x: xp.argmax(x > 2, axis=1),
        lambda xp, x: xp.any(abs(x).astype(np.uint8), axis=0),
        lambda xp, x: xp.all(x, axis=()),
        lambda xp, x: xp.count_nonzero(x, axis=1, keepdims=True),
        lambda xp, x: xp.sort(x, axis=0),
        lambda xp, x: xp.sort(x.T, axis=-1),
        lambda xp, x: xp.argsort(x, axis=-2),
        lambda xp, x: xp.argsort(x, axis=None),
        lambda xp, x: xp.cumsum(x, axis=None),
        lambda xp, x: xp.cumulative_prod(x, axis=1),
        lambda xp, x: xp.flip(x, axis=None),
        lambda xp, x: xp.roll(x, 1, axis=1),
        lambda xp, x: xp.stack([x, X], axis=1),
        lambda xp, x: xp.concatenate([x, X]),
        lambda xp, x: xp.concat((x, x), axis=1),
        lambda xp, x: xp.take(x, np.array([-1, 0]), axis=1),
        lambda xp, x: xp.clip(x, 0.5, 4),
        lambda xp, x: xp.astype(x, np.float16),
        lambda xp, x: xp.multiply(x, 0.1),
        lambda xp, x: xp.multiply(x, np.float64(0.1)),
        lambda xp, x: xp.divide(x, INTS[0]),
        lambda xp, x: xp.subtract(1, x),
        lambda xp, x: xp.power(x, 2),
        lambda xp, x: xp.greater_equal(x, 3),
        lambda xp, x: xp.arctan2(x, 2),
        lambda xp, x: xp.square(x),
    ],
)
def test_numpys_spellings_give_numpys_answers(call, x):
    right = call(np, x)
    assert_allclose(call(ga, x), right, rtol=1e-6, strict=True)
    out = np.empty_like(right)
    assert call(WritingTo(out), x) is out
    assert_allclose(out, right, rtol=1e-6)


def test_pytorchs_spellings_give_pytorchs_answers():
    assert_allclose(ga.var(X, 0), X.var(0, ddof=1), strict=True)
    assert ga.div(INTS, 2).dtype == np.float32
    assert len(ga.max(X, 0)) == len(ga.sort(X, 0)) == 2
    assert ga.sum(X, []) == X.sum()
    for truth in (ga.any, ga.all):
        assert_array_equal(truth(X, []), X != 0, strict=True)


def test_axis_for_ops_that_numpy_lacks():
    assert_array_equal(ga.softmax(X, axis=0), ga.softmax(X, 0))
    assert_array_equal(ga.log_softmax(X, axis=0), ga.log_softmax(X, 0))
    assert_array_equal(ga.logsumexp(X, axis=0), ga.logsumexp(X, 0))
    assert_array_equal(ga.cat([X, X], axis=1), ga.cat([X, X], 1))


def test_defaults():
    assert_allclose(ga.leaky_relu(X), np.maximum(X, 0.01 * X), strict=True)
    assert_array_equal(ga.tril(X), np.tril(X), strict=True)
    assert ga.mse_loss(X, X + 2) == ga.mse_loss(X, X + 2, 1) == 4
    assert ga.mse_loss(X, X + 2, "sum") == 24


def test_functions_describe_themselves():
    for name in ga.__all__:
        function = getattr(ga, name)
        assert function.__doc__
        assert pickle.loads(pickle.dumps(function)) is function
        assert inspect.signature(function).parameters
    for function, parameters in [
        (ga.add, "a, b, alpha=None, *"),
        (ga.leaky_relu, "a, negative_slope=0.01, *"),
        (ga.multiply, "x1, x2, /, *"),
    ]:
        shown = str(inspect.signature(function))
        assert shown == f"({parameters}, out=None, stream=None)"


def test_a_function_that_a_class_holds_gets_no_self():
    class Layer:
        activation = ga.relu
        double = ga.fuse(lambda x: 2 * x)

    assert_array_equal(Layer().double(Layer().activation(X)), 2 * np.maximum(X, 0))
    assert Layer().double.explain(X).startswith("map")


@pytest.mark.parametrize(
    "function",
    [
        ga.neg,
        ga.negative,
        ga.softmax,
        ga.layer_norm,
        lambda x: ga.cat([X, x]),
        lambda x: ga.sum(x, axis=0),
        ga.fuse(lambda x: -x),
        ga.fuse(lambda x: x[1:]),
    ],
)
@pytest.mark.parametrize(
    ("dtype", "error", "text"),
    [
        (np.uint16, NotImplementedError, "no dtype uint16. Convert it to int32"),
        (np.complex64, NotImplementedError, "no dtype complex64. Pass the real"),
        (">f4", BufferError, "big-endian float32"),
        (object, (BufferError, NotImplementedError), "object"),
    ],
)
def test_a_dtype_that_is_not_served_is_named(function, dtype, error, text):
    with pytest.raises(error, match=text):
        function(abs(X).astype(dtype))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ga.mutliply, AttributeError, "Did you mean 'multiply'"),
        (lambda: ga.leakyrelu, AttributeError, "Did you mean 'leaky_relu'"),
        (lambda: ga.sum(X, axes=0), TypeError, "Did you mean 'axis'"),
        (lambda: ga.topk(X, 1, axis=0), TypeError, "It has input, k, dim"),
        (lambda: ga.sum(X, axis=0, keepdim=True), TypeError, "cannot take keepdim"),
        (lambda: ga.std(X, ddof=0, correction=1), TypeError, "too many"),
        (lambda: ga.softmax(X, 0, axis=1), TypeError, "either dim or axis"),
        (lambda: ga.mse_loss(X, X, "avg"), ValueError, "'none', 'mean' or 'sum'"),
        (lambda: ga.multiply(2, 3), TypeError, "needs a DLPack array"),
        (lambda: ga.multiply(X, 1j), NotImplementedError, "complex"),
        (lambda: ga.multiply(INTS, 2**40), NotImplementedError, "bounds for int32"),
        (lambda: ga.sum(np.uint8([1]), axis=0), NotImplementedError, "uint64"),
        (lambda: ga.cumulative_sum(X), ValueError, "needs an axis"),
    ],
)
def test_bad_input_names_its_cause(call, error, text):
    with pytest.raises(error, match=text):
        call()
