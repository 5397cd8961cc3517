"""What options={"explain": True} tells a user about a graph."""

import inspect
import re

import pytest
import torch

from compiling import compiled, explained, passes
from gemops._torch import wording

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    (offset,) = (i for i, line in enumerate(lines) if text in line)
    return f"test_explain.py:{first + offset}"


def calls(explanation):
    return re.findall(r"^(?:un)?fused: .*", explanation, re.MULTILINE)


def test_calls_are_ranked_with_their_lines_and_bytes(device, capfd):
    def program(small, large):
        product = large @ large.T
        few = small.cumsum(0)
        many = large.cumprod(0)
        return product, few, (many + 1).relu()[:50]

    inputs = torch.rand(250, device=device), torch.rand(100, 2500, device=device)
    with torch.no_grad():
        text = explained(lambda *inputs: program(*inputs), inputs, capfd)
    *large, small, product = calls(text)
    scan, group = sorted(large, reverse=True)
    time = "100 us" if device == "cpu" else "1 us"
    assert scan.startswith("unfused: 1 of aten.cumprod.default, as ")
    assert scan.endswith(f"({line_of(program, 'cumprod')}; 2 MB, about {time})")
    assert f"({line_of(program, 'relu')}; 2 MB" in group
    assert f"({line_of(program, 'cumsum')}; 2 kB" in small
    assert "aten.mm.default" in product
    assert product.endswith(f"({line_of(program, '@')}; harmless)")
    assert f"{scan}\n  remedy: " in text
    assert f"{product}\n  remedy: " not in text


def test_backward_is_named_and_has_the_forwards_lines(device, capfd):
    layer = torch.nn.GELU()

    def program(x):
        return layer(x) * x

    x = torch.rand(64, device=device, requires_grad=True)
    result = compiled(program, options={"explain": True})(x)
    forward = capfd.readouterr().err
    result.backward(x.detach())
    backward = capfd.readouterr().err
    # The line is the user's, and not the one inside torch.nn.
    line = line_of(program, "layer(x)")
    for role, text in {"forward": forward, "backward": backward}.items():
        assert f"in 1 fused functions ({role})\n" in text
        assert f"group 1 of the {role} graph ({line}):\n{passes(text)[0]}" in text


def test_a_copy_and_a_computed_weight_get_their_remedies(device, capfd):
    x, w = torch.rand(2, 64, device=device), torch.rand(64, 64, device=device)
    text = explained(lambda w: w.T.contiguous(), [w], capfd)
    assert re.search(r"32.8 kB.*\n  remedy: It only copies", text), text
    text = explained(lambda x, w: x @ w.sin(), [x, w], capfd)
    assert re.search(r"weight is computed.*\n  remedy: Compute the weight once", text)


def test_a_lookup_costs_its_rows_and_not_its_table(device, capfd):
    table = torch.rand(10_000, 250, device=device)
    ids = torch.tensor([5, 7], device=device)
    text = explained(lambda table, ids: table[ids] * 2, [table, ids], capfd)
    assert "; 4.02 kB, " in text


def test_an_optimizer_is_explained_once(device, capfd):
    weights = [
        torch.rand(n, 3, device=device, requires_grad=True) for n in range(2, 14)
    ]
    for each in weights:
        each.grad = torch.ones_like(each)
    step = torch.optim.SGD(weights, lr=0.1, momentum=0.9).step
    step()
    torch.compile(step, backend="gemops", options={"explain": True})()
    text = capfd.readouterr().err
    assert 1 <= len(passes(text)) <= 2, text
    assert re.search(r"the largest of 12|and \d+ more passes like it", text), text


def test_alike_passes_of_one_function_are_folded(capfd):
    def program(rate, *tensors):
        return torch.cat([(each * rate).sum(0) for each in tensors])

    inputs = [torch.rand(n, 40) for n in (1, 20, 30, 40, 50)]
    text = explained(program, inputs, capfd)
    assert sum("mul" in each for each in passes(text)) == 1, text
    assert "\n  and 3 more passes like it\n" in text


def test_graph_breaks_are_counted(capfd):
    def program(x):
        if x.sum() > 0:
            x = x.sin()
        torch._dynamo.graph_break()
        return x * 2

    torch.compile(program, backend="gemops", options={"explain": True})(torch.ones(4))
    first, second = re.findall(r"gemops: (.*) so far.* at (.*)", capfd.readouterr().err)
    cause = "A branch depends on a tensor's values"
    assert first == ("1 graph break", f"{line_of(program, 'if x')}: {cause}")
    assert second[0] == "2 graph breaks"
    assert second[1].startswith(line_of(program, "graph_break"))


def test_amounts_have_three_digits():
    sizes = [wording.size(each) for each in (0, 999, 999.6, 64e6, 2e15)]
    assert sizes == ["0 B", "999 B", "1 kB", "64 MB", "2,000 TB"]
    times = [wording.duration(each) for each in (9e-4, 1.234, 3600)]
    assert times == ["900 us", "1.23 s", "3,600 s"]
