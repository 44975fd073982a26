import numpy as np
import pytest

import era_lab
from era_lab.host.registry import registry
from era_lab.host.specs import listed_specs
from era_lab.plugin import InputError, Recipe, recipe

X = np.random.default_rng(0).uniform(-3, 3, (60, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1]


def test_options_stay_with_their_recipe_in_a_list():
    given = ["linear,smooth:activation=sine,loss=huber, deep", "stiff"]
    assert listed_specs(given) == ("linear", "smooth:activation=sine,loss=huber", "deep", "stiff")


def test_only_the_named_recipes_race_and_they_take_any_activation():
    model = era_lab.fit(X, Y, recipes="smooth:activation=sine", effort=0.2)
    assert list(model.report.recipes) == ["smooth:activation=sine"]
    assert {member.activation for member in model.members} == {"sine"}


@pytest.mark.parametrize("rows", [60, 2600])
def test_a_polynomial_may_race_alone(rows):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    model = era_lab.fit(x, x[:, 0] * x[:, 1], recipes=["linear", "quadratic"])
    assert list(model.report.recipes) == ["quadratic"]
    assert model.predict([[2.0, 3.0]]) == pytest.approx(6.0, rel=1e-3)


def test_a_plugins_recipe_never_enters_a_default_fit():
    before = era_lab.fit(X, Y, effort=0.2)
    era_lab.register(recipe("eager", default="always")(lambda _: Recipe(activation="sine")))
    try:
        assert era_lab.fit(X, Y, effort=0.2).members == before.members
        assert "eager" in era_lab.fit(X, Y, recipes="linear,eager", effort=0.2).report.recipes
    finally:
        registry().remove(registry().provider(registry().get("recipe", "eager")))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"recipes": "smoth"}, "Did you mean 'smooth'"),
        ({"recipes": "deep", "hidden": 3}, "not both"),
    ],
)
def test_a_wrong_recipe_is_explained(options, words):
    with pytest.raises(InputError, match=words):
        era_lab.fit(X, Y, **options)
