"""A result that backward() does not reach costs no tensor of zeros."""

import itertools

import pytest
import torch
from torch.nn import functional

import gemops
from compiling import compiled, peak_bytes

pytestmark = pytest.mark.usefixtures("no_graphs_yet")
CLASSES = 4096


def head(x, weight, labels):
    hidden = x.sin()
    logits = hidden @ weight
    loss = functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
    return logits.argmax(-1), logits, x.cos().transpose(0, 1) * 2, hidden, loss


def inputs_of(rows, device):
    x = torch.randn(2, rows, 8, device=device, requires_grad=True)
    weight = torch.randn(8, CLASSES, device=device, requires_grad=True)
    return x, weight, torch.randint(CLASSES, (2, rows), device=device)


def gradients(function, inputs, used):
    results = function(*inputs)
    total = sum(results[i].cos().mean() for i in used)
    return torch.autograd.grad(total, inputs[:2], materialize_grads=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_any_of_the_results_may_be_unused(dynamic, device):
    function = compiled(head, dynamic=dynamic)
    choices = [c for n in range(1, 5) for c in itertools.combinations(range(1, 5), n)]
    for rows, used in itertools.product((12, 20), choices):
        inputs = inputs_of(rows, device)
        torch.testing.assert_close(
            gradients(function, inputs, used), gradients(head, inputs, used)
        )


def test_unused_logits_take_no_memory_in_the_backward_pass(device):
    function = compiled(head, options={"replay": False})
    inputs = inputs_of(256, device)
    logits_bytes = 2 * 256 * CLASSES * 4

    def step():
        function(*inputs)[-1].backward()

    step()
    gemops.wait_for_kernels()
    # The saved logits, and their gradient.
    assert peak_bytes(step, device=device) < 2.2 * logits_bytes


def test_a_retained_graph_may_be_reached_another_way(device):
    inputs = inputs_of(12, device)

    def both(function):
        _, logits, _, _, loss = function(*inputs)
        first = torch.autograd.grad(loss, inputs[:2], retain_graph=True)
        return first, torch.autograd.grad(logits.square().mean(), inputs[:2])

    torch.testing.assert_close(both(compiled(head)), both(head))


def test_a_hook_on_an_unused_result_is_not_given_zeros(device):
    def seen_by_hooks(function):
        seen = []
        _, _, turned, _, loss = function(*inputs_of(12, device))
        turned.register_hook(seen.append)
        loss.backward()
        return [each for each in seen if each is not None]

    assert seen_by_hooks(compiled(head)) == seen_by_hooks(head) == []


@pytest.mark.parametrize("fullgraph", [False, True])
def test_compiled_autograd_still_gets_its_zeros(fullgraph):
    inputs = inputs_of(12, "cpu")
    right = torch.autograd.grad(head(*inputs)[-1], inputs[:2])
    loss = compiled(head)(*inputs)[-1]
    compiler = torch.compile(backend="eager", fullgraph=fullgraph)
    with torch._dynamo.compiled_autograd._enable(compiler):
        loss.backward()
    torch.testing.assert_close((inputs[0].grad, inputs[1].grad), right)


@pytest.mark.cuda
def test_replay_follows_which_results_are_used():
    function = compiled(head, options={"replay": True})
    for used in [[4]] * 6 + [[1, 4]] * 6 + [[4], [1, 4]] * 2:
        inputs = inputs_of(12, "cuda")
        torch.testing.assert_close(
            gradients(function, inputs, used), gradients(head, inputs, used)
        )
        gemops.wait_for_kernels()
    assert gemops.replay_stats().replayed > 16
