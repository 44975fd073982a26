import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import era_lab
from era_lab.analysis.numbers import percent
from era_lab.host.providers import disabled_marker
from era_lab.tui.screens.help import COLUMN_WIDTH, SCREENS, Help
from era_lab.tui.screens.page import Page
from era_lab.tui.screens.welcome import Welcome
from era_lab.tui.user_files import history_file
from era_lab.tui.widgets.form import Form
from era_lab.tui.widgets.words import Words

LM = 'task = "xor"; optimiser = "lm"'


def test_the_first_screen_imports_nothing_heavy():
    code = "import sys, era_lab.cli.main, era_lab.tui.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"numba", "numpy", "pandas", "pydantic", "scipy", "era_lab.registry"}
    assert not heavy & set(loaded.stdout.split())


def test_without_a_terminal_the_command_prints_help():
    done = subprocess.run(["era-lab"], capture_output=True, text=True, input="", check=True)
    assert "Usage" in done.stdout


def test_help_the_palette_and_a_theme_that_is_remembered(visit):
    @visit
    async def _(user):
        await user.press("?", see="Switch between light and dark")
        await user.press("end", see="failures included")
        await user.press("escape", "t", see="See the point")
        await user.press("ctrl+p", *"plugins", see="Key: p")
        await user.press("enter", see="✓ loaded")

    @visit
    async def _(user):
        assert not user.app.current_theme.dark


def test_help_has_every_screen_that_has_keys_and_no_line_is_too_long(visit):
    def descendants(page):
        return [page, *(one for child in page.__subclasses__() for one in descendants(child))]

    with_keys = {page for page in descendants(Page) if "BINDINGS" in vars(page)}
    assert with_keys - SCREENS.keys() == {Welcome, Help}  # whose keys work everywhere

    @visit
    async def _(user):
        await user.press("f", see="f1 Help")  # a question mark would go into the field
        await user.press("f1", see=r"^ Fit a table *\n +\^r  Fit the table")
        await user.see("← +Previous plot")  # the section's last line
        lines = "\n".join(str(words.content) for words in user.app.screen.query(Words)).split("\n")
        assert max(map(len, lines)) <= COLUMN_WIDTH


def test_the_runs_of_a_task_with_test_patterns_show_their_test_errors(visit, scenario):
    file = scenario('task = "friedman:hidden=2,patterns=30"', top="runs = 3\nmax_efes = 20")
    result = era_lab.run("friedman:hidden=2,patterns=30", runs=3, max_efes=20)

    @visit
    async def _(user):
        await user.open(file)
        await user.press("enter", see="error +test error +EFEs .* time")
        for error, test_error in zip(result.errors, result.test_errors, strict=True):
            await user.see(f"{error:.4g} +{test_error:.3g} ")


def test_own_scenarios_are_listed_and_mistakes_are_explained(visit, scenario):
    scenario('task = "xro"', name="[b]mine.toml")

    @visit
    async def _(user):
        await user.press("o", see=r"here +\[b\]mine.toml")
        await user.press("enter", see=r"(?s)mine.toml:3.*'xor'")
        await user.press("/")
        await user.paste("missing.toml")
        await user.press("enter", see="no file or bundled scenario")


def test_history_outlives_the_program_and_replays(visit, scenario):
    path = scenario(LM, top='title = "My study"\nruns = 20')
    success = percent(era_lab.run("xor", "lm", runs=20).success)

    @visit
    async def _(user):
        await user.open(path)

    @visit
    async def _(user):
        await user.press("h", see="My study")
        await user.press("enter", see=f"✓ 20 +{success}")
        assert not user.app.session.runner.jobs
        await user.press("enter", see="20 of 20 runs have")
        await user.press("enter", see="eigenvalues")


def test_any_store_reopens_and_other_files_are_left_alone(visit):
    era_lab.run("xor", "lm", runs=7, store="other.db")
    history_file().parent.mkdir()
    history_file().write_text("not a store")

    @visit(size=(160, 30))
    async def _(user):
        await user.see(r"(?s)Problem.*history")
        await user.press("h", see="✗ .*history.db")
        await user.press("/")
        await user.paste("other.db")
        await user.press("enter", see="(?s)Store other.db.*xor lm")
        await user.press("enter", see="✓ 7")

    assert history_file().read_text() == "not a store"


