"""A function that is written for NumPy gives NumPy's results under fuse."""

import copy
import itertools
import math
import runpy
import types
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gemops import arrays as ga
from gemops.arrays import _ufuncs

PROGRAMS = runpy.run_path(Path(__file__).parents[2] / "benchmarks/plain_numpy.py")
DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
]
X = np.random.default_rng(0).normal(size=(4, 5, 6))
M = X[0]


def assert_same(ours, right):
    """Floats may differ by the few ULP of a transcendental function or a sum."""
    assert type(ours) is type(right)
    if isinstance(right, tuple):
        for pair in zip(ours, right, strict=True):
            assert_same(*pair)
    elif np.asarray(right).dtype.kind == "f":
        bound = 8 * np.finfo(np.asarray(right).dtype).eps
        assert_allclose(ours, right, bound, bound, strict=True)
    else:
        assert_array_equal(ours, right, strict=True)


def check(body, *arguments, is_fused=True):
    """Compares the results, and what is written to the arguments."""

    def copies():
        return [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]

    theirs, fused = copies(), ga.fuse(body, like_numpy=True)
    right = body(*theirs)
    for _ in range(2):  # The second call may reuse the first's recording.
        ours = copies()
        assert_same(fused(*ours), right)
        assert_same(tuple(ours), tuple(theirs))
    if is_fused is not None:
        assert ("unfused:" not in fused.explain(*arguments)) == is_fused


@pytest.mark.parametrize("side", [24, 1030])
def test_programs_fuse_as_they_are(side):
    for program, arguments in PROGRAMS["inputs"](side).items():
        fused, right = ga.fuse(program), program(*arguments)
        ours = fused(*arguments)
        assert type(ours) is type(right)
        # NumPy adds a column's terms one by one, so its own error grows with them.
        assert_allclose(ours, right, rtol=1e-12, atol=1e-12, strict=True)
        assert "unfused:" not in fused.explain(*arguments)


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_programs_give_numpys_dtypes(dtype):
    for program, arguments in PROGRAMS["inputs"](24).items():
        if (program.__name__, dtype) != ("heat_step", "int32"):
            check(program, *((each * 3).astype(dtype) for each in arguments))


@pytest.mark.parametrize("name", _ufuncs.OPS)
def test_ufuncs(name):
    ufunc = getattr(np, name)
    values = np.array([-7.5, -2, -0.0, 0.3, 1, 3, 100, np.inf, np.nan])
    ints = np.array([-7, -2, 5, 2, 1, 3, 100, 127, 64])
    arrays = [(values if "float" in x else ints).astype(x) for x in DTYPES]
    calls = [(each,) for each in arrays]
    if ufunc.nin == 2:
        numbers = [True, 2, 300, 0.1, np.float32(2.5), np.int64(3)]
        calls = [(a, b[:, None]) for a, b in itertools.product(arrays, arrays)]
        calls += itertools.product(arrays, numbers)
        calls += itertools.product(numbers, arrays)
    fused = ga.fuse(lambda *operands: ufunc(*operands))
    with np.errstate(all="ignore"):
        for operands in calls:
            try:
                right = ufunc(*operands)
            except (TypeError, ValueError, OverflowError):
                with pytest.raises((TypeError, ValueError, OverflowError)):
                    fused(*operands)
            else:
                assert_same(fused(*operands), right)


@pytest.mark.parametrize(
    "name",
    [
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "max",
        "min",
        "any",
        "all",
        "count_nonzero",
        "argmax",
        "argmin",
    ],
)
def test_reductions(name):
    axes = [None, 0, -1] + [(0, 2), ()] * (not name.startswith("arg"))
    for dtype, axis, keepdims in itertools.product(DTYPES, axes, (False, True)):
        x = (abs(X[:2, :2, :3]) * 2).astype(dtype)
        options = {"axis": axis, "keepdims": keepdims}
        is_fused = not (dtype == "uint8" and name in ("sum", "prod"))
        function = getattr(np, name)
        check(lambda x, f=function, o=options: f(x, **o), x, is_fused=is_fused)


