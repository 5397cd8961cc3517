import os

import pytest
import torch

import gemops


def pytest_addoption(parser):
    parser.addoption(
        "--graph-cache",
        default="",
        metavar="FOLDER",
        help="Keep compiled graphs there, so that a second run tests loading them."
        " By default every test compiles its own.",
    )


def pytest_configure(config):
    os.environ["GEMOPS_GRAPH_CACHE"] = config.getoption("--graph-cache")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def _fresh_state():
    torch.manual_seed(0)
    gemops.reset_stats()


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="there is no GPU"))


def pytest_terminal_summary(terminalreporter):
    """Prints the figures that tests recorded, summed by name."""
    totals = {}
    for report in terminalreporter.getreports("passed"):
        for name, count in report.user_properties:
            totals[name] = totals.get(name, 0) + count
    for name, count in sorted(totals.items()):
        terminalreporter.write_line(f"{name}: {count}")


@pytest.fixture
def no_graphs_yet():
    torch.compiler.reset()


@pytest.fixture
def rewrites_everywhere(monkeypatch):
    """The rewrites for large tensors on a GPU apply to small ones on any device."""
    from gemops._torch.backend import layouts, nodes, stencils, tables

    monkeypatch.setattr(layouts, "_has_cudnn", lambda _: True)
    monkeypatch.setattr(
        layouts, "_is_half", lambda image: image.is_cpu or image.itemsize == 2
    )
    monkeypatch.setattr(nodes, "is_large_on_gpu", lambda _: True)
    monkeypatch.setattr(stencils, "_LEAST_SHARE", 0.3)
    monkeypatch.setattr(tables, "_LEAST_ELEMENTS", 0)
