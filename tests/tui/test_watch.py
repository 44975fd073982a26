import re
import threading
import time

import numpy as np

import era_lab
from era_lab.analysis.numbers import number, percent
from era_lab.execution.job import State
from era_lab.plugin import optimiser
from era_lab.scenarios.experiment import compose
from era_lab.scenarios.scenario import load_scenario
from era_lab.store.runner import StoringRunner

LM, BFGS = 'task = "xor"; optimiser = "lm"', 'task = "xor"; optimiser = "bfgs"'


def order(user):
    return [
        int(n) for n in re.findall(r"^[ ▌] +(\d+) \S+ .*(?:✓|ERROR)", user.screen, re.MULTILINE)
    ]


@optimiser("crawl", patience=None)
def crawl(run, w, options):
    """Takes as long as it is allowed."""
    while run.next_epoch():
        time.sleep(0.002)
        w *= 0.999
        run.error(w)


def test_one_key_compares_xor_with_and_without_era(visit):
    plain = era_lab.run("xor", "lm")

    @visit(size=(130, 40))
    async def _(user):
        await user.press("d", see=r"  \d+ ended *$")
        await user.see(r"Success % against EFEs.*Best error against EFEs")
        await user.press("g", see="Spread of EFEs.*Best error against seconds")
        line = (await user.see(r"^ +\d+ xor lm +✓ 200.*")).group()
        figures = percent(plain.success), percent(plain.minima["0.0625"]), number(plain.ert)
        assert {*figures, number(plain.cost.median), "pass"} <= set(line.replace(":", " ").split())
        assert "era:steps=5" in user.screen


def test_sorting_filtering_and_the_mouse(visit, scenario):
    path = scenario(BFGS, LM, LM + '; strategy = "era:steps=5"', top="runs = 60")

    @visit
    async def _(user):
        await user.open(path)
        assert order(user) == [1, 2, 3]
        await user.click("success")
        await user.click("success")
        await user.until(lambda: order(user) == [3, 2, 1])
        await user.press("/", *"lm", "enter", see="2 of 3 experiments")
        assert order(user) == [3, 2]
        await user.press("/", "q", "q", see="No experiment matches")
        await user.press("escape")
        await user.until(lambda: len(order(user)) == 3)
        await user.click("xor bfgs", times=2)
        await user.see("xor bfgs > runs")


def test_published_figures_and_verdicts_show_at_80_columns(visit, scenario):
    paper = 'published = { source = "Some [b]paper", table = 3, success = 0.123 }'
    path = scenario(f"{LM}; {paper}; expect = {{ success = {{ max = 0.01 }} }}")

    @visit
    async def _(user):
        await user.open(path)
        await user.see(r"12\.3 .* FAIL")
        words = " ".join(user.screen.split())
        assert "✗ expected success <= 0.01" in words
        assert "Some [b]paper, Table 3" in words


def test_the_best_of_a_grid_takes_its_row_and_an_unproven_claim_is_inconclusive(visit, scenario):
    claim = "expect.success.min = 0.95"
    path = scenario(f'task = "xor"; max_epochs = [2, 300]; runs = 20; best = {{}}; {claim}')

    @visit
    async def _(user):
        await user.open(path)
        await user.see("1 ended, 1 inconclusive")
        words = " ".join(user.screen.split())
        assert "(tuned)" in words and "runs would settle it" in words
        assert "Tuned: lm fletcher-trust max_epochs=300" in words


def test_two_marked_rows_are_compared_and_plots_keep_to_one_task(visit, scenario):
    path = scenario(LM, BFGS, 'task = "xor:output=linear"', top="runs = 100")
    lm, bfgs = (era_lab.run("xor", optimiser, runs=100) for optimiser in ("lm", "bfgs"))

    @visit(size=(160, 40))
    async def _(user):
        await user.open(path)
        assert "-".join(map(number, lm.ert_interval)) in user.screen
        assert re.search(r"│1 lm +2 bfgs +│", user.screen)
        await user.press("m", see="●1")
        await user.press("down", "m", see="Paired tests")
        assert re.search(rf"ERT +{number(lm.ert)} -> {number(bfgs.ert)} +p \S+ +worse", user.screen)
        assert "CPU /success" in user.screen
        await user.press("escape", "down", see=r"│3 lm +│")
        await user.press("m", see="differ in their task")


