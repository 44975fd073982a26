import numpy as np
import pytest
from known_models import quadratic, uniform
from scipy import stats

import era_lab
from era_lab import InputError


@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.99])
def test_even_normal_noise_gives_the_normal_interval(level):
    model = quadratic(uniform("ab", 4000), lambda a, b: a + b, noise=0.3)
    new = uniform("ab", 50, seed=1)
    low, high = model.interval(new, level)
    assert (low + high) / 2 == pytest.approx(model.predict(new))
    assert np.mean(high - low) == pytest.approx(
        np.ptp(stats.norm.interval(level, 0, 0.3)), rel=0.06
    )


def test_an_interval_follows_the_noise():
    columns, deviation = uniform("abc", 3000), lambda b: 0.1 * 4 ** abs(b)
    noise = np.random.default_rng(1).normal(0, deviation(columns["b"]))
    model = quadratic(columns, lambda a, b, c: a, noise=noise)
    b = np.array([-0.9, -0.5, 0, 0.5, 0.9])
    low, high = model.interval({"a": 0 * b, "b": b, "c": 0 * b})
    assert (high - low) / 2 == pytest.approx(1.645 * deviation(b), rel=0.15)


def test_an_interval_widens_where_the_networks_disagree_and_far_from_the_data():
    model = quadratic(uniform("a"), lambda a: a, lambda a: a)
    agreed = np.ptp(model.interval([[0.0]]))
    model.members[0].weights[-1] += 0.5
    assert np.ptp(model.interval([[0.0]])) > 2 * agreed
    near, far = np.ptp(quadratic(uniform("a"), lambda a: a).interval({"a": [0, 10]}), axis=0)
    assert far > 4 * near


def test_the_luck_of_a_few_groups_is_not_taken_for_a_pattern_in_the_noise():
    groups, generator = np.arange(1200) // 200, np.random.default_rng(0)
    columns = {"a": generator.uniform(size=6)[groups], "b": generator.uniform(size=1200)}
    noise = generator.normal(size=6)[groups]
    ungrouped, grouped = (
        quadratic(columns, lambda a, b: b, noise=noise, groups=g) for g in (None, groups)
    )
    assert ungrouped.summaries.errors[0].basis.size and not grouped.summaries.errors[0].basis.size


def test_each_target_has_its_own_interval_and_a_logarithmic_one_is_a_ratio():
    noise = np.random.default_rng(0).normal(0, [0.1, 0.5], (3000, 2))
    model = quadratic(uniform("a", 3000), lambda a: [a, -a], noise=noise, log=True)
    (low, high), middle = model.interval({"a": [0.3]}), model.predict({"a": [0.3]})
    assert low.shape == middle.shape == (1, 2)
    assert high / middle == pytest.approx(middle / low)
    assert np.log(high / middle)[0] == pytest.approx([0.1645, 0.8225], rel=0.08)


def test_levels_beyond_what_the_rows_show_go_on_widening():
    model = quadratic(uniform("a", 12), lambda a: a)
    widths = [np.ptp(model.interval([[0]], level)) for level in (0.01, 0.5, 0.9, 0.99, 0.9999)]
    assert widths[0] > 0 and (np.diff(widths) > 0).all()


@pytest.mark.parametrize("level", [0, 1, 90, float("nan"), "0.9"])
def test_a_level_is_a_probability(level):
    with pytest.raises(InputError, match="between 0 and 1"):
        quadratic(uniform("a", 30), lambda a: a).interval([[0]], level)


def test_a_real_fit_covers_new_rows_at_its_level():
    """Three tables, each with noise that grows along one input, and 2,000 new rows."""
    covered = {0.5: [], 0.9: []}
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.uniform(-1, 1, (2300, 3))
        y = np.sin(3 * x[:, 0]) * x[:, 1] + random.normal(0, 0.1 * 2 ** x[:, 2])
        model = era_lab.fit(x[:300], y[:300], effort=0.3)
        for level, shares in covered.items():
            low, high = model.interval(x[300:], level)
            shares.append(np.mean((low <= y[300:]) & (y[300:] <= high)))
    assert 0.87 <= np.mean(covered[0.9]) <= 0.95
    assert 0.45 <= np.mean(covered[0.5]) <= 0.58
