"""The back end rewrites a graph only where eager's results and errors stay."""

import pytest
import torch
from torch.nn import functional

from compiling import assert_same, check_bits, compiled, explained
from gemops import arrays
from gemops._torch.backend import losses

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


@torch.library.custom_op("gemops_test::clear_", mutates_args={"x"})
def clear_(x: torch.Tensor) -> None:
    x.zero_()


_library = torch.library.Library("gemops_test", "FRAGMENT")
_library.define("declared_clear_(Tensor(a!) x) -> ()")
_library.impl(
    "declared_clear_", lambda x: (x.zero_(), None)[1], "CompositeExplicitAutograd"
)


def attend_after(write, q):
    mask = torch.ones(4, 4, dtype=torch.bool, device=q.device)
    write(mask)
    return functional.scaled_dot_product_attention(q, q, q, attn_mask=mask)


@pytest.mark.parametrize(
    "write",
    [
        lambda m: torch._foreach_zero_([m[:, 1:]]),
        lambda m: torch._foreach_zero_(m.t().split([1, 3])[1:]),
        lambda m: clear_(m[:, 1:]),
        lambda m: torch.ops.gemops_test.declared_clear_(m.view(4, 4)[:, 1:]),
        lambda m: m.detach().T.data[1:].zero_(),
        lambda m: torch.lt(torch.arange(4, device=m.device).expand(4, 4), 1, out=m),
    ],
)
def test_a_mask_that_is_written_is_kept(write, device):
    q = torch.arange(4.0, device=device).view(1, 1, 4, 1)
    assert compiled(attend_after)(write, q).flatten().tolist() == [0] * 4


@pytest.mark.cuda
def test_a_mask_that_a_triton_kernel_writes_is_kept():
    from triton_kernels import clear_later_columns

    def write(mask):
        clear_later_columns[(4,)](mask, 4)

    q = torch.arange(4.0, device="cuda").view(1, 1, 4, 1)
    assert compiled(attend_after)(write, q).flatten().tolist() == [0] * 4


@pytest.mark.parametrize("is_cast_inside", [False, True])
def test_a_mask_is_made_under_the_graphs_own_autocast(is_cast_inside, device):
    def attend(q):
        with torch.autocast(device, torch.bfloat16, enabled=is_cast_inside):
            ones = torch.ones(4, 1, device=device)
            later = torch.arange(4, device=device)[None] > 0
            # bfloat16 rounds 257 to 256.
            products = ones @ (256.0 + later)
        is_exact = products.float() > 256.5
        mask = ~later | (is_exact if is_cast_inside else ~is_exact)
        return functional.scaled_dot_product_attention(q, q, q, attn_mask=mask)

    q = torch.arange(4.0, device=device).view(1, 1, 4, 1)
    with torch.autocast(device, torch.bfloat16, enabled=not is_cast_inside):
        assert attend(q).flatten().tolist() == [0] * 4
        assert compiled(attend)(q).flatten().tolist() == [0] * 4


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("width", [4, 64])
def test_attention_keeps_its_strides_when_its_mask_goes(width, dynamic, device):
    def attend(q):
        return attend_after(lambda mask: None, q)

    q = torch.randn(2, 3, 4, width, device=device).half()
    ours, right = compiled(attend, dynamic=dynamic)(q), attend(q)
    assert ours.stride() == right.stride()
    torch.testing.assert_close(ours, right, rtol=0, atol=1e-2)


def test_attention_with_a_mask_may_be_mapped():
    function = torch.vmap(lambda q: attend_after(lambda mask: None, q))
    q = torch.rand(2, 1, 1, 4, 8)
    torch.testing.assert_close(compiled(function)(q), function(q))


@pytest.mark.cuda
def test_attention_with_a_mask_draws_eagers_dropout():
    def attend(q):
        mask = torch.ones(64, 64, dtype=torch.bool, device="cuda")
        return functional.scaled_dot_product_attention(q, q, q, mask, dropout_p=0.5)

    q = torch.randn(2, 2, 64, 64, device="cuda").half()
    results = []
    for each in (compiled(attend), attend):
        torch.manual_seed(3)
        results.append(each(q))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[0].log_softmax(0).gather(0, x.new_full((), 2).long()),
        lambda x: x[0].log_softmax(0).gather(0, x.new_full((1,), 2).long()),
        lambda x: functional.cross_entropy(x[0], x.new_full((), 2).long()),
    ],
)
def test_a_picked_log_probability_keeps_its_shape(function, device):
    x = torch.rand(2, 5, device=device)
    torch.testing.assert_close(compiled(function)(x), function(x))