def test_indexing():
    items = [0, -1, None, ..., slice(None), slice(1, -1), slice(3, 1), slice(-9, 9)]
    items += [slice(None, None, -1), slice(1, None, 2), slice(-2, 0, -2)]

    def write(x, index):
        y = x * 1
        y[index] = x[index] * 2
        y[index] += 1
        return y

    for index in [*items, *itertools.product(items, items), (1, 2, 3)]:
        if index != (..., ...):
            check(lambda x, index: x[index], X, index)
            check(write, X, index, is_fused=None)


@pytest.mark.parametrize(
    "body",
    [
        lambda x: x.T + x.shape[0] * x.size - len(x) / x.ndim,
        lambda x: (x.transpose(1, 0, 2), x.transpose(), x.swapaxes(0, 1)),
        lambda x: (x.reshape(-1, 2), x.T.reshape((3, -1)), x.ravel(), x.T.flatten()),
        lambda x: (x.reshape(np.array([-1, 2])), np.transpose(x, np.array([1, 0, 2]))),
        lambda x: (x.sum(), x.mean(1), x.std(0, ddof=1), x.max(axis=(0, 1))),
        lambda x: (x.astype(float), x.astype(int), x.astype("f4"), x.astype(x.dtype)),
        lambda x: (np.where(x > 0, x, 0), np.where(x, 1, 0.5), np.where(x > 0, 1, 0)),
        lambda x: (x.clip(0), np.clip(x, -1, x[0]), np.clip(x, None, 0.5), x.round()),
        lambda x: np.clip(copy.deepcopy(x), a_min=0, a_max=1),
        lambda x: np.concatenate([x, x[:1] > 0]),
        lambda x: (np.concatenate((x, x), axis=None), np.stack([x, -x], -1)),
        lambda x: (np.roll(x, 1), np.roll(x, -2, 1), np.roll(x, 1, (0, 2))),
        lambda x: (np.flip(x), np.flip(x, 1), np.diff(x), np.diff(x, 2, 0)),
        lambda x: (np.expand_dims(x, (0, -1)), x[:1, :, :1].squeeze()),
        lambda x: (np.zeros_like(x), np.ones_like(x, bool), np.full_like(x, 2.5)),
        lambda x: (np.linalg.norm(x), np.linalg.norm(x, axis=1), np.nansum(x, 0)),
        lambda x: (np.pad(x, 1), np.pad(x[0], ((1, 0), (2, 3)), constant_values=2)),
        lambda x: tuple(np.pad(x[0], (2, 1), m) for m in ("edge", "wrap")),
        lambda x: tuple(np.pad(x[0], (0, 3), m) for m in ("reflect", "symmetric")),
        lambda x: (x[(x > 0).astype(int) - 1], np.take(x, [2, -1], axis=1)),
        lambda x: x * np.arange(6) + [1, 2, 3, 4, 5, 6],
        lambda x: (np.float64(2) * x, np.float32(0) < x, 2 - x, +x, x * math.sqrt(2)),
        lambda x: sum(row for row in x) if x.ndim == 3 else None,
        lambda x: (*divmod(x, 2), np.roll(x, 1, ()), np.roll(x, np.arange(2), (0, 1))),
    ],
)
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_functions_and_methods(body, dtype):
    check(body, (X * 3).astype(dtype), is_fused=dtype == "float32" or None)


@pytest.mark.parametrize(
    "body",
    [
        lambda x: np.sqrt(x @ x.T + 100) * 2,
        lambda x: np.exp(np.cumsum(x / 9, axis=1)).mean(axis=0),
        lambda x: x - np.median(x * 2, axis=0),
        lambda x: x[x > 0].sum() + x[[0, 1], [2, 3]],
        lambda x: np.asarray(x + 1) * x,
        lambda x: np.fft.ifft(np.fft.fft(x) * 1j).imag + x,
        lambda x: x.sum(axis=0, where=x > 0) + np.add.reduce(x),
        lambda x: ((x > 0) ** 2, np.power(x > 0, 2)),
        lambda x: np.linalg.qr(x).R * x[0],
    ],
)
def test_what_is_no_step_runs_between_passes(body):
    check(body, M, is_fused=False)


def jacobi(u, steps=3):
    for _ in range(steps):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4


