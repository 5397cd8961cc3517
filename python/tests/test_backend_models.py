"""Pretrained models through torch.compile(backend="gemops")."""

import functools
import json
from pathlib import Path
from unittest import mock

import pytest
import torch

from pretrained import DECODER, ENCODER, RESNET, batch_for, fine_tune, load, require
from support import finish, start_python

compiled = functools.partial(torch.compile, backend="gemops")
MODELS = pytest.mark.parametrize("name", [DECODER, ENCODER, RESNET])
pytestmark = pytest.mark.usefixtures("no_graphs_yet")


@pytest.mark.parametrize(
    "name",
    [DECODER, *(pytest.param(n, marks=pytest.mark.slow) for n in (ENCODER, RESNET))],
)
@torch.no_grad()
def test_outputs_are_as_near_to_float64_as_eagers(name, device):
    model, wide = load(name, device), load(name, device).double()
    fused = compiled(model)
    for step in range(4):
        batch = batch_for(name, step, device)
        exact = wide(
            **{k: v.double() if v.is_floating_point() else v for k, v in batch.items()}
        ).logits
        ours, eager = ((f(**batch).logits - exact).abs().max() for f in (fused, model))
        assert ours <= 2 * eager


@pytest.mark.slow
@MODELS
def test_fine_tuning_follows_eager(name, device):
    right = fine_tune(name, device, lambda model: model, steps=12)
    assert fine_tune(name, device, compiled, steps=12) == pytest.approx(right, rel=1e-3)


@pytest.mark.slow
@MODELS
def test_gradients_are_as_near_to_float64_as_eagers(name, device):
    batch = batch_for(require(name), 0, device)

    def gradients(wrap, dtype):
        model = load(name, device).to(dtype)
        own = {k: v.to(dtype) if v.is_floating_point() else v for k, v in batch.items()}
        wrap(model)(**own).loss.backward()
        return torch.cat([each.grad.flatten() for each in model.parameters()])

    # A language model's loss would otherwise be taken in float32 even so.
    with mock.patch.object(torch.Tensor, "float", torch.Tensor.double):
        exact = gradients(lambda model: model, torch.float64)
    ours, eager = (
        (gradients(wrap, torch.float32) - exact).norm()
        for wrap in (compiled, lambda model: model)
    )
    assert ours <= 2 * eager


@pytest.mark.slow
def test_resnet_learns_its_statistics_as_in_eager(device):
    """In float64, since rounding alone parts float32's curves on so small a batch."""

    def train(wrap):
        model = load(RESNET, device).double().train()
        run, optimizer = wrap(model), torch.optim.SGD(model.parameters(), lr=1e-4)
        for step in range(3):
            torch.manual_seed(step)
            batch = batch_for(RESNET, step, device)
            run(batch["pixel_values"].double(), batch["labels"]).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return model.state_dict()

    torch.testing.assert_close(train(compiled), train(lambda model: model))


@pytest.mark.slow
@MODELS
def test_fine_tuning_on_two_ranks(name, tmp_path):
    program = Path(__file__).parent / "programs/distributed.py"
    stdout, _ = finish(start_python(program, require(name), tmp_path / "meeting"))
    right, ours = json.loads(stdout.splitlines()[-1])
    assert ours == pytest.approx(right, rel=1e-3)