class StepWriter:
    """Stands in for the writer of FX nodes, and records steps of gemops.arrays."""

    def __call__(self, target, a, *others):
        return a.apply(target.overloadpacket.__name__, *others)

    def cast(self, a, dtype):
        return a.astype(dtype)


@pytest.mark.parametrize("length", [2, 37, 1000])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_both_decompositions_of_log_softmax_give_the_same_bits(dtype, length, device):
    in_cpp = arrays.fuse(lambda a: a.apply("log_softmax", -1))
    in_python = arrays.fuse(lambda a: losses._log_softmax(StepWriter(), a, dtype))
    x = (4 * torch.randn(200, length, device=device)).to(dtype)
    x[0, 0], x[1, 0], x[2, 0] = -torch.inf, torch.inf, torch.nan
    torch.testing.assert_close(in_python(x), in_cpp(x), rtol=0, atol=0, equal_nan=True)


def assign(y, x):
    y[:] = x + x


@pytest.mark.parametrize(
    "write", [assign, lambda y, x: y.fill_(1).add_(x), lambda y, x: y.copy_(x)]
)
def test_a_result_with_gaps_keeps_its_strides(write, device):
    def function(x):
        y = torch.empty_strided((4, 2), (4, 1), device=device)
        write(y, x)
        return y

    x = torch.rand(4, 2, device=device)
    assert compiled(function)(x).stride() == (4, 1)
    assert_same(compiled(function)(x), function(x))


def test_an_input_with_gaps_gets_its_gradient_through_a_slice(device):
    def function(x):
        x[:, :1] *= 3
        return x.sum()

    def gradient(each):
        leaf = torch.ones(4, 4, device=device, requires_grad=True)
        each((leaf * 1)[:, :2]).backward()
        return leaf.grad

    assert_same(gradient(compiled(function)), gradient(function))


def test_a_batch_norm_of_columns_has_eagers_strides(device):
    def function(x):
        return functional.batch_norm(x, None, None, training=True) - x

    x = torch.rand(2, 3, device=device, requires_grad=True).t()
    assert compiled(function)(x).stride() == function(x).stride()


def attend_with_batch(x, batch):
    q, mask = x.view(1, 1, 2, 3), torch.ones(batch, 1, 2, 2, dtype=torch.bool)
    return functional.scaled_dot_product_attention(q, q, q, attn_mask=mask)


