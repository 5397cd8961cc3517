"""The benchmark's sweep has a working recipe for every row that is taken over."""

import sys
from pathlib import Path

import pytest
import torch

sys.path.append(str(Path(__file__).parents[2]))

from benchmarks.op_sweep import points
from benchmarks.op_sweep.call import call
from benchmarks.op_sweep.check import check

ROWS = points.taken_over_rows()
TINY = points.Scale((2e3, 2e4), (0, 0), large_share=0, max_elements=5000)


def test_every_row_has_a_recipe():
    assert len(points.list_points(ROWS, 1, "cuda")) == len(ROWS)


def test_a_row_without_a_recipe_is_an_error():
    with pytest.raises(LookupError, match="no recipe for unheard_of"):
        points.list_points([{"name": "unheard_of"}], 1, "cpu")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_a_point_is_handled_and_agrees_with_eager(row, device):
    # A recipe may also draw calls that gemops leaves to PyTorch.
    reasons = []
    for point in points.list_points([row], 8, device):
        drawn, expected = points.draw_call(point, 0, device, TINY)
        outcome = check(row["name"], drawn, expected)
        assert outcome.agrees, str(drawn)
        if not outcome.declined:
            return
        reasons.append(outcome.declined)
    assert not reasons


def test_the_seed_decides_a_point():
    (point,) = points.list_points([r for r in ROWS if r["name"] == "add"], 1, "cpu")
    first, again, other = (points.draw_call(point, s, "cpu", TINY) for s in (1, 1, 2))
    assert str(first[0]) == str(again[0]) != str(other[0])
    torch.testing.assert_close(first[1], again[1], rtol=0, atol=0)


def test_a_wrong_result_is_noticed():
    x = torch.randn(100)
    with_drift = iter([x, x + 0.1])
    drifting = call(lambda: torch.neg(next(with_drift, x)))
    assert not check("neg", drifting, drifting()).agrees
