"""A write to part of a tensor costs that part, and a graph takes eager's memory."""

import functools

import pytest
import torch
import transformers
from torch.nn import functional

import gemops
from compiling import check_bits, compiled, peak_bytes

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
# A replay's arena has whole segments of PyTorch's allocator, which dwarf these tensors.
# test_backend_replay.py tests its size.
unreplayed = functools.partial(compiled, options={"replay": False})


@torch.library.custom_op("gemops_test::store_row", mutates_args={"cache"})
def store_row(cache: torch.Tensor, at: torch.Tensor, row: torch.Tensor) -> None:
    cache.index_copy_(-2, at, row)


@torch.library.custom_op("gemops_test::swap_rows", mutates_args={"a", "b"})
def swap_rows(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    old = a[..., 0, :].clone()
    a[..., 0, :], b[..., 0, :] = b[..., 0, :], old
    return old


swap_rows.register_fake(lambda a, b: torch.empty_like(a[..., 0, :].contiguous()))


def assign_slice(cache, at, row):
    cache[:, :, 5:6] = row


def assign_through_views(cache, at, row):
    cache[1].transpose(0, 1)[5] = row[1, :, 0]


def assign_by_index(cache, at, row):
    cache[:, :, at] = row


def add_to_slice(cache, at, row):
    cache[:, :, 5:6] += row


def assign_own_row(cache, at, row):
    cache[:, :, 5] = cache[:, :, 6]


def assign_rows(cache, at, row):
    for t in range(4):
        cache[:, :, t + 1 : t + 2] = cache[:, :, t : t + 1] + row


def scale_most_rows(cache, at, row):
    cache[:, :, 1:] *= row


def clear_half(cache, at, row):
    cache[:, :, :256] = 0


WRITES = [
    scale_most_rows,
    clear_half,
    lambda cache, at, row: cache.tril_(),
    assign_slice,
    assign_through_views,
    assign_by_index,
    add_to_slice,
    assign_own_row,
    assign_rows,
    lambda cache, at, row: cache.index_copy_(2, at, row),
    lambda cache, at, row: (
        cache[0].index_copy_(1, at, row[0]).index_add_(1, at, row[1])
    ),
    lambda cache, at, row: cache.view(8, -1, 64).index_fill_(1, at, 3),
    lambda cache, at, row: cache.scatter_(2, at.expand(2, 4, 1, 64), row),
    lambda cache, at, row: cache[0, 0].diagonal().zero_(),
    store_row,
    lambda cache, at, row: store_row(cache[1], at, row[0]),
    lambda cache, at, row: store_row(cache[:, 1:3, :, :8], at, row[:, :2, :, :8]),
    lambda cache, at, row: row.add_(swap_rows(cache[0], cache[1])[:, None]),
]


def cache_and_row(device):
    cache = torch.rand(2, 4, 512, 64, device=device)
    return cache, torch.tensor([5], device=device), torch.rand_like(cache[:, :, :1])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_an_input_touches_its_part(write, dynamic, device):
    def step(cache, at, row):
        before = cache[:, :, 5] * 2
        write(cache, at, row)
        return before + cache[:, :, 5], cache[0]

    inputs = cache_and_row(device)
    check_bits(step, *inputs, dynamic=dynamic)
    used = peak_bytes(unreplayed(step, dynamic=dynamic), *inputs, device=device)
    assert used < inputs[0].nbytes / 20


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_an_intermediate_touches_its_part(write, device):
    def step(x, at, row):
        cache = x.cumsum(0)
        write(cache, at, row)
        return cache

    inputs = cache_and_row(device)
    check_bits(step, *inputs)
    assert peak_bytes(unreplayed(step), *inputs, device=device) < 1.1 * inputs[0].nbytes


def test_a_written_cache_is_read_in_place_by_a_batched_product(device):
    def step(cache, at, row):
        cache.index_copy_(2, at, row)
        return row @ cache.transpose(-1, -2)

    inputs = cache_and_row(device)
    assert peak_bytes(unreplayed(step), *inputs, device=device) < inputs[0].nbytes / 20


def test_a_cache_is_written_in_place_beside_gradients(device):
    def step(cache, at, row, w):
        cache.index_copy_(2, at, row)
        return (cache @ w).sum()

    inputs = *cache_and_row(device), torch.rand(64, device=device, requires_grad=True)
    assert peak_bytes(unreplayed(step), *inputs, device=device) < inputs[0].nbytes / 10
    (gradient,) = torch.autograd.grad(compiled(step)(*inputs), inputs[3])
    cache, at, row, _ = inputs
    assert torch.equal(cache[:, :, at], row)
    torch.testing.assert_close(gradient, cache.double().sum((0, 1, 2)).float())


def test_a_custom_op_writes_to_a_view_at_any_offset(device):
    fused = compiled(lambda cache, at, row: store_row(cache[1, :, :, :8], at, row))
    at, row = torch.tensor([0], device=device), torch.ones(1, 1, 8, device=device)
    layers = torch.zeros(3, 2, 1, 2, 16, device=device)
    for i in (1, 2, 0):
        fused(layers[i], at, row)
        assert layers[i, 1, 0, 0].tolist() == [1] * 8 + [0] * 8
    assert layers.sum() == 24


def test_a_custom_op_writes_to_a_slice_of_an_input_at_an_offset(device):
    def function(cache, at, row):
        store_row(cache.detach()[:, :1], at, row)

    memory, at = torch.zeros(3, 2, device=device), torch.tensor([0], device=device)
    compiled(function)(memory[1:], at, memory.new_ones(1, 1))
    assert memory.tolist() == [[0, 0], [1, 0], [0, 0]]


def old_value_is_read_later(x, at):
    return x.index_fill(0, at, 0), x * 2


def copy_is_returned(x, at):
    y = x.index_fill(0, at, 0)
    x.copy_(y + 1)
    return y


def copy_of_the_final_value(x, at):
    x.index_fill_(0, at, 0)
    return x.index_fill(0, at + 1, 9).sum()


def two_copies_of_one_tensor(x, at):
    y = x.cumsum(0)
    return y.index_fill(0, at, 0) + y.index_fill(0, at + 1, 0)


def update_of_a_transposed_copy(x, at):
    y = x.view(2, 3).t() * 2
    return y.index_add_(0, at, y[2:].clone())


def update_of_a_tensor_that_is_copied(x, at):
    y = x.view(2, 3).t() * 2
    old = y.index_fill(0, at, 0)
    return y.index_add_(0, at, old[2:]), old


def part_and_its_scatter(x, at):
    whole = x.view(2, 3) + 1
    part = whole[0].index_fill(0, at, 0)
    return part, torch.select_scatter(whole, part, 0, 0)


def write_through_a_reshape_of_an_updated_transpose(x, at):
    y = x.view(2, 3).t() * 2
    z = y.index_add_(0, at, y[2:].clone()) * 2
    z.t().reshape(-1)[0] = 9
    return z


def read_before_a_write_across_python(x, at):
    y = x + 1
    first = y[:2]
    product = first * ((at * 1)[0].item() + 1)
    y[:2] = 7
    return product, y


def copy_of_a_slice(x, at):
    return x.cumsum(0)[::2].index_fill(0, at, 0)


@pytest.mark.parametrize(
    "function",
    [
        old_value_is_read_later,
        copy_is_returned,
        copy_of_the_final_value,
        two_copies_of_one_tensor,
        update_of_a_transposed_copy,
        update_of_a_tensor_that_is_copied,
        part_and_its_scatter,
        write_through_a_reshape_of_an_updated_transpose,
        read_before_a_write_across_python,
        copy_of_a_slice,
    ],
)
def test_updates_keep_eagers_values_and_strides(function, device):
    check_bits(
        function, torch.arange(6.0, device=device), torch.tensor([1], device=device)
    )


def test_a_part_and_its_scatter_share_no_memory(device):
    x, at = torch.zeros(6, device=device), torch.tensor([1], device=device)
    part, whole = compiled(part_and_its_scatter)(x, at)
    part.fill_(5)
    assert whole[0].tolist() == [1, 0, 1]


def test_the_last_of_two_copies_into_an_input_wins(device):
    def function(x, a):
        last = a * 2
        x.copy_(a)
        x.copy_(last)

    x = torch.zeros(8, device=device)[::2]
    compiled(function)(x, torch.ones(4, device=device))
    assert x.tolist() == [2] * 4


KEPT = torch.zeros(3)


@torch.library.custom_op("gemops_test::kept_table", mutates_args=())
def kept_table(x: torch.Tensor) -> torch.Tensor:
    return KEPT


kept_table.register_fake(torch.empty_like)


def test_a_tensor_that_a_custom_op_keeps_is_not_overwritten():
    function = compiled(lambda x, at: kept_table(x).index_add(0, at, x) * 1)
    assert function(torch.ones(3), torch.arange(3)).tolist() == [1, 1, 1]
    assert not KEPT.any()


@torch.library.custom_op("gemops_test::reverse_into", mutates_args={"op"})
def reverse_into(op: torch.Tensor, fake: torch.Tensor) -> None:
    for i in range(len(op)):
        op[i] = fake[-1 - i]


def test_a_custom_op_is_given_two_equal_copies_apart(device):
    def function(x, w):
        y = x.clone()
        reverse_into(y, x.clone())
        return y * w

    w = torch.ones(3, device=device, requires_grad=True)
    assert compiled(function)(torch.arange(3.0, device=device), w).tolist() == [2, 1, 0]


def test_an_updated_copy_of_a_view_may_be_written_to(device):
    def function(x, w, at):
        return (x @ w).view(2, 3).index_fill(0, at, 0)

    w = torch.ones(2, 6, device=device, requires_grad=True)
    x, at = torch.ones(1, 2, device=device), torch.tensor([1], device=device)
    compiled(function)(x, w, at).relu_().sum().backward()
    assert w.grad[0].tolist() == [1, 1, 1, 0, 0, 0]


def residual_blocks(x, w):
    for _ in range(10):
        x = x + functional.gelu(x @ w) @ w
    return functional.cross_entropy(x, x.new_zeros(len(x)).long())


def summed_products(x, w):
    s = x
    for i in range(40):
        s = s + (x * i) @ w
    return s


def summed_chunks(x, w):
    return sum((each @ w).square().sum() for each in x.split(64))


def shifted(x, w):
    return torch.stack([(x + k) @ w[:, :1] for k in range(40)])


def long_chain(x, w):
    x = x @ w
    for _ in range(100):
        x = x * 0.5 + 1
    return x


def activation_in_place(x, w):
    return (x.view(4, -1, 256) @ w).relu_().mul_(2) @ w[:, :1]


def reduced_then_broadcast(x, w):
    return (x @ w).sum(1, keepdim=True) * x


def scaled_list(x, w):
    products = [x @ w + k for k in range(6)]
    scale = sum(each[0, 0] for each in products)
    for i in range(6):
        products[i] = products[i].flip(0) * scale
    return products


def rolled_list(x, w):
    products = [x @ w + k for k in range(6)]
    scale = sum(each[0, 0] for each in products)
    for i in range(6):
        products[i] = torch.cat(products[i].chunk(2)[::-1]) * scale
    return products


@pytest.mark.parametrize(
    "function",
    [
        residual_blocks,
        summed_products,
        summed_chunks,
        shifted,
        long_chain,
        activation_in_place,
        reduced_then_broadcast,
        scaled_list,
        rolled_list,
    ],
)
def test_inference_takes_eagers_memory(function, device):
    rows = 1 << 16 if device == "cuda" else 1 << 11
    inputs = (
        torch.rand(rows, 256, device=device),
        torch.rand(256, 256, device=device) / 256,
    )
    fused = unreplayed(function)
    torch.testing.assert_close(fused(*inputs), function(*inputs), rtol=1e-4, atol=1e-4)
    gemops.wait_for_kernels()
    ours, theirs = (peak_bytes(f, *inputs, device=device) for f in (fused, function))
    assert ours <= 1.1 * theirs + (1 << 17)


def test_a_token_allocates_nothing_like_its_static_cache(device):
    config = transformers.LlamaConfig(
        hidden_size=128,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        vocab_size=100,
        max_position_embeddings=4096,
    )
    model = transformers.LlamaForCausalLM(config).to(device).eval()
    ids = torch.arange(8, device=device)[None]

    def generate():
        cache = transformers.StaticCache(config, max_cache_len=4096)
        options = {"max_new_tokens": 4, "do_sample": False, "disable_compile": True}
        return model.generate(ids, past_key_values=cache, **options), cache

    right, _ = generate()
    model.forward = torch.compile(model.forward, backend="gemops")
    tokens, cache = generate()
    assert tokens.tolist() == right.tolist()
    with torch.no_grad():
        used = peak_bytes(
            lambda: model(ids[:, :1], past_key_values=cache), device=device
        )
    assert used < cache.layers[0].keys.nbytes / 4