def through_views(x):
    row, before, element = x.T[1], x.copy(), x[1, 1]
    row[1:] *= 2
    x += 1
    total = same = x.sum()
    total += x
    return row, before, element, same, total


def by_masks(x):
    y = x.astype(np.float32)
    y[y < 0] = 0
    np.multiply(y, x, out=y)
    y[0] = [1, 2, 3, 4, 5, 6]
    flat = y.reshape(-1)
    flat /= 2
    return flat


def by_numpy(x):
    y, total = x * 2, np.zeros(x.shape)
    y[y < 0] *= 3
    y[[0, 2]] = 5
    np.divide(y, x, out=y, where=x > 0)
    total += y
    total[0] = x[1]
    scaled = x * total
    total[:] = 0
    return scaled, y


def by_computed_ints(x):
    largest = x[:, 0].argmax()
    row, before = x[largest], x[largest].copy()
    row *= 2
    x[largest, 1:] += 1
    top = x.max()
    top[None][0] = 0
    return row, before, top, np.roll(x, largest), x.reshape(largest * 0 + 2, -1).copy()


@pytest.mark.parametrize(
    "body", [jacobi, through_views, by_masks, by_computed_ints, by_numpy]
)
def test_writes(body):
    check(body, M, is_fused=body is not by_numpy)


def test_results_are_the_argument_only_where_the_function_returns_it():
    def body(x):
        y = x.cumsum(0)
        return x, x.copy(), y, y.copy()

    same, *others = ga.fuse(body)(M)
    assert same is M
    for a, b in itertools.combinations([M, *others], 2):
        assert not np.shares_memory(a, b)


@pytest.mark.parametrize(
    "view_of",
    [np.asarray, np.atleast_2d, lambda x: x.real, lambda x: np.split(x, 2, 1)[0]],
)
def test_numpys_views_of_a_copy_outlast_writes_to_the_argument(view_of):
    history = []

    def body(x):
        history.append(view_of(x.copy()))
        x += 1
        return view_of(x * 2)

    result = ga.fuse(body)(M.copy())
    assert_same(history[0], view_of(M))
    result += 1
    assert_same(result, view_of((M + 1) * 2 + 1))


def test_copy_is_in_c_order():
    def body(x):
        return x.T.copy(), x.T.copy().ravel("K"), x.T.cumsum(0).T.copy()

    check(body, M, is_fused=False)
    assert all(each.flags.c_contiguous for each in ga.fuse(body)(M))
    assert ga.fuse(lambda x: x.copy())(M.T).flags.c_contiguous


@pytest.mark.parametrize("side", [8, 600])
@pytest.mark.parametrize("index", [np.s_[:2], np.s_[::-2], np.s_[1:, None, 3], (1, 2)])
def test_only_what_was_written_is_stored(side, index):
    """Another thread may be writing to the rest, as `meanwhile` does."""

    def body(x, meanwhile):
        x.T[...][index] += 1
        np.asarray(x.copy())  # From here on, the new elements are in memory.
        meanwhile()

    ours, right = np.zeros((side, side)), np.full((side, side), 7.0)
    right.T[index] = 1
    ga.fuse(body)(ours, lambda: ours.fill(7))
    assert_same(ours, right)


def test_a_write_to_an_argument_under_another_name_is_refused():
    state = types.SimpleNamespace(u=M.copy())

    def writes_the_other(u):
        doubled = u.T * 2
        state.u[0] = 0
        return doubled

    def reads_the_other(u):
        u[0] = 1
        return u + state.u

    for body in (writes_the_other, reads_the_other):
        with pytest.raises(ValueError, match="both as an argument and"):
            ga.fuse(body)(state.u)
    with pytest.raises(ValueError, match="both as an argument and"):
        ga.fuse(lambda u, rows: copy_row(u, rows))(state.u, list(state.u))
    assert_same(ga.fuse(lambda u: u.T + state.u.T)(state.u), state.u.T * 2)
    ga.fuse(lambda u: jacobi(u, state.u.ndim))(state.u)


def test_power_of_minus_a_half():
    with np.errstate(all="ignore"):
        check(lambda x: x**-0.5, np.array([-np.inf, -1, -0.0, 0, 4, np.inf, np.nan]))


