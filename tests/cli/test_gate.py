"""A scenario as a gate: each verdict in every output of `era-lab run`."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

CLOSE = """
runs = 20
seed = 1
[[experiment]]
name = "other"
task = "xor"
optimiser = "bfgs"
step = "brent"
[[experiment]]
task = "xor"
optimiser = "bfgs"
step = "brent"
strategy = "era:steps=10"
expect.ert = { below = "other" }
"""


def test_an_unproven_claim_is_inconclusive_everywhere(cli):
    Path("s.toml").write_text(CLOSE)
    ran = cli("run s.toml --store s.db --junit j.xml --markdown s.md")
    assert ran.status == 3
    assert cli("report s.db -o r.html").status == 0
    failure = ElementTree.parse("j.xml").find(".//failure").get("message")
    for text in (ran.out, failure, Path("s.md").read_text(), Path("r.html").read_text()):
        assert "inconclusive" in text and "runs would settle it" in text
        assert "FAIL " not in text
    document = cli("run s.toml --json").json
    [verdict] = document["experiments"][1]["expectations"]
    for level in (document, document["experiments"][1], verdict):
        assert (level["status"], level["passed"]) == ("inconclusive", False)
    assert verdict["runs_to_settle"] > 20


def test_a_scenario_written_for_the_first_release_still_passes(cli):
    ran = cli(f"run {Path(__file__).parents[1] / 'scenarios/written_for_0_1.toml'} --json")
    assert ran.status == 0
    assert [len(e["expectations"]) for e in ran.json["experiments"]] == [1, 6, 6]


def test_a_reader_that_leaves_early_does_not_pass_the_gate(spawn, write):
    write("hard.toml", 'max_epochs = 1\n[[experiment]]\ntask = "xor"\nexpect.success.min = 0.9')
    process = spawn("run hard.toml")
    process.stdout.close()
    assert process.wait() in (1, 141)