def test_a_race_can_be_cancelled(visit, scenario, install):
    install("slow", crawl)
    path = scenario('task = "xor"; optimiser = "crawl"; max_epochs = [9000, 9999]; best = {}')

    @visit
    async def _(user):
        await user.open(path, see="best of 2 +tuning")
        await user.press("enter", "c", see="best of 2 +cancelled")
        await user.until(lambda: all(job.ended.is_set() for job in user.app.session.runner.jobs))


def test_a_plugins_exception_is_text_on_its_row(visit, scenario, install):
    @optimiser("faulty")
    def faulty(run, w, options):
        """Raises [/bold]."""
        raise OSError("[/red] \x1b[2J")

    install("[blink]", faulty)
    path = scenario('title = "[red]a[/] [/x]"; task = "xor"; optimiser = "faulty"', LM)

    @visit(size=(130, 30))
    async def _(user):
        await user.open(path)
        await user.see(r"1 \[red\]a\[/\] \[/x\] +ERROR .*faulty.*OSError.*\[/red\]")
        await user.see(r"2 xor lm .*✓ 20")
        await user.press("enter", see="0 of 20 runs")
        await user.press("enter", see="ERROR .*OSError")
        assert "\x1b" not in user.screen


def test_cancelling_keeps_what_finished_and_a_long_run_shows_its_curve(visit, scenario, install):
    install("slow", crawl)
    slow = 'task = "xor"; optimiser = "crawl"'
    path = scenario(
        f"{slow}; runs = 100_000; max_epochs = 2", f"{slow}; runs = 1; max_epochs = 10_000_000"
    )

    @visit
    async def _(user):
        await user.open(path, see=r"░ +0% +0\.1.*\n.*\n(.*\n)*.* [1-9]\d* of 100,000 runs")
        first, second = user.app.session.rows
        await user.press("c", see="cancelled")
        assert 0 < first.figures.runs == first.job.finished_runs
        await user.press("down", see=r"In training: [\d,]+ EFEs, error 0\.1")
        await user.press("enter", see="not ended")
        await user.press("enter", see=r"Training… error \S+ after")
        await user.see("Error against EFEs")
        await user.press("escape", "escape", "C", see="  2 ended")
        assert second.state is State.CANCELLED
        await user.until(lambda: "era-lab-view" not in [t.name for t in threading.enumerate()])
        await user.press("x", see="Press d to compare")


def test_the_table_saves_as_a_scenario_and_never_overwrites_unasked(visit, scenario, tmp_path):
    rival = 'strategy = "era:steps=5"; goal = 0.02; expect = { success = { above = "plain" } }'
    path = scenario(f'name = "plain"; {BFGS}; goal = 0.02', f"{BFGS}; {rival}")
    (saved := tmp_path / "scenario.toml").write_text("precious")
    earlier = '[[experiment]]\ntask = "xor"\n'

    @visit
    async def _(user):
        await user.open(path)
        await user.press("ctrl+s", "enter", see="exists")
        await user.press("enter", see="is not a scenario")
        assert saved.read_text() == "precious"
        saved.write_text(earlier)
        await user.press("enter", see="Saved")
        await user.press("down", "y", see="clipboard")
        assert "--strategy era:steps=5 --goal 0.02 --runs 20" in user.app.clipboard

    before, after = load_scenario(path).experiments, load_scenario(saved).experiments
    assert [e.resolved() for e in after] == [e.resolved() for e in before]
    assert list(after[1].rivals.values()) == [after[0]]


