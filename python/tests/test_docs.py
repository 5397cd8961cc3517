"""The docs' Python examples run, and do what the docs say."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from pretrained import CHAT, require, save_tiny_llama
from support import finish, start_python

DOCS_TESTS = Path(__file__).parents[2] / "tests/docs"


@pytest.mark.parametrize(
    "is_pretrained", [False, pytest.param(True, marks=pytest.mark.slow)]
)
def test_examples(is_pretrained, tmp_path):
    for package in ("accelerate", "lightning", "peft"):
        if find_spec(package) is None:
            pytest.skip(f"the recipes need {package}, which gemops[test] installs")
    if is_pretrained:
        require(CHAT)
    else:
        # transformers looks for a folder of a model's name before it asks the hub.
        save_tiny_llama(tmp_path / CHAT)
    program, _ = finish(
        start_python(DOCS_TESTS / "expand.py", DOCS_TESTS / "examples.py.in")
    )
    (tmp_path / "examples.py").write_text(program)
    defined = re.findall(r"^def ([a-z]\w*)\(\):", program, re.MULTILINE)
    never_called = [name for name in defined if f"\n{name}()\n" not in program]
    assert not never_called
    _, stderr = finish(start_python("examples.py", cwd=tmp_path))
    assert "runs on transformers' loop" not in stderr


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("", "no @example, @quote or @skip names the block at README.md:"),
        ("@example README.md absent\n", "0 blocks of README.md have 'absent'"),
        ("@quote README.md ga.fuse BUILD\n", "BUILD does not have the block"),
        ("@skip README.md ga.fuse\n", "has the wrong arguments"),
    ],
)
def test_template_that_is_out_of_date_is_refused(template, message, tmp_path):
    path = tmp_path / "examples.py.in"
    path.write_text(template)
    _, stderr = finish(start_python(DOCS_TESTS / "expand.py", path), status=1)
    assert message in stderr
