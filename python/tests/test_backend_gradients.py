"""The back end's gradients: of chains, norms, losses and attention."""

import pytest
import torch
from torch.nn import functional

import gemops
from compiling import assert_same, compiled, rms_norm_of_sum, rotary

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


def check_gradients(function, *inputs, tolerance=1e-5, reference=None, **options):
    def run(each):
        torch.manual_seed(1)
        result = each(*inputs)
        wanted = [x for x in inputs if x.requires_grad]
        return result, torch.autograd.grad(result, wanted, torch.rand_like(result))

    fused = compiled(function, **options)
    first = run(fused)
    expected = run(reference or function)
    torch.testing.assert_close(first, expected, rtol=tolerance, atol=tolerance)
    gemops.wait_for_kernels()
    assert_same(run(fused), first)


def leaf(*sizes, device, dtype=torch.float32):
    return torch.randn(sizes, device=device, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, w: rms_norm_of_sum(x, y, w)[0],
        lambda x, y, w: rotary(x, y, y * w),
        lambda x, y, w: functional.layer_norm(x + y, [64], w, w).relu(),
        lambda x, y, w: functional.rms_norm(x + y, [64], w, 1e-5),
        lambda x, y, w: (x * w + y).softmax(-1) * y,
        lambda x, y, w: functional.dropout(functional.gelu(x + w), 0.25) + y,
        lambda x, y, w: functional.batch_norm(x, None, None, w, w, True).relu() + y,
        lambda x, y, w: functional.batch_norm(x, *y.detach()[:2].exp(), w, w) + y,
    ],
)
def test_gradients(function, dynamic, device):
    inputs = [leaf(*sizes, device=device) for sizes in ([6, 64], [6, 64], [64])]
    check_gradients(function, *inputs, dynamic=dynamic)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("ignored", [-100, 0])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy(reduction, ignored, dtype, device):
    def loss(scores, target):
        rows = scores.float().view(-1, 301)
        return functional.cross_entropy(
            rows, target, reduction=reduction, ignore_index=ignored
        )

    target = torch.tensor([0, 300, ignored, 7, 7, 1], device=device)
    scores = leaf(2, 3, 301, device=device, dtype=dtype)
    check_gradients(loss, scores, target, tolerance=max(torch.finfo(dtype).eps, 1e-5))


def test_a_loss_keeps_no_log_probabilities(device):
    scores = leaf(8, 1000, device=device, dtype=torch.bfloat16)
    target = torch.arange(8, device=device)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, id):
        compiled(lambda s, t: functional.cross_entropy(s.float(), t))(scores, target)
    assert sum(each.nbytes for each in saved) < 1.1 * scores.nbytes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_channels_last_batch_norm(dtype, device):
    def block(x, weight, bias):
        images = x.permute(0, 3, 1, 2) + 3
        return functional.batch_norm(images, None, None, weight, bias, True).relu()

    # On one thread, eager's float32 sums are further off than the tolerance.
    def in_float64(*inputs):
        return block(*(each.double() for each in inputs)).float()

    check_gradients(
        block,
        leaf(40, 9, 9, 8, device=device, dtype=dtype),
        *[leaf(8, device=device) for _ in range(2)],
        tolerance=max(torch.finfo(dtype).eps, 1e-4),
        reference=in_float64 if dtype == torch.float32 else None,
    )


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_fused_batch_norm_keeps_its_running_statistics(layout, device, capfd):
    def block(norm, x):
        return (norm(x) + x).relu()

    ours, theirs = (torch.nn.BatchNorm2d(8, device=device) for _ in range(2))
    fused = compiled(block, options={"explain": True})
    for _ in range(3):
        x = (leaf(5, 8, 6, 7, device=device) * 2 + 3).to(memory_format=layout)
        torch.testing.assert_close(fused(ours, x), block(theirs, x))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert "aten.batch_norm_update_stats" in capfd.readouterr().err


def test_gathered_log_probabilities(device):
    def chosen(scores, index):
        return (scores / 0.7).log_softmax(-1).gather(-1, index)

    index = torch.randint(50, (3, 4, 2), device=device)
    check_gradients(chosen, leaf(3, 4, 50, device=device), index)


