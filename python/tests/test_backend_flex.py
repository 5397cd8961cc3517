"""flex_attention gets Inductor's kernel, or a warning."""

import logging

import pytest
import torch
from torch._inductor import config, cpu_vec_isa
from torch.nn.attention.flex_attention import (
    AuxRequest,
    create_block_mask,
    flex_attention,
)

from compiling import compiled, peak_bytes
from gemops._torch.backend import flex

pytestmark = [
    pytest.mark.usefixtures("no_graphs_yet"),
    pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile"),
]

_HEADS, _WIDTH = 3, 16


@pytest.fixture
def warned(caplog):
    """Returns the warnings so far."""
    flex._warn.cache_clear()
    # Inductor's probe of the CPU fails if PyTorch needs a newer C++ runtime than the
    # system's, as conda-forge's does.
    with config.patch({"cpp.vec_isa_ok": True}), caplog.at_level(logging.WARNING):
        cpu_vec_isa.valid_vec_isa_list.cache_clear()
        yield lambda: [r.message for r in caplog.records if r.name == flex.__name__]
    cpu_vec_isa.valid_vec_isa_list.cache_clear()


def attend(x, slopes, mask):
    def alibi(score, batch, head, query, key):
        return score + slopes[head] * (key - query)

    heads = x.tanh().unflatten(-1, (3, _HEADS, _WIDTH)).permute(2, 0, 3, 1, 4)
    return flex_attention(*heads, alibi, mask).transpose(1, 2).flatten(2) * 2


def inputs_of(length, device):
    return (
        torch.randn(2, length, 3 * _HEADS * _WIDTH, device=device),
        torch.rand(_HEADS, device=device),
        create_block_mask(
            lambda b, h, q, k: q >= k, None, None, length, length, device
        ),
    )


def gradients(function, x, slopes, mask):
    wanted = x.requires_grad_(), slopes.requires_grad_()
    return torch.autograd.grad(function(x, slopes, mask).square().mean(), wanted)


def score_bytes(length):
    return 2 * _HEADS * length * length * 4


@pytest.mark.parametrize(
    "device",
    [
        pytest.param("cpu", marks=pytest.mark.slow),
        pytest.param("cuda", marks=pytest.mark.cuda),
    ],
)
def test_scores_are_not_stored(device, warned):
    function = compiled(attend)
    for length in (300, 700, 1024):
        inputs = inputs_of(length, device)
        torch.testing.assert_close(function(*inputs), attend(*inputs))
    assert peak_bytes(function, *inputs, device=device) < score_bytes(length) / 4
    assert not warned()


# PyTorch has no backward pass of flex attention on the CPU.
@pytest.mark.cuda
def test_scores_are_not_stored_for_gradients(warned):
    function = compiled(attend)
    for length in (300, 700, 2048):
        inputs = inputs_of(length, "cuda")
        right = gradients(attend, *inputs)
        for ours, theirs in zip(gradients(function, *inputs), right, strict=True):
            assert (ours - theirs).norm() < 1e-4 * theirs.norm()
    peak = peak_bytes(gradients, function, *inputs, device="cuda")
    assert peak < score_bytes(length) / 2
    assert not warned()


def test_inductor_is_given_both_passes_and_nothing_else(warned, monkeypatch):
    """With a stand-in for Inductor that runs its graph, this needs no GPU."""
    given = []

    def run_as_it_is(module, inputs, **options):
        calls = [n.target for n in module.graph.nodes if n.op == "call_function"]
        given.append({each.__name__ for each in calls} - {"getitem"})
        return module

    monkeypatch.setattr(torch._inductor, "standalone_compile", run_as_it_is)
    monkeypatch.setattr(f"{flex_attention.__module__}._validate_device", lambda *_: 0)
    inputs = inputs_of(20, "cpu")
    ours = gradients(compiled(attend), *inputs)
    assert given == [{"flex_attention"}, {"flex_attention_backward"}]
    torch.testing.assert_close(ours, gradients(attend, *inputs), rtol=1e-4, atol=1e-8)
    assert not warned()


def test_warns_once_of_what_inductor_cannot_compile(warned):
    def with_lse(x):
        result, aux = flex_attention(x, x, x, return_aux=AuxRequest(lse=True))
        return result + aux.lse[..., None]

    function = compiled(with_lse, dynamic=False)
    for length in (8, 9):
        x = torch.randn(1, _HEADS, length, _WIDTH)
        torch.testing.assert_close(function(x), with_lse(x))
    (warning,) = warned()
    assert "stores its whole score matrix, as Inductor cannot compile it" in warning
    assert "return_lse" in warning


def test_warns_inside_a_higher_order_op(warned):
    def branch(x):
        return torch.cond(x.sum() > 0, lambda: flex_attention(x, x, x), x.sin)

    x = torch.rand(1, _HEADS, 8, _WIDTH)
    torch.testing.assert_close(compiled(branch)(x), flex_attention(x, x, x))
    (warning,) = warned()
    assert "inside a higher-order op" in warning


def test_warns_in_a_graph_that_runs_eagerly(warned):
    def with_gaps(x):
        return torch.empty_strided((2,), (3,)).fill_(1), flex_attention(x, x, x)

    x = torch.randn(1, _HEADS, 8, _WIDTH)
    torch.testing.assert_close(compiled(with_gaps)(x), with_gaps(x))
    (warning,) = warned()
    assert "its graph runs eagerly: it returns a new tensor that has gaps" in warning
