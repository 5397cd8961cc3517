"""gemops.arrays on NumPy and JAX, where tools/test_python installs no PyTorch."""

import copy
import gc
import pickle
import runpy
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

from gemops import arrays as ga

X = np.array([[1, 5, 3], [8, 0, -2]], np.float32)


@pytest.fixture(params=[np, jnp], ids=["numpy", "jax"])
def xp(request):
    return request.param


def test_ops_return_the_callers_arrays(xp):
    x = xp.asarray(X)
    for ours, right in [
        (ga.add(x, x, alpha=2), X * 3),
        (ga.sub(10, x), 10 - X),
        (ga.div(x, 2, "floor"), X // 2),
        (ga.sum(x, dim=[1], keepdim=True), X.sum(1, keepdims=True)),
        (ga.sum(x, dtype=xp.int32), np.int32(15)),
        (ga.max(x), X.max()),
        (ga.min(x, dim=None), X.min()),
        (ga.mul(ga.arange(0.0, 3.0), x), X * np.float32([0, 1, 2])),
        (ga.max(x, dim=0)[0], X.max(0)),
        (ga.gt(x, 2), X > 2),
        (ga.cat([x, x], np.int64(1)), np.hstack([X, X])),
        (ga.cumsum(x, 1), X.cumsum(1)),
        (ga.topk(x, 2)[0], np.float32([[5, 3], [8, 0]])),
        (ga.embedding(x, xp.asarray([1, 1, 0])), X[[1, 1, 0]]),
        (ga.copy(x, "float16"), X.astype(np.float16)),
        (ga.neg(x[:0]), X[:0]),
    ]:
        assert isinstance(ours, type(x))
        assert_array_equal(np.asarray(ours), right, strict=True)


@pytest.mark.parametrize("wrap", [lambda body: body, ga.fuse], ids=["plain", "fused"])
def test_row_ops(xp, wrap):
    x, weight = xp.asarray(X), xp.asarray(X[0])
    shares = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    centred = (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
    scaled = X / np.sqrt((X * X).mean(1, keepdims=True))
    for body, right in [
        (lambda x, w: ga.softmax(x), shares),
        (lambda x, w: ga.log_softmax(x, 1), np.log(shares)),
        (lambda x, w: ga.layer_norm(x, w, w, 0.0), centred * X[0] + X[0]),
        (lambda x, w: ga.rms_norm(x, w, eps=0.0), scaled * X[0]),
    ]:
        assert_allclose(wrap(body)(x, weight), right, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("wrap", [lambda body: body, ga.fuse], ids=["plain", "fused"])
def test_products(xp, wrap):
    """Small ints, so that no order of summation rounds."""
    weight = np.arange(-6, 6, dtype=np.float32).reshape(4, 3)
    x, w, bias = map(xp.asarray, (X, weight, weight[:, 0].copy()))
    right = X @ weight.T
    for body, arrays, wanted in [
        (lambda x, w, b: ga.linear(ga.neg(x), w, b), (x, w, bias), bias - right),
        (lambda x, w: ga.relu(ga.mm(x, w)), (x, w.T), np.maximum(right, 0)),
        (lambda b, x, w: ga.addmm(b, x, w), (bias, x, w.T), right + bias),
        (lambda w, x: ga.mv(w, x), (w, x[0]), right[0]),
    ]:
        assert_array_equal(wrap(body)(*arrays), wanted, strict=True)


@pytest.mark.parametrize("wrap", [lambda body: body, ga.fuse], ids=["plain", "fused"])
def test_quantized_linear(wrap):
    def body(x, codes, scales):
        return ga.quantized_linear(x, codes, scales, zero_point=8, packing="low_first")

    codes, scales = np.uint8([[0x90, 0xF8], [0x7A, 0x00]]), np.float32([[1, 2], [3, 4]])
    weight = [[-8, 1, 0, 14], [6, -3, -32, -32]]
    assert_array_equal(wrap(body)(np.eye(4, dtype=np.float32), codes, scales).T, weight)


def test_attention_over_a_cache():
    rng = np.random.default_rng(0)
    query, key, value = (rng.random((1, n, 1, 8), np.float32) for n in (2, 1, 1))
    keys, values = rng.random((2, 1, 1, 5, 8), np.float32)
    mask = np.arange(5) <= 3
    result = ga.append_and_attend(
        query, keys, values, key, value, np.array([3]), mask=mask
    )
    assert_array_equal([keys[:, :, 3:4], values[:, :, 3:4]], [key, value])
    shares = np.exp(query @ keys.swapaxes(2, 3) / np.sqrt(8)) * mask
    assert_allclose(result, shares / shares.sum(-1, keepdims=True) @ values, rtol=1e-5)
    assert_array_equal(ga.attention(query, keys, values, mask), result)

    keys.flags.writeable = False
    with pytest.raises(TypeError, match="keys must be a writable"):
        ga.append_and_attend(query, keys, values, key, value, np.array([3]))


def test_a_product_with_many_rows_is_refused():
    square = np.ones((17, 17), np.float32)
    with pytest.raises(NotImplementedError, match="17 rows"):
        ga.linear(square, square)


def test_jax_bfloat16():
    result = ga.mul(jnp.asarray(X, jnp.bfloat16), 0.5)
    assert result.dtype == jnp.bfloat16
    assert_array_equal(result.astype(jnp.float32), X / 2)


def test_any_layout_is_used_where_it_is():
    memory = np.arange(24.0).reshape(4, 6)
    view = memory[::-2, 1::2].T
    right = memory.copy()
    right[::-2, 1::2] *= 3
    assert ga.mul(view, 3, out=view) is view
    assert_array_equal(memory, right)
    assert_array_equal(ga.sum(np.broadcast_to(X, (5, 2, 3)), 0), 5 * X)

    large = np.ones((1000, 2000))[:, ::2]
    tracemalloc.start()
    assert ga.sum(large) == 1e6
    assert tracemalloc.get_traced_memory()[1] < 100_000
    tracemalloc.stop()


def test_another_library_gets_a_dlpack_object():
    class Foreign:
        def __dlpack__(self, **options):
            return X.__dlpack__(**options)

    assert_array_equal(np.from_dlpack(ga.neg(Foreign())), -X)
    assert_array_equal(np.from_dlpack(ga.arange(0, 3)), [0, 1, 2])
    assert_array_equal(np.from_dlpack(ga.arange(3)), [0, 1, 2])


def test_fused_function_has_the_bits_of_its_ops(xp):
    @ga.fuse
    def swiglu(both, scale):
        """Gates one half with the other."""
        gate, up = both.chunk(2, -1)
        gated = ga.silu(gate) * up * scale
        return gated.astype(np.float16), 1 - ga.sum(ga.where(gate > 0, 1.0, 0.0), -1)

    both = xp.asarray(np.random.default_rng(0).normal(size=(7, 66)), xp.float32)
    gate, up = both[:, :33], both[:, 33:]
    gated, counts = swiglu(both, scale=0.3)
    assert isinstance(gated, type(both))
    right = ga.copy(ga.mul(ga.mul(ga.silu(gate), up), 0.3), "float16")
    assert_array_equal(gated, right, strict=True)
    assert_array_equal(counts, 1 - (gate > 0).sum(-1))
    assert swiglu.__doc__.startswith("Gates")


def test_fused_functions_nest_and_write_in_place():
    square = ga.fuse(lambda x: x * x)
    x = X.copy()
    ga.fuse(lambda x: ga.cat([square(x) + 1], 0))(x, out=x)
    assert_array_equal(x, X * X + 1)


@pytest.mark.parametrize("op", [ga.softmax, ga.log_softmax, ga.layer_norm, ga.rms_norm])
def test_row_ops_write_in_place(op):
    x = X.copy()
    assert op(x, out=x) is x
    assert_array_equal(x, op(X))


@pytest.mark.parametrize("number", [np.float16(2.5), np.int32(3), np.True_])
def test_numpys_scalars_are_numbers(number):
    right = X * number.item()
    assert_array_equal(ga.mul(X, number), right, strict=True)
    assert_array_equal(ga.fuse(lambda x: x * number)(X), right, strict=True)


def test_ops_with_an_underscore_write_to_their_first_argument():
    x = X.copy()
    assert ga.fill_(x[0], 7).base is x
    ga.copy_(x[1], X[0])
    ga.zero_(x[:, 2])
    assert_array_equal(x, [[7, 7, 0], [1, 5, 0]])


def test_a_subclass_that_changes_no_value_is_an_array(tmp_path):
    mapped = np.memmap(tmp_path / "x", np.float32, "w+", shape=X.shape)
    ga.neg(X, out=mapped)
    assert_array_equal(ga.neg(mapped), X, strict=True)


def test_a_library_is_asked_not_to_copy_an_output():
    class Copying:
        def __dlpack__(self, *, max_version=None, copy=None):
            if copy is False:
                raise BufferError("it can only export a copy")
            return X.copy().__dlpack__(max_version=max_version)

    assert_array_equal(ga.add(X, Copying()), 2 * X)
    with pytest.raises(BufferError, match="only export a copy"):
        ga.neg(X, out=Copying())


def test_jax_gets_no_narrowed_value():
    large = jnp.full(4, 2**30, jnp.int32)
    for total in (ga.sum, ga.fuse(lambda x: ga.sum(x)), lambda x: ga.cumsum(x, 0)):
        with pytest.raises(OverflowError, match="jax_enable_x64"):
            total(large)
    with pytest.raises(NotImplementedError, match="jax_enable_x64"):
        ga.add(jnp.zeros(2), np.full(2, 1e300))
    assert ga.sum(-large[:2]) == -(2**31)
    assert ga.argmax(jnp.asarray(X)).dtype == jnp.int32
    with jax.enable_x64(True):
        assert int(ga.sum(large)) == 2**32


class WithUnit(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


MASKED = np.ma.masked_less(X, 2)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: ga.sum(MASKED), "mask"),
        (lambda: ga.cat([X, MASKED]), "mask"),
        (lambda: ga.neg(X, out=MASKED.copy()), "mask"),
        (lambda: ga.add(X, X, alpha=np.ma.masked), "mask"),
        (lambda: ga.fuse(lambda x, a: x * -a)(MASKED, 2), "mask"),
        (lambda: ga.mul(X, X.view(np.matrix)), "own arithmetic"),
        (lambda: ga.neg(X.view(WithUnit)), "own arithmetic"),
        (lambda: ga.add(X[0, :1], np.timedelta64(1, "ns")), "unit"),
        (lambda: ga.sum(np.datetime64("2020")), "unit"),
        (lambda: ga.add(X, b"123"), "DLPack array"),
    ],
)
def test_what_would_be_misread_is_refused(call, text):
    with pytest.raises(TypeError, match=text):
        call()


@pytest.mark.parametrize("norm", [ga.layer_norm, ga.rms_norm])
@pytest.mark.parametrize(
    "out", [np.zeros((2, 3), np.int32), np.zeros((2, 3), bool), np.zeros((4, 2, 3))]
)
def test_a_norm_refuses_an_output_of_another_kind_or_size(norm, out):
    with pytest.raises(ValueError, match="out"):
        norm(X, out=out)
    assert not out.any()


def test_functions_behave_as_pythons_do():
    class Model:
        def __init__(self):
            self.scale = np.float32(2)
            self.step = ga.fuse(lambda x: x * self.scale)

    model = Model()
    assert_array_equal(copy.deepcopy(model).step(X), X * 2)
    assert pickle.loads(pickle.dumps(ga.exp)) is ga.exp
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_threads_call_at_once():
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: ga.sum(np.full(100_000, n)), range(200))
    assert list(sums) == [100_000 * n for n in range(200)]


