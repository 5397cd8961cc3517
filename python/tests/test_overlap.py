"""Destinations that share memory with inputs."""

import pytest
import torch

import gemops
from support import on_gemops

VALUES = [[2.0, 6.0, 2.0], [4.0, 20.0, 8.0], [3.0, 9.0, 1.0]]


def test_shifted_columns(device):
    x = torch.tensor([[1, 4, 9], [16, 25, 36]], device=device)
    with on_gemops():
        x[:, :-1] -= x[:, 1:]
    assert x.tolist() == [[-3, -5, 9], [-9, -11, 36]]


@pytest.mark.parametrize(
    ("column", "right"), [(2, [[1, 3, 1], [0.5, 2.5, 1]]), (0, [[1, 3, 1], [1, 5, 2]])]
)
def test_division_by_an_own_column(column, right, device):
    x = torch.tensor(VALUES[:2], device=device)
    with on_gemops():
        x /= x[:, column : column + 1]
    assert x.tolist() == right


# Each takes the matrix to read and the one to write.
@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: torch.add(x[:, :-1], x[:, 1:], out=y[:, 1:]),
        lambda x, y: torch.mul(x[:1, 1:], x[:, :2], out=y[:, 1:]),
        lambda x, y: torch.sub(x[:, :2], x[0, 0], out=y[:, :2]),
        lambda x, y: torch.neg(x[:2, :2].t(), out=y[:2, :2]),
        lambda x, y: torch.neg(x, out=y.view(-1)[1:1]),
        lambda x, y: torch.mean(x, 1, out=y[:, 0]),
        lambda x, y: torch.sum(x, 1, out=y[0]),
        lambda x, y: torch.amax(x, 0, out=y[2, :0]),
        lambda x, y: torch.cat([x[:, 2:], x[:, :2]], 1, out=y),
        lambda x, y: torch.stack([x[:, 1], x[:, 0]], 1, out=y[:, :2]),
    ],
)
def test_inputs_are_read_before_the_first_write(call, device):
    x, right = (torch.tensor(VALUES, device=device) for _ in range(2))
    call(x, right)
    with on_gemops():
        call(x, x)
    torch.testing.assert_close(x, right)


def test_large_overlap_is_the_same_on_any_thread(device):
    x = torch.rand(2000, 501, device=device)
    right = x[:, 1:] - x[:, :-1]
    with on_gemops():
        x[:, 1:] -= x[:, :-1]
    assert torch.equal(x[:, 1:], right)


def test_overlap_through_another_storage():
    array = torch.arange(5.0).numpy()
    a, b = torch.from_numpy(array[1:]), torch.from_numpy(array[:-1])
    with on_gemops():
        a += b
    assert array.tolist() == [0, 1, 3, 5, 7]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x[1:].remainder_(x[:-1]),
        lambda x: x.add_(x.t()),
        lambda x: x.sub_(x[0]),
        lambda x: x[0].sub_(x[0, 1]),
        lambda x: x[0].copy_(x[0, 1]),
        lambda x: x[0].index_put_((x.new_ones(1).long(),), x[0, 0]),
        lambda x: x.index_put_((x.new_ones(1).long(),), x[0]),
        lambda x: x[:1].expand(3, 3).div_(2),
        lambda x: x[0].mul_(x),
        lambda x: torch.div(x, 2, out=x[1:]),
        lambda x: torch.cat([x[:1], x[1:]], out=x),
        lambda x: torch.stack([x[1], x[0]], out=x[:2]),
    ],
)
def test_what_pytorch_refuses_is_refused_in_its_words(call, device):
    x = torch.tensor(VALUES, device=device)
    with pytest.raises(RuntimeError) as theirs:
        call(x)
    with gemops.use(), pytest.raises(RuntimeError) as ours:
        call(x)
    assert str(ours.value) == str(theirs.value)
    assert x.tolist() == VALUES


def test_destination_that_overlaps_itself_is_left_to_pytorch():
    def call():
        memory = torch.zeros(3)
        memory.as_strided((2, 2), (1, 1)).add_(1)
        return memory.tolist()

    right = call()
    with gemops.use():
        assert call() == right
    assert "overlaps itself" in gemops.fallback_reasons()["aten::add_.Tensor"]


@pytest.mark.parametrize(
    "write",
    [
        lambda y: y.copy_(torch.ones_like(y)),
        lambda y: y.fill_(1),
        lambda y: torch._foreach_copy_([y], [torch.ones_like(y)]),
        lambda y: torch.cat([torch.ones_like(y[:1])] * 2, out=y),
        lambda y: torch.softmax(torch.ones_like(y), 1, out=y).fill_(1),
    ],
)
def test_windows_that_overlap_can_be_written(write, device):
    memory = torch.zeros(3, device=device)
    with gemops.use():
        write(memory.unfold(0, 2, 1))
    assert memory.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "call",
    [lambda x: x.fill_(x[1, 1]), lambda x: x.masked_fill_(x > 3, x[1, 1])],
)
def test_an_own_element_may_be_a_fill_value(call, device):
    x, right = (torch.tensor(VALUES, device=device) for _ in range(2))
    with gemops.use():
        call(x)
    assert x.tolist() == call(right).tolist()