def test_parameters_are_pythons():
    @ga.fuse
    def total(x, weights=None, *, axis=0, out=1):
        return (x if weights is None else x * weights).sum(axis) * out

    for _ in range(2):
        assert_same(total(M), M.sum(0))
        assert_same(total(M, axis=1, out=2), M.sum(1) * 2)
        assert_same(total(weights=M, x=M[0]), (M * M[0]).sum(0))
        assert_same(total(M.astype(int), 1), M.astype(int).sum(0))
        assert_same(total(M.astype(int), 1.0), M.astype(int).sum(0) * 1.0)


SCALE = 1


def test_nothing_that_may_change_is_remembered(monkeypatch):
    kernel, rng, shift = np.ones(2), np.random.default_rng(0), 0
    bodies = [
        lambda x: x.T * SCALE,
        lambda x: x.T + shift,
        lambda x: x.T * kernel[0],
        lambda x: x.T * kernel[:1],
        lambda x: x.T if x[0, 0] > 0 else -x.T,
        lambda x: x.T * float(x.sum()),
    ]
    fused, x = list(map(ga.fuse, bodies)), M.copy()
    for _ in range(2):
        for ours, right in zip(fused, bodies, strict=True):
            assert_same(ours(x), right(x))
        monkeypatch.setitem(globals(), "SCALE", 2)
        kernel[0], shift, x = 3, 1, -x
    for body in (lambda x: x.T + rng.normal(), lambda x: x.T + np.random.normal()):
        noisy = ga.fuse(body)
        assert (noisy(M) != noisy(M)).all()


def scaled(x):
    return x * SCALE


@pytest.mark.parametrize("like_numpy", [False, True])
def test_either_kind_of_function_sees_what_has_changed(monkeypatch, like_numpy):
    class Settings:
        rate = 1

        def step(self, x):
            return x * self.rate

    settings, table, shift, op = Settings(), {"rate": 1}, 0, ga.neg
    holder, inner = types.SimpleNamespace(grid=Settings), ga.fuse(scaled)
    bodies = [
        lambda x: x * SCALE,
        lambda x: x + shift,
        lambda x: op(x),
        lambda x: x * settings.rate,
        lambda x: x * holder.grid.rate,
        lambda x: x * table["rate"],
        lambda x: scaled(x) + 1,
        lambda x: inner(x) + 1,
        lambda x: x[::-1] if shift else -x,
        settings.step,
    ]
    fused = [ga.fuse(each, like_numpy=like_numpy) for each in bodies]
    for value in (2, 3, 0, 0):
        for ours, right in zip(fused, bodies, strict=True):
            assert_same(ours(M), right(M))
        monkeypatch.setitem(globals(), "SCALE", value)
        Settings.rate = table["rate"] = shift = value
        op = ga.abs if value else ga.neg


def test_each_call_draws_once():
    def results(wrap):
        rng, counter = np.random.default_rng(0), itertools.count()
        noisy = wrap(lambda x: x + rng.normal())
        counted = wrap(lambda x: x + next(counter))
        twice = wrap(lambda x: counted(x) - counted(x))
        return noisy(M), noisy(M), counted(M) - counted(M), twice(M)

    assert_same(results(ga.fuse), results(lambda body: body))


@pytest.mark.parametrize("like_numpy", [False, True])
def test_what_stays_the_same_costs_no_recording(monkeypatch, like_numpy):
    grid, exp = types.SimpleNamespace(dx=0.5), ga.exp

    def body(x):
        return exp(scaled(x)) * math.sqrt(grid.dx)

    fused, right = ga.fuse(body, like_numpy=like_numpy), body(M)
    fused(M)
    monkeypatch.delattr(ga.Symbol, "__mul__")
    assert_same(fused(M), right)


def test_a_recording_is_reused(monkeypatch):
    fused = ga.fuse(PROGRAMS["heat_step"])
    fused(M)
    monkeypatch.delattr(ga.Symbol, "__getitem__")
    assert_same(fused(M * 2), PROGRAMS["heat_step"](M * 2))


