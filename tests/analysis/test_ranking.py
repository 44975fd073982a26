"""Winners and rankings, on simulated runs whose truth is known."""

from dataclasses import replace

import pytest
from simulated_results import simulated, true_ert

from era_lab.analysis.comparison import compare_pairs
from era_lab.analysis.figures import FIGURES
from era_lab.analysis.ranking import League, lead
from era_lab.scenarios.experiment import compose
from era_lab.scenarios.races import problem_of

ERT = FIGURES["ert"]
TASKS = ("xor", "xor:output=linear", "sine")
EXPERIMENTS = {(t, o): compose(t, o, "brent") for t in TASKS for o in ("bfgs", "cg", "sd")}


def league_of(costs, seed=0):
    """Each optimiser has a cost on each task. With None it never succeeds."""
    league = League("ert")
    for row, (optimiser, own) in enumerate(costs.items()):
        for column, (task, cost) in enumerate(zip(TASKS, own, strict=False)):
            runs = simulated(9 * seed + 3 * row + column, 0.6 * bool(cost), cost or 100)
            league.add(replace(runs, experiment=EXPERIMENTS[task, optimiser]), ERT)
    return league


def test_a_lead_names_the_rivals_that_it_cannot_be_told_from():
    close, best, far = simulated(1, cost=105), simulated(2, cost=95), simulated(3, cost=300)
    front = lead([close, best, far], ERT)
    assert {front.winner, *front.level} == {close, best} and front.p > 0.01
    assert lead([far, best], ERT)[:2] == (best, far) and lead([far, best], ERT).level == []
    assert lead([best], ERT) is lead([simulated(0, 0.0), simulated(1, 0.0)], ERT) is None


def test_methods_rank_by_tasks_solved_and_then_by_cost():
    costs = {"sd": (10, 10, None), "cg": (80, 80, 100), "bfgs": (20, 20, 400)}
    ranking = league_of(costs).ranking()
    assert [(rank.method, rank.solved, rank.wins) for rank in ranking] == [
        ("bfgs brent", 3, 0),
        ("cg brent", 3, 1),
        ("sd brent", 2, 2),
    ]
    assert [rank.ratio for rank in ranking] == pytest.approx([16 ** (1 / 3), 4, 1], rel=0.25)


def test_a_ranking_takes_the_largest_table_without_gaps():
    ranking = league_of({"sd": (10,), "cg": (80, 80, 100), "bfgs": (20, 20, 400)}).ranking()
    assert [rank.method for rank in ranking] == ["bfgs brent", "cg brent"]


def test_the_interval_of_a_rank_covers_the_truth():
    best = simulated(0, 1.0, 10)
    covered = 0
    for seed in range(200):
        league = league_of({"cg": (100, 100, 100)}, seed)
        for task in TASKS:
            league.add(replace(best, experiment=EXPERIMENTS[task, "bfgs"]), ERT)
        low, high = league.ranking()[1].interval
        covered += low <= true_ert(0.6) / best.ert <= high
    assert 180 <= covered <= 198


def test_other_starting_weights_pose_the_same_problem():
    assert problem_of(compose("xor:spread=0.3,init=glorot")) == problem_of(compose("xor"))
    assert problem_of(compose("xor:hidden=3")) != problem_of(compose("xor"))
    assert problem_of(compose("xor", goal=0.02)) != problem_of(compose("xor"))


def test_a_slower_machine_is_no_regression_unless_time_is_asked_for():
    before = simulated(0)
    pair = [(before, replace(before, readings=2 * before.readings))]
    assert not compare_pairs(pair)[0].is_regression
    assert compare_pairs(pair, is_timed=True)[0].is_regression
