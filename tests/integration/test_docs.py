"""The examples in the docs run as written, page by page."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

import jaxsigma as js
from jaxsigma.cli import main

pytestmark = pytest.mark.unoptimized

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    text, module = page.read_text("utf-8"), types.ModuleType("example")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module)
    for language, info, code in CODE_BLOCK.findall(text):
        if "." in info:
            Path(info).write_text(code, "utf-8")
        elif language == "python" and info not in ("untried", "fragment"):
            exec(compile(code, page.name, "exec"), vars(module))
        elif language == "sh":
            for line in re.findall(r"^jaxsigma (.*)", code, re.MULTILINE):
                assert main(shlex.split(line, comments=True)) == 0
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_table_of_learners_is_complete():
    table = (ROOT / "docs" / "learners.md").read_text("utf-8")
    for name, cls in js.Learner.registry.items():
        assert f"| `{name}` |" in table or not cls.__module__.startswith("jaxsigma.")
