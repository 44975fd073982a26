import numpy as np
import pytest
from known_models import correlated, quadratic, uniform

from era_lab.models.insight.answers import NEW_COMBINATION


def ring(rows, seed):
    angle, radius = uniform("ab", rows, seed).values()
    return {"a": np.cos(np.pi * angle) + radius / 20, "b": np.sin(np.pi * angle) + radius / 20}


def recipe(rows, seed):
    """Shares that sum to 1."""
    return dict(zip("abcde", np.random.default_rng(seed).dirichlet([3] * 5, rows).T, strict=True))


def sorted_by_kind(rows, seed):
    a = uniform("a", rows, seed)["a"]
    return {"a": a + np.sign(a), "b": np.where(a > 0, "large", "small")}


@pytest.mark.parametrize(
    ("draw", "new"),
    [
        (correlated, [0.5, -0.5]),
        (ring, [0, 0]),
        (recipe, [0.3] * 5),
        (sorted_by_kind, [1.5, "small"]),
    ],
)
def test_a_new_combination_is_flagged_and_rows_like_the_others_are_not(draw, new):
    model = quadratic(draw(1000, 0), lambda a, **_: a)
    broken = "it breaks a + b + c + d + e = 1, which every training row kept"
    doubt = broken if draw is recipe else NEW_COMBINATION
    assert model.doubts([new]) == [[doubt]]
    assert sum(own in ([doubt], [NEW_COMBINATION]) for own in model.doubts(draw(2000, 1))) <= 20


def test_the_corners_of_a_box_and_the_gaps_of_a_design_are_familiar():
    assert quadratic(uniform("abcde"), lambda a, **_: a).doubts([[0.99] * 5]) == [[]]
    levels = np.tile(np.indices((3, 3, 3)).reshape(3, -1), 20).astype(float)
    design = quadratic(dict(zip("abc", levels, strict=True)), lambda a, b, c: a + b + c)
    assert design.doubts([[0.5, 1.5, 0.5]]) == [[]]


def test_disagreement_is_flagged_with_its_range():
    columns = correlated()
    model = quadratic(columns, lambda a, b: 5 + 3 * (a - b), lambda a, b: 5 - 3 * (a - b))
    assert model.doubts([[0.5, -0.5]])[0][1] == "the networks disagree on y, from 2 to 8"
    assert not any(model.doubts(columns))


def test_a_value_out_of_range_is_the_only_doubt_of_its_row():
    [[doubt]] = quadratic(correlated(), lambda a, b: a).doubts([[9, 0]])
    assert "outside the training range" in doubt
