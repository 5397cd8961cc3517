"""The `mode=` and `options=` of torch.compile(backend="gemops")."""

import pytest
import torch

from compiling import compiled, passes
from gemops._torch.backend import arguments

pytestmark = pytest.mark.usefixtures("no_graphs_yet")


@pytest.fixture
def warned(caplog):
    arguments._say_ignored.cache_clear()
    return lambda: [r.message for r in caplog.records if r.name == arguments.__name__]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"mode": "max-autotune"}, "mode 'max-autotune'."),
        ({"mode": "reduce-overhead"}, "mode 'reduce-overhead'."),
        ({"mode": "any other"}, "mode 'any other'."),
        ({"options": {"max-autotune": True}}, "option 'max-autotune'."),
        (
            {"options": {"triton.cudagraphs": True, "epilogue_fusion": False}},
            "options 'epilogue_fusion', 'triton.cudagraphs'.",
        ),
    ],
)
def test_inductors_are_ignored_with_one_warning(given, named, warned):
    x = torch.arange(3.0)
    assert compiled(lambda x: x * 2, **given)(x).tolist() == [0, 2, 4]
    assert compiled(lambda x: x + 2, **given)(x).tolist() == [2, 3, 4]
    (warning,) = warned()
    assert f"ignores Inductor's {named}" in warning


def test_our_own_still_act_beside_inductors(warned, capfd):
    options = {"explain": True, "shape_padding": True}
    compiled(lambda x: x.relu() * 2, options=options)(torch.ones(3))
    assert passes(capfd.readouterr().err)
    (warning,) = warned()
    assert "option 'shape_padding'." in warning


@pytest.mark.parametrize("given", [{"mode": "default"}, {"options": {"replay": False}}])
def test_nothing_ignored_gives_no_warning(given, warned):
    assert compiled(torch.neg, **given)(torch.ones(1)).item() == -1
    assert not warned()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"options": {"explian": True}}, "no option 'explian'.*mean 'explain'"),
        ({"options": {"max_autotun": True}}, "no option.*mean 'max_autotune'"),
        ({"options": {"replay": 1}}, "'replay' is True, False or None, not 1"),
    ],
)
def test_unknown_ones_are_refused(given, message):
    with pytest.raises(Exception, match=message):
        compiled(torch.exp, **given)(torch.ones(1))
