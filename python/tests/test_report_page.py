"""The page of `python -m gemops --report`, as Firefox shows it."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import finish, start_python

HOSTILE = "<img src=x onerror=alert(1)><script>&amp;'<!--.py"
PROGRAM = """
import torch
def step(x):
    y = (x @ x).sin() * 2
    return y.relu() if y.sum() > 0 else y
torch.compile(step, backend="gemops")(torch.rand(256, 256)).exp()
torch.ones(2, dtype=torch.complex64).neg()
"""
# Frames the report without letting it run scripts, and prints what Firefox made of it.
INSPECTOR = """<!DOCTYPE html>
<iframe src="report.html" sandbox="allow-same-origin" width="1000"></iframe>
<script>
onload = () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const width = (each) => each.getBoundingClientRect().width;
  dump("FOUND " + JSON.stringify({
    title: page.title,
    tags: all("*").map((each) => each.localName),
    headings: all("h1, h2").map((each) => each.innerText),
    rows: all("tr").map((row) => [...row.cells].map((each) => each.innerText)),
    parts: all(".whole span").map((each) => ({
      name: each.className,
      share: width(each) / width(each.parentNode),
      colour: frames[0].getComputedStyle(each).backgroundColor,
    })),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  }) + "\\n");
};
</script>
"""
PREFERENCES = {
    "browser.dom.window.dump.enabled": True,
    "security.fileuri.strict_origin_policy": False,
    # Firefox must not call its maker's services.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / HOSTILE).write_text(PROGRAM)
    finish(start_python("-m", "gemops", "--report", "report.html", HOSTILE, cwd=folder))
    (folder / "inspector.html").write_text(INSPECTOR)
    (folder / "user.js").write_text(
        "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in PREFERENCES.items())
    )
    install = Path(__file__).parents[2] / "tools/install"
    browser = Path(subprocess.check_output([install, "browser"], text=True).strip())
    command = [browser / "bin/firefox", "--headless", "--offline", "--profile", folder]
    command += [
        "--screenshot",
        folder / "page.png",
        (folder / "inspector.html").as_uri(),
    ]
    variables = {
        "HOME": folder,
        "LD_LIBRARY_PATH": browser / "lib",
        "DBUS_SESSION_BUS_ADDRESS": "disabled:",
    }
    output = subprocess.check_output(command, env=variables, text=True, timeout=300)
    return json.loads(re.search("FOUND (.*)", output)[1])


def test_hostile_name_stays_text(shown):
    assert shown["title"] == shown["headings"][0] == f"gemops report: {HOSTILE}"
    assert [f"{HOSTILE}:5", "A branch depends on a tensor's values"] in shown["rows"]


def test_page_has_nothing_that_loads_or_runs(shown):
    inert = "html head meta title style body h1 h2 p div span table tbody tr th td"
    assert set(shown["tags"]) == set(inert.split())


def test_page_shows_where_the_time_went(shown):
    parts = shown["parts"]
    assert [each["name"] for each in parts] == ["ours", "pytorch", "compile", "rest"]
    assert sum(each["share"] for each in parts) == pytest.approx(1, abs=0.01)
    assert len({each["colour"] for each in parts}) == 4
    assert shown["overflow"] == 0
    calls = {row[0]: row[1] for row in shown["rows"]}
    assert calls["exp"] == calls["mm"] == calls["aten::neg"] == "1"
    assert any(name.startswith("sin mul") for name in calls)