def test_plugins_show_versions_and_load_errors_and_can_be_disabled(visit, install, monkeypatch):
    monkeypatch.setenv("ERA_LAB_CONFIG", "config")

    def broken():
        raise ImportError("no module named [red]")

    install("a-broken-one", load=broken)

    @visit(size=(100, 30))
    async def _(user):
        await user.press("p", see=r"a-broken-one +1\.2\.3 +0 ✗ failed")
        await user.see(r"could not be loaded.*no module named \[red\]")
        await user.press("down", see="(?s)Optimisers.*bfgs")
        await user.press("space", see="disabled from the next start")
        assert disabled_marker("era-lab").exists()
        await user.press("space", see="era-lab .* ✓ loaded")


async def set_option(user, name, text):
    user.app.screen.query_one(Form).fields[name].input.value = text
    await user.pilot.pause()


def write_table(target):
    x = np.linspace(-1, 1, 80)
    rows = (f"{a:.4f},{target(a)}" for a in x)
    Path("data.csv").write_text("\n".join(["x,[b]y", *rows]))


def test_a_table_is_fitted_and_its_model_saved(visit):
    write_table(lambda x: np.sin(3 * x))

    @visit
    async def _(user):
        await user.press("f", see="sound default")
        await user.paste("nothing.csv")
        await user.press("enter", see="✗ Cannot read nothing.csv")
        await user.paste("data.csv")
        await user.see(r"80 rows and 2 columns: x, \[b\]y")
        await set_option(user, "hidden", "x")
        await user.see("✗ It cannot take hidden")
        await set_option(user, "hidden", "5")
        await user.press("ctrl+r", see=r"(?s)Which column.*\[b\]y")
        await user.press("enter", see="linear baseline")
        assert set(user.app.screen.model.report.networks) == {"1-5-1"}
        await user.see(r"\[b\]y: predicted against actual")
        await user.press("right", see="residual against predicted")
        shown = re.search(r"held out +(\S+)", user.screen)[1]
        assert shown == user.app.screen.model.report.table()[1][2]
        await user.press("ctrl+s", "enter", see="Saved data-model.json")

    assert abs(era_lab.load("data-model.json").predict([[0.5]]).item() - np.sin(1.5)) < 0.02


def test_classes_get_a_confusion_matrix(visit):
    write_table(lambda x: "[in]" if abs(x) < 0.5 else "out")

    @visit
    async def _(user):
        await user.press("f", see="sound default")
        await user.paste("data.csv")
        await set_option(user, "hidden", "3")
        await user.press("enter", see="Which column")
        await user.press("enter", see=r"(?s)actual \\ predicted +\[in\] +out.*out caught")


def test_the_target_is_picked_from_a_list_and_may_be_dynamic(visit):
    push = np.random.default_rng(0).normal(size=200)
    level = np.convolve(push, [0, *0.7 ** np.arange(30)])[:200]
    np.savetxt("log.csv", np.c_[level, push], delimiter=",", header="level,push", comments="")

    @visit
    async def _(user):
        await user.press("f", see="sound default")
        await user.paste("log.csv")
        await set_option(user, "effort", "0.1")
        await user.press("enter", see="Which column")
        await user.press("up", "d", see="(?s)free run on later rows misses level.*simulated")
        await user.press("ctrl+s", "enter", see="Saved log-model.json")
        await user.press("x", "enter", see="Saved log-export.py")
        await user.press("ctrl+n", see="target +level")
        await user.paste("log-model.json")
        await user.see("A saved model")
        assert not any(map(user.app.screen.values.get, ["target", "dynamic"]))  # another file's
        await user.press("enter", see="(?s)misses level.*keeps no measured rows")


def test_stopping_a_fit_keeps_the_best_model(visit):
    rows = np.random.default_rng(0).normal(size=(4000, 8))
    np.savetxt("big.txt", np.column_stack([rows, np.sin(3 * rows).sum(axis=1)]))

    @visit
    async def _(user):
        await user.press("f", see="sound default")
        await user.paste("big.txt")
        user.app.screen.values.update(target="9", hidden="64", max_epochs="1000000")  # no early end
        await user.press("enter", see="training error")
        await user.press("c", see="Interrupted:")


def test_keys_typed_while_a_page_loads_reach_that_page(visit):
    @visit
    async def _(user):
        await user.until(lambda: user.app.session)
        with user.app._loading:  # as on a slow disk
            await user.press("f", see="loading")
            await user.press(*"dq.csv")
        await user.see("(?s)Fit a table.*dq.csv")
