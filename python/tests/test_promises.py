"""What row ops promise beyond PyTorch: finite results, and repeatable bits."""

import math

import pytest
import torch
from torch.nn import functional

from support import on_gemops


def test_masked_row_keeps_its_few_logits(device):
    logits = torch.full((20011,), -math.inf, device=device)
    logits[9000:9004] = -300
    with on_gemops("aten::_softmax"):
        shares = logits.softmax(0)
    assert torch.equal(shares, (logits == -300) / 4)


@pytest.mark.parametrize("row", [[math.nan, 1], [math.inf, 1], [-math.inf] * 2])
def test_row_without_a_finite_peak_is_nan(row, device):
    x = torch.tensor(row, device=device)
    with on_gemops("aten::_softmax", "aten::_log_softmax"):
        results = x.softmax(0), x.log_softmax(0)
    assert all(result.isnan().all() for result in results)


def test_large_peak_does_not_swallow_the_logarithm(device):
    x = torch.full((37,), 3e8, device=device)
    with on_gemops("aten::_log_softmax"):
        result = x.log_softmax(0)
    torch.testing.assert_close(result, torch.full_like(x, -math.log(37)))


def test_mean_loss_of_halves_does_not_overflow(device):
    logits = torch.zeros(70000, 2, dtype=torch.float16, device=device)
    targets = torch.zeros(70000, dtype=torch.int64, device=device)
    with on_gemops("aten::nll_loss_forward"):
        loss = functional.cross_entropy(logits, targets)
    assert loss.item() == torch.tensor(math.log(2)).half().item()


def test_squares_do_not_overflow(device):
    signs = torch.tensor([1.0, -1] * 24, device=device)
    x = signs * 2.0**70
    with on_gemops("aten::native_layer_norm"):
        normalized = functional.layer_norm(x, [48])
        deviation, length = x.std(correction=0), torch.linalg.vector_norm(x)
    torch.testing.assert_close(normalized, signs)
    assert deviation.item() == pytest.approx(2.0**70)
    assert length.item() == pytest.approx(2.0**70 * math.sqrt(48))


def test_large_mean_does_not_cancel(device):
    signs = torch.tensor([1.0, -1] * 96, device=device).view(1, 4, 6, 8)
    x = (10000 + signs).contiguous(memory_format=torch.channels_last)
    with on_gemops("aten::native_group_norm"):
        by_group = functional.group_norm(x, 2)
        by_batch = functional.batch_norm(x, None, None, training=True)
    torch.testing.assert_close([by_group, by_batch], [signs, signs])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("length", [7, 96, 1001])
def test_row_does_not_depend_on_its_batch(length, dtype, device):
    def results(x):
        norms = [functional.layer_norm, functional.rms_norm]
        return [x.softmax(-1), x.log_softmax(-1), *(f(x, [length]) for f in norms)]

    batch = torch.randn(10001, length, dtype=dtype, device=device)
    for row in (0, 4999, 10000):
        with on_gemops():
            pairs = zip(results(batch), results(batch[row]), strict=True)
        assert all(torch.equal(among[row], alone) for among, alone in pairs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_channels_last_sample_does_not_depend_on_its_batch(dtype):
    """The batch is large enough to be stored past the caches."""
    batch = torch.randn(400, 19, 19, 96, dtype=dtype).permute(0, 3, 1, 2)
    with on_gemops("aten::native_group_norm"):
        among = functional.group_norm(batch, 4)
        alone = functional.group_norm(batch[-2:], 4)
    assert torch.equal(among[-2:], alone)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.nn.LayerNorm(40),
        lambda: torch.nn.GroupNorm(4, 32),
        lambda: torch.nn.BatchNorm2d(32),
    ],
    ids=["layer", "group", "batch"],
)
def test_gradients_have_the_same_bits_on_every_run(make, device):
    module = make().to(device)
    x, grad = torch.randn(2, 16, 32, 40, 40, device=device)
    leaves = x.requires_grad_(), module.weight, module.bias
    threads, runs = torch.get_num_threads(), []
    for count in (1, 3, threads):
        torch.set_num_threads(count)
        with on_gemops():
            runs.append(torch.autograd.grad(module(x), leaves, grad))
    torch.testing.assert_close(runs[1:], runs[:1] * 2, rtol=0, atol=0)
