import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from doc_examples import BLOCK, examples, run_examples

import era_lab
import era_lab.plugin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The tutorial installs packages, so the packaging test runs it in an environment of its own.
RUNNABLE = [page for page in PAGES if examples(page) and page.name != "plugin-tutorial.md"]
NEEDS = {"frameworks.md": ["torch", "jax", "deepxde"]}


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda p: p.name)
def test_examples_run(page, tmp_path):
    if absent := [name for name in NEEDS.get(page.name, []) if not find_spec(name)]:
        pytest.skip(f"it needs {', '.join(absent)}")
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_has_every_public_name():
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*api.md"))
    shown = re.findall(r"^::: era_lab\.(?:plugin\.)?(\w+)$", pages, re.MULTILINE)
    assert {*era_lab.__all__, *era_lab.plugin.__all__} - set(shown) == set()