def test_numpys_spellings_return_the_callers_arrays(xp):
    def body(x):
        y = x.copy()
        y[:, 1:] += np.sqrt(abs(x.T[:-1].T)) * X[0, 1:]
        return y.cumsum(axis=1) - x.max(axis=0)

    x = xp.asarray(X)
    for ours, right in [(ga.fuse(body)(x), body(X)), (ga.var(x, axis=0), X.var(0))]:
        assert isinstance(ours, type(x))
        assert_allclose(np.asarray(ours), right, rtol=1e-6, strict=True)


def clear(x):
    x[0] = 0


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ga.add(X, X.T), ValueError, "do not broadcast"),
        (lambda: ga.add(X), ValueError, "add: b: it is missing"),
        (lambda: ga.add(X, X, 1, 1), TypeError, "takes 3 arguments"),
        (lambda: ga.add(X, X, b=X), TypeError, "repeated argument, b"),
        (lambda: ga.add(X, [1, 2]), TypeError, "b must be a DLPack array"),
        (lambda: ga.add(X, 2**70), OverflowError, "too"),
        (lambda: ga.add(X, X, np.longdouble(2)), TypeError, "alpha must be"),
        (lambda: ga.add(X, X, stream=5), ValueError, "no array is on a GPU"),
        (lambda: ga.sum(X, dtype="bfloat16"), NotImplementedError, "NumPy has no"),
        (lambda: ga.cat(X), TypeError, "a list of arrays"),
        (lambda: ga.sum(X, 2), IndexError, "dim"),
        (lambda: ga.sum(X, "0"), TypeError, "dim must be a number"),
        (lambda: ga.sum(X, dtype=complex), ValueError, "no dtype complex"),
        (lambda: ga.neg(X.astype(np.uint32)), NotImplementedError, "no dtype uint32"),
        (lambda: ga.neg(jnp.ones(2, "uint16")), NotImplementedError, "dtype uint16"),
        (lambda: jax.jit(ga.neg)(X), TypeError, "under jax.jit"),
        (lambda: jax.jit(ga.fuse(lambda x: -x))(X), TypeError, "under jax.jit"),
        (lambda: jax.jit(ga.fuse(lambda x: x.T))(X), TypeError, "under jax.jit"),
        (lambda: jax.grad(lambda x: ga.sum(x, axis=0))(X[0]), TypeError, "jax.grad"),
        (
            lambda: ga.fuse(lambda x: x @ x.T)(jnp.ones(2)),
            NotImplementedError,
            "matmul",
        ),
        (
            lambda: ga.fuse(clear)(jnp.ones(2)),
            TypeError,
            "only if its arrays are NumPy",
        ),
        (lambda: ga.embedding(X, np.array([2])), IndexError, "2"),
        (lambda: ga.neg(X, out=np.broadcast_to(X, X.shape)), TypeError, "writable"),
        (lambda: ga.neg(X, out=jnp.zeros((2, 3))), TypeError, "writable"),
        (lambda: ga.neg(X, out=as_strided(X.copy(), None, (0, 4))), ValueError, "over"),
        (lambda: ga.neg(X.astype(X.dtype.newbyteorder())), BufferError, "byte order"),
        (lambda: ga.neg(np.zeros(2, "f4,i1")["f0"]), BufferError, "strides"),
        (lambda: ga.sort(X, out=X.copy()), ValueError, "2 output"),
        (lambda: ga.fuse(lambda x: ga.max(x, 0)), TypeError, "use amax"),
        (lambda: ga.fuse(lambda x: 1), TypeError, "must return"),
        (lambda: ga.fuse(lambda x, y: -x + y)(X, X.T), ValueError, "step 2: add"),
    ],
)
def test_bad_input_names_its_cause(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_nothing_imports_pytorch():
    assert jax.devices()
    assert "torch" not in sys.modules
    described = subprocess.check_output([sys.executable, "-m", "gemops"], text=True)
    assert "SIMD target" in described


def test_stubs_are_those_of_the_table():
    writer = runpy.run_path(Path(__file__).parent.parent / "write_stubs.py")
    stubs = Path(ga.__file__).with_name("_ops.pyi").read_text()
    assert stubs == writer["stubs"]() + "\n", "run python/write_stubs.py"


def test_wheel_has_the_licences_of_what_it_carries():
    notices = {
        file.parent.name: file.read_text()
        for file in metadata.files("gemops")
        if "notices" in file.parts
    }
    assert {"libhwy", "libstdc++", "nanobind", "dlpack"} <= set(notices)
    assert "Apache License" in notices["libabseil"]