def test_a_failed_run_is_replayed_diagnosed_and_rerun(visit, scenario):
    path, result = scenario(LM), era_lab.run("xor", "lm", runs=20)
    first, second = (~result.succeeded).nonzero()[0][:2]

    @visit
    async def _(user):
        await user.open(path)
        await user.press("enter", see="20 of 20 runs")
        await user.press("x", see=f"^▌ +{first} ✗")
        await user.press("enter", see=f"✗ Local minimum  error {result.errors[first]:.4g}")
        await user.see("Hidden unit")
        await user.press("r", see="A no strategy  B era")
        await user.see("Outputs +Map")
        titles = "Gradient's norm", "Damping", r"E\(λ\) and E\(1\)", "λ against", "Weights against"
        for title in (*titles, "Each pattern's output", "Decision map"):
            await user.press("right", see=title)
        await user.press("R")
        await user.paste("nonsense")
        await user.press("enter", see="no strategy 'nonsense'")
        await user.paste("restarts")
        await user.press("enter", see="B restarts: ✓ Goal")
        await user.press(".", see=f"> run {second} ")
        await user.see("B restarts: ✓ Goal")
        await user.pilot.resize_terminal(200, 55)
        await user.see("(?s)ended at a local minimum.*It reached the goal")
        await user.click("All")
        await user.see("(?s)Error against.*Weights against.*Decision map")


def test_tasks_without_a_network_or_with_one_input_replay_too(visit, scenario):
    path = scenario('task = "sine"', 'task = "rosenbrock"', top="runs = 2")

    @visit(size=(140, 45))
    async def _(user):
        await user.open(path)
        await user.press("enter", see="2 of 2 runs have")
        await user.press("enter", see="Fitted curve")
        await user.press("escape", "escape", "down", "enter", see="2 of 2 runs have")
        await user.press("enter", see="eigenvalues")
        assert "Outputs" not in user.screen
        await user.pilot.resize_terminal(20, 6)
        await user.press("escape", "escape", see="era-lab")


def test_without_a_goal_errors_lead_and_names_keep_what_differs(visit, scenario):
    task = "friedman:hidden=3,patterns=30,noise=0.05"
    rates = "adam:rate=[0.03,0.003]"
    path = scenario(f'task = "{task}"; optimiser = "{rates}"', top="runs = 7\nmax_efes = 40")
    result = era_lab.run(task, "adam:rate=0.003", runs=7, max_efes=40)
    error, test_error = (f"{np.median(x):.3g}" for x in (result.errors, result.test_errors))

    @visit
    async def _(user):
        await user.open(path)
        await user.see(rf"2 rate=0.003 +✓ 7 +{error} +{test_error} +40.0")
        assert "ERT" not in user.screen and "Success" not in user.screen
        await user.see("Best error against EFEs.*Best error against seconds")
        await user.press("g", see="Test error against EFEs")


def test_a_second_enter_queues_nothing_more(visit, scenario):
    path = scenario(LM)

    @visit
    async def _(user):
        for _ in range(2):
            user.app.open_scenarios(str(path))
        await user.see(r"  1 ended")
        assert len(user.app.session.rows) == 1


def test_a_store_that_is_being_written_is_followed(visit, install):
    install("slow", crawl)
    with StoringRunner(1, "growing.db") as runner:
        job = runner.submit(compose("xor", "crawl", runs=100_000, max_epochs=2))
        runner.save()
        store = era_lab.open_store("growing.db")

        @visit
        async def _(user):
            user.app.add_rows(lambda session: session.reopen(store, store.scenarios()[0]))
            await user.see(r"\d/100k.*")
            [row] = user.app.session.rows
            seen = row.figures.runs
            await user.until(lambda: row.figures.runs > seen)
            assert "cancelled" not in user.screen and "1 unfinished" in user.screen

        job.cancel()


def test_a_replay_shows_each_of_many_logged_figures(visit, install, scenario):
    @optimiser("talkative")
    def talkative(run, w, options):
        while run.next_epoch():
            for k in range(12):
                run.log(f"figure {k}", k + run.error(w))

    install("mine", talkative)
    path = scenario('task = "xor"; optimiser = "talkative"', top="runs = 1\nmax_epochs = 5")

    @visit
    async def _(user):
        await user.open(path)
        await user.press("enter", see="1 of 1 runs")
        await user.press("enter", see="eigenvalues")
        await user.press("left", "left", "left", "left", see="(?s)Weights +.*Weights against")
        await user.press("left", see="(?s)log: figure 11.*figure 11 against")
