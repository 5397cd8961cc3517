"""The docs' Python examples run, and do what the docs say."""

from pathlib import Path

import pytest

from support import finish, start_python

DOCS_TESTS = Path(__file__).parents[2] / "tests/docs"


def test_examples(tmp_path):
    program, _ = finish(
        start_python(DOCS_TESTS / "expand.py", DOCS_TESTS / "examples.py.in")
    )
    (tmp_path / "examples.py").write_text(program)
    finish(start_python(tmp_path / "examples.py"))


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
