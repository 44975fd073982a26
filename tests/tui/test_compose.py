import json
import subprocess
from pathlib import Path

import pytest

from era_lab.plugin import REQUIRED, Network, Options, optimiser, option, task
from era_lab.scenarios.drafts import Draft, as_command, save_scenario, scenario_of
from era_lab.scenarios.scenario import load_scenario


async def highlight(user, name):
    picker = user.app.screen.section
    picker.list.highlighted = picker.names.index(name)
    await user.pilot.pause()


def test_entries_are_found_by_typing(visit):
    @visit
    async def _(user):
        await user.press("n", see="1 experiment, 200 runs")
        await user.press("right", "/", *"prop")
        assert user.app.screen.section.current.endswith("rprop")
        await user.press("escape", "/", *"no such", "enter", "escape")
        assert user.app.screen.draft.chosen["optimiser"] == ["bfgs"]
        await user.press("/", *"nqn", "enter", see="--optimiser nqn")
        await user.press("o", see="bundled era-xor")
        await user.press("/", *"shep 37", see="Table 37")
        await user.press(*["backspace"] * 7, *"era-x", "enter", see="5 ended")


def test_lists_make_a_grid_that_runs_and_saves(visit):
    @visit
    async def _(user):
        await user.press("n", see="1 experiment, 200 runs")
        await user.press("left", "down", *"0", see="greater than or")
        await user.press("backspace", *"12", see="1 experiment, 12 runs")
        await user.press("escape", "left")
        await highlight(user, "era")
        await user.press("space", "tab", *"2,x", see="cannot take steps = 'x'")
        await user.press("ctrl+r")
        assert not user.app.session.rows
        await user.press("backspace", "3", see="3 experiments, 36 runs")
        await user.press("ctrl+s", see="Save 3 experiments")
        await user.press("enter", see="Saved")
        await user.press("ctrl+r", see="  3 ended")
        ran = [row.experiment.resolved() for row in user.app.session.rows]
        assert [one["strategy"] and one["strategy"]["steps"] for one in ran] == [None, 2, 3]
        assert [e.resolved() for e in load_scenario(Path("scenario.toml")).experiments] == ran
        await user.press("end", "e", see="1 experiment, 12 runs: xor bfgs .*era:steps=3")


def test_a_third_partys_method_gets_a_form_and_impossible_pairings_say_why(visit, install):
    class Mine(Options):
        pace: float = option(0.5, "How [b]far[/b] to go.", above=0)
        bold: bool = option(False, "Whether to.")

    @optimiser("mine", Mine)
    def mine(run, w, options):
        """My [/method]."""

    install("theirs", mine)

    @visit
    async def _(user):
        await user.press("n", see="1 experiment")
        await user.press("right")
        await highlight(user, "mine")
        await user.see(r"(?s)My \[/method\].*How \[b\]far\[/b\] to go. \(> 0\).*by theirs")
        await user.click("true")
        await user.see("xor mine:bold=true")
        await user.press("ctrl+n", see="brent ✗")
        await highlight(user, "brent")
        await user.see("✗ The optimiser 'mine' sets its own step")
        await user.press("enter", see="^ ✗ The optimiser 'mine' sets its own step")


@pytest.mark.parametrize(
    ("optimisers", "settings"),
    [(["lm"], {"patience": "3"}), (["lm", "bfgs"], {}), (["lm"], {"patience": "3, 4, 5, 6, 7"})],
)
def test_the_copied_command_runs_the_same_experiments(optimisers, settings):
    draft = Draft()
    draft.chosen |= {"optimiser": optimisers, "strategy": ["era"]}
    draft.options["strategy", "era"] = {"steps": " [2, 3] ", "tolerance": "1e-6", "until": ""}
    draft.settings = {"runs": "3", **settings}
    command = as_command(draft.entry()).replace("era-lab run", "era-lab run --check --json")
    output = subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout
    documents = json.loads("[" + output.replace("}\n{", "},{") + "]")
    planned = [one for document in documents for one in document["experiments"]]
    wanted = [{"title": str(e), **e.resolved()} for e in scenario_of(draft.entry()).experiments]
    assert planned == wanted


def test_a_scenario_saved_elsewhere_still_finds_its_data(install, tmp_path):
    class Source(Options):
        file: Path = option(REQUIRED, "The data.")

    @task("from-file", Source)
    def from_file(options):
        """Reads one number."""
        return Network([0, 1], [0, float(options.file.read_text())])

    install("reader", from_file)
    (tmp_path / "a, b.txt").write_text("7")
    (tmp_path / "elsewhere").mkdir()
    draft = Draft()
    draft.chosen["task"], draft.options["task", "from-file"] = ["from-file"], {"file": "(a, b.txt)"}
    save_scenario([draft.entry()], path := tmp_path / "elsewhere" / "s.toml")
    assert load_scenario(path).experiments[0].task.targets.max() == 7