def shift(x):
    x[0, 1:] += x[0, :-1]
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: (i // (i - 5))[1:] + 1,
        lambda x, i: ((i % (i - 5)) * 2)[1] + 1,
        lambda x, i: torch.zeros_like(i // (i - 5)) + 1,
        lambda x, i: (i // (i - 5), x + 1)[1],
        lambda x, i: (x[i] * 2)[1:] + 1,
        lambda x, i: (functional.embedding(i, x), x + 1)[1],
        lambda x, i: (functional.cross_entropy(x, i), x + 1)[1],
        lambda x, i: functional.batch_norm(x, *x.double().exp()).relu(),
        lambda x, i: functional.batch_norm(x, *x.double().exp(), training=True).relu(),
        lambda x, i: functional.batch_norm(x, *x.exp(), x[0].double()).relu(),
        lambda x, i: attend_with_batch(x, 3),
        lambda x, i: shift(x * 1),
    ],
)
@pytest.mark.parametrize("has_gradient", [False, True])
def test_eagers_errors_are_raised(function, has_gradient):
    def with_gradient(x, i, w):
        return function(x, i), w * 2

    inputs = (
        torch.rand(2, 3),
        torch.tensor([5, 1]),
        torch.ones(1, requires_grad=has_gradient),
    )
    with pytest.raises((IndexError, RuntimeError)) as theirs:
        with_gradient(*inputs)
    with pytest.raises(theirs.type) as ours:
        compiled(with_gradient)(*inputs)
    assert str(theirs.value) in str(ours.value)


@pytest.mark.parametrize(
    ("layout", "is_copied"), [("cache", False), ("tiled", True), ("misaligned", True)]
)
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("queries", [1, 17])
def test_attention_reads_shared_heads_in_place(
    layout, is_copied, dynamic, queries, device, capfd
):
    """One query runs on our attention, which takes any alignment."""
    is_copied = is_copied and (queries, layout) != (1, "misaligned")

    def repeated(new, old):
        x = torch.cat((old, new), 2)
        x = x[..., 1:65] if layout == "misaligned" else x[..., :64]
        # Tiling gives head i to the queries i, i + 2 and so on.
        x = (
            x[:, None].expand(-1, 4, -1, -1, -1)
            if layout == "tiled"
            else x[:, :, None].expand(-1, -1, 4, -1, -1)
        )
        return x.reshape(3, 8, -1, 64)

    def attend(query, new, old, mask):
        keys, values = repeated(new[0], old[0]), repeated(new[1], old[1])
        return functional.scaled_dot_product_attention(query, keys, values, mask)

    def noise(*sizes):
        return torch.randn(sizes, device=device).half()

    inputs = noise(3, 8, queries, 64), noise(2, 3, 2, 1, 72), noise(2, 3, 2, 39, 72)
    inputs += (noise(3, 1, 1, 40) < 1,)
    if dynamic:
        torch._dynamo.mark_dynamic(inputs[2], 3)
        torch._dynamo.mark_dynamic(inputs[3], 3)
    ours = compiled(attend, options={"explain": True})(*inputs)
    explanation = capfd.readouterr().err
    # A GPU may give a mask to a kernel that cannot share heads.
    if "efficient_attention" not in explanation:
        assert ("copy" in explanation) == is_copied, explanation
    # PyTorch's kernels round the probabilities to a half, and ours only the result.
    if queries == 1:
        inputs = (*(each.double() for each in inputs[:3]), inputs[3])
    torch.testing.assert_close(ours, attend(*inputs).half())


@pytest.mark.parametrize("update", ["tril", "store"])
@pytest.mark.parametrize("view", ["transposed", "gaps", "misaligned"])
@pytest.mark.parametrize("queries", [1, 17])
def test_shared_heads_may_be_updated_in_place(update, view, queries, device):
    def attend(query, cache, row, at):
        if update == "tril":
            cache.tril_()
        else:
            cache.index_copy_(2, at, row)
        heads = cache[:, :, None].expand(-1, -1, 4, -1, -1).reshape(1, 8, 64, 64)
        return functional.scaled_dot_product_attention(query, heads, heads)

    # The kernels of PyTorch's that share heads need a half. Ours serves one query.
    dtype = torch.float32 if queries == 1 else torch.float16

    def run(function):
        torch.manual_seed(0)
        query, row, memory = (
            torch.randn(1, heads, rows, width, device=device).to(dtype)
            for heads, rows, width in ((8, queries, 64), (2, 1, 64), (2, 64, 128))
        )
        cache = {
            "transposed": memory[..., :64].contiguous().mT,
            "gaps": memory[..., ::2],
            "misaligned": memory[..., 1:65],
        }[view]
        torch._dynamo.mark_static_address(cache)
        return function(query, cache, row, torch.tensor([3], device=device))

    torch.testing.assert_close(
        run(torch.compile(attend, backend="gemops")), run(attend)
    )


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("sizes", [(40, 64), (3, 1, 1), (2, 3, 4, 6)], ids=str)
def test_a_stack_is_computed_into_place(sizes, dim, device, capfd):
    def rotate(a, b):
        return torch.stack((a * 0.6 - b, b * 0.6 + a.half()), dim)

    inputs = [torch.randn(sizes, device=device) for _ in range(2)]
    text = explained(rotate, inputs, capfd)
    assert "unfused" not in text
    assert "stores" not in text
    check_bits(rotate, *inputs)
    check_bits(rotate, *(each.transpose(0, 1) for each in inputs))
