"""Built-ins have no privileges: whatever they touch, the plugin reference describes."""

import ast
import re
from pathlib import Path

import pytest

import era_lab_builtin
from era_lab.core.running.method import Method
from era_lab.core.task_view import TaskView
from era_lab.native.shared import members
from era_lab.plugin import Line, Model, Region, Run

REFERENCE = (Path(__file__).parents[2] / "docs" / "plugin-reference.md").read_text("utf-8")
DOCUMENTED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", REFERENCE))))
FOLDER = Path(era_lab_builtin.__file__).parent
OWNERS = {
    "run": Run,
    "line": Line,
    "region": Region,
    "model": Model,
    "task": TaskView,
    "method": Method,
    "optimiser": Method,
}


def touched(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    imported = {node.name for node in nodes if isinstance(node, ast.alias)}
    owners = dict(OWNERS)
    if imported.isdisjoint({"Run", "Line", "Region", "Model"}):  # its `model` is a fitted one
        del owners["model"]
    for node in nodes:
        if isinstance(node, ast.Attribute):
            owner = getattr(node.value, "id", getattr(node.value, "attr", None))
            if owner in owners and node.attr in dir(owners[owner]):
                yield node.attr


def test_every_field_that_a_built_in_touches_is_in_the_reference():
    used = {name for path in FOLDER.rglob("*.py") for name in touched(path)}
    assert len(used) > 60
    assert {name for name in used if name.startswith("_") or name not in DOCUMENTED} == set()


@pytest.mark.parametrize("owner", [Run, Line, Region, Model, Method])
def test_the_rest_is_private(owner):
    methods = [name for name, member in members(owner).items() if callable(member)]
    public = {name for name in (*owner.layout, *methods) if not name.startswith("_")}
    assert public - DOCUMENTED == set()