def test_checkpoints_draw_the_same_masks(device):
    def block(x):
        return functional.dropout(x.sin() * 2, 0.5).tanh()

    def function(x):
        return torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False) * 3

    check_gradients(function, leaf(40, device=device))


@pytest.mark.parametrize(
    ("mask", "is_dropped"),
    [
        (lambda i, x: (i >= 0).expand(2, 1, 16, 16), True),
        (lambda i, x: i[:, None] >= i, True),
        (lambda i, x: i[:, None].__ge__(i) & (i * 0).__eq__(0), True),
        (lambda i, x: i[:, None] + 1 >= i, False),
        (lambda i, x: (i < 9).expand(16, 16).t() | (i == 0), False),
        (lambda i, x: x[0, 0] < 99, False),
        (lambda i, x: torch.rand(16, 16, device=x.device) < 2, False),
        (lambda i, x: ((m := i >= 0), m.data[3:].fill_(False))[0][None], False),
        (lambda i, x: ((m := i >= 0), m[3:].fill_(False))[0][None], False),
    ],
)
def test_masks_that_say_nothing_are_dropped(mask, is_dropped, device, capfd):
    def attend(x):
        given = mask(torch.arange(16, device=x.device), x)
        return functional.scaled_dot_product_attention(x, x, x, attn_mask=given)

    x = leaf(2, 3, 16, 16, device=device)
    check_gradients(attend, x, tolerance=1e-4, options={"explain": True})
    assert ("gemops: attention" in capfd.readouterr().err) == is_dropped


def test_attention_in_halves_has_gradients(device):
    def attend(x):
        return functional.scaled_dot_product_attention(x * 0.5, x, x, is_causal=True)

    x = leaf(2, 4, 128, 64, device=device, dtype=torch.bfloat16)
    torch.testing.assert_close(
        *(torch.autograd.grad(f(x).sum(), x) for f in (compiled(attend), attend)),
        rtol=0.02,
        atol=0.02,
    )


def test_a_write_before_the_backward_pass_is_noticed(device):
    x, w = leaf(3, 4, device=device), leaf(5, 4, device=device)
    y = compiled(lambda x, w: functional.linear(x, w).relu())(x, w)
    with torch.no_grad():
        w.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_result_may_be_written_to(device):
    x, w = leaf(2, 3, 4, device=device), leaf(4, 5, device=device)
    compiled(lambda x, w: (x * 2) @ w)(x, w).relu_().sum().backward()
    assert w.grad is not None


def test_a_loss_may_be_on_another_device(device):
    def loss(scores, target):
        return functional.nll_loss(scores.log_softmax(1).cpu(), target)

    check_gradients(loss, leaf(3, 9, device=device), torch.tensor([0, 8, 2]))


class NoisyLookup(torch.autograd.Function):
    @staticmethod
    def forward(context, x, at):
        context.save_for_backward(at)
        return x * 3

    @staticmethod
    def backward(context, gradient):
        noise = torch.rand(4, device=gradient.device)
        return gradient[context.saved_tensors[0]] + noise, None


@pytest.mark.usefixtures("no_graphs_yet")
def test_custom_backward_draws_when_it_runs(device):
    def lookup(x, at):
        return NoisyLookup.apply(x, at)

    def run(function):
        torch.manual_seed(0)
        x = torch.ones(4, device=device, requires_grad=True)
        loss = function(x, torch.arange(4, device=device).flip(0)).square().sum()
        between = torch.rand(4, device=device)
        for retains in (True, False):
            loss.backward(retain_graph=retains)
        return between, x.grad

    torch.testing.assert_close(run(compiled(lookup)), run(lookup))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("side", [6, 7])
def test_gradients_of_stepped_slices(side, layout, device, capfd):
    def merge_patches(x):
        patches = [x[:, i::2, j::2] for i in range(2) for j in range(2)]
        return *(each.sin() for each in patches), x[1::3].cos(), x[..., ::2].cos()

    x = torch.randn(3, side, 4, 8, device=device).contiguous(memory_format=layout)
    x.requires_grad_()
    ours, right = (
        torch.autograd.grad(results := function(x), x, results)
        for function in (
            compiled(merge_patches, options={"explain": True}),
            merge_patches,
        )
    )
    torch.testing.assert_close(ours, right)
    unfused = 1 if side == 6 else 5
    assert f"unfused: {unfused} of aten.slice_backward" in capfd.readouterr().err