def test_operators_alone_keep_pytorchs_rules():
    def halve(x):
        x += 1
        return np.float64(1) * x / 2

    x, alone = np.arange(3), ga.fuse(halve)
    assert_same(alone(x), np.float32([0.5, 1, 1.5]))
    assert_same(ga.fuse(lambda x: alone(x)[1:] * (x[1:] > 0))(x), np.float32([1, 1.5]))
    assert x.tolist() == [0, 1, 2]
    assert_same(ga.fuse(like_numpy=True)(halve)(x), np.float64([0.5, 1, 1.5]))
    assert x.tolist() == [1, 2, 3]


def test_ops_and_fused_functions_mix_with_numpy():
    centre = ga.fuse(lambda x: x - x.mean(axis=0))

    @ga.fuse
    def body(x):
        gate, up = ga.layer_norm(centre(x)).chunk(2, -1)
        return (ga.leaky_relu(gate) * up)[:, ::-1]

    normed = ga.layer_norm(M - M.mean(0))
    assert_same(body(M), (ga.leaky_relu(normed[:, :3]) * normed[:, 3:])[:, ::-1])
    out = np.empty((5, 3))
    assert body(M, out=out) is out
    assert_same(out, body(M))


def test_explain():
    swiglu = ga.fuse(lambda gate, up, a: ga.silu(gate) * up * (1 - a))
    assert swiglu.explain(M, M, a=0.5) == "map [30]: silu mul mul; reads 2, writes 1"
    lines = ga.fuse(lambda x: np.median(x * 2, axis=0) + 1).explain(M).splitlines()
    assert lines == [
        "map [30]: mul; reads 1, writes 1",
        "stores that result, since median is no step",
        "unfused: median, which NumPy runs",
        "map [6]: add; reads 1, writes 1",
    ]
    x = M.copy()
    assert "into array argument 0" in ga.fuse(jacobi).explain(x)
    assert_array_equal(x, M)


def write_to_a_reshape(x):
    x.reshape(-1)[0] = 1


def write_under_numpy(x):
    seen = np.asarray(x)
    x[0] = 1
    return seen


def copy_row(x, y):
    x[0] = y[1]


def leak():
    kept = []
    ga.fuse(lambda x: kept.append(x.T))(M)
    return kept[0] + 1


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ga.fuse(lambda x: x + x.T)(M), ValueError, "do not broadcast"),
        (lambda: ga.fuse(lambda x: x[5])(M), IndexError, "5 is out of bounds"),
        (lambda: ga.fuse(lambda x: x[0, 0, 0])(M), IndexError, "too many"),
        (lambda: ga.fuse(lambda x: x.sum(2))(M), IndexError, "axis 2"),
        (lambda: ga.fuse(lambda x: x.maen())(M), AttributeError, "mean 'mean'"),
        (lambda: ga.fuse(lambda x: x.T.transpose(0, 1))(M), ValueError, r"Use \.T"),
        (lambda: ga.fuse(lambda x: x.T or x)(M), ValueError, "ambiguous"),
        (lambda: ga.fuse(lambda x: x.sort())(M), ValueError, "read-only"),
        (lambda: ga.fuse(lambda x: x.T)(np.ma.array(M)), TypeError, "mask"),
        (lambda: ga.fuse(lambda x: x.T * np.ma.array(M.T))(M), TypeError, "mask"),
        (lambda: ga.fuse(write_to_a_reshape)(M), ValueError, "reshape"),
        (lambda: ga.fuse(write_under_numpy)(M), ValueError, "has taken a view"),
        (lambda: ga.fuse(copy_row)(M, M), ValueError, "overlaps another"),
        (lambda: ga.fuse(copy_row)(M.copy(), M.T), ValueError, "sizes"),
        (lambda: ga.fuse(jacobi)(np.broadcast_to(M, M.shape)), ValueError, "read-only"),
        (lambda: ga.fuse(jacobi)(M, out=M), TypeError, "out"),
        (lambda: ga.fuse(PROGRAMS["heat_step"])(M.astype(int)), TypeError, "cast"),
        (leak, ValueError, "after its call"),
    ],
)
def test_bad_input_names_its_cause(call, error, text):
    with pytest.raises(error, match=text):
        call()
