import numpy as np
import pytest
from fitting.dynamics.systems import QUICK, rms
from scipy import signal

import era_lab
from era_lab.fitting.dynamics import forms
from era_lab.fitting.dynamics.seasons import NO_SEASON, find_season
from era_lab.network.recurrent.records import Records


def growing(season, count, seed=0):
    """A season that scales with a level, which drifts upwards at random."""
    random = np.random.default_rng(seed)
    level = np.cumsum(random.normal(0.01, 0.01, count))
    pattern = np.resize(random.normal(0, 0.2, season), count)
    return 100 * np.exp(level + pattern + random.normal(0, 0.02, count))


def season_of(y):
    return find_season(Records.of(np.empty((len(y), 0)), y[:, None]))


@pytest.mark.parametrize(("season", "count"), [(4, 12), (12, 36), (7, 70), (30, 200), (168, 900)])
def test_a_season_is_found(season, count):
    assert season_of(np.log(growing(season, count))) == season


@pytest.mark.parametrize("row", [30, 60, 114])
@pytest.mark.parametrize("shift", [3, -300])
def test_a_shift_of_the_level_does_not_hide_it(row, shift):
    y = np.log(growing(12, 120))
    y[row:] += shift
    assert season_of(y) == 12


def test_the_jumps_of_a_sawtooth_are_its_season():
    assert season_of(np.arange(90) % 30 + np.random.default_rng(0).normal(0, 0.3, 90)) == 30


@pytest.mark.parametrize("poles", [[1], [1, -1], [1, -1.3, 0.6]])
def test_noise_a_walk_and_a_cycle_rarely_have_one(poles):
    noises = np.random.default_rng(0).normal(size=(20, 200))
    seasons = [season_of(signal.lfilter([1], poles, noise)) for noise in noises]
    assert seasons.count(NO_SEASON) >= 17


def test_the_damped_form_is_holt_and_winters_recursion():
    alpha, gamma, beta, phi = 0.4, 0.3, 0.2, 0.9
    misses, level, trend, seasonal, y = np.random.default_rng(0).normal(size=40), 0, 0, [0] * 4, []
    for miss in misses:
        y.append(level + phi * trend + seasonal[-4] + miss)
        level, before = alpha * (y[-1] - seasonal[-4]) + (1 - alpha) * (level + phi * trend), level
        trend = beta * (level - before) + (1 - beta) * phi * trend
        seasonal.append(gamma * (y[-1] - level) + (1 - gamma) * seasonal[-4])
    a, b = forms.damped_trend(4, alpha, gamma, beta, phi)
    np.testing.assert_allclose(signal.lfilter(b, a, misses), y)


@pytest.mark.parametrize("season", [4, 12])
def test_three_seasons_are_enough(season):
    y = growing(season, 4 * season)
    model = era_lab.fit_dynamics(None, y[:-season], jobs=1)
    forecast = model.simulate(None, y[:-season], steps=season)
    assert rms(np.log(forecast / y)[-season:]) < 0.06  # the season's own spread is 0.2


def test_a_growing_season_is_modelled_in_logarithms_and_its_intervals_widen():
    y = growing(12, 400)
    model = era_lab.fit_dynamics(None, y[:200], horizon=12, **QUICK)
    assert sum(member.share for member in model.members if member.log_rates) > 0.8
    covered = []
    for origin in range(200, 388, 6):
        low, high = model.simulation_interval(None, y[:origin], 0.9, steps=12)
        np.testing.assert_array_equal([low[:origin], high[:origin]], [y[:origin]] * 2)
        assert (np.diff(np.log(high / low)[origin - 1 :]) > 0).all()
        covered.append(((low <= y[: origin + 12]) & (y[: origin + 12] <= high))[origin:])
    assert 0.85 < np.mean(covered) < 0.99


def test_several_series_with_gaps_and_values_below_zero():
    y = np.column_stack([growing(4, 48), growing(4, 48, seed=1) - 120])
    past = y[:44].copy()
    past[[2, 20], 0] = np.nan
    with pytest.warns(era_lab.DataWarning, match="no value"):
        model = era_lab.fit_dynamics(None, past, jobs=1)
    assert rms((model.simulate(None, past, steps=4) - y)[44:]) < 10


def test_counts_are_never_forecast_below_zero():
    counts = np.random.default_rng(0).poisson(np.linspace(4, 0.5, 80)).astype(float)
    model = era_lab.fit_dynamics(None, counts, **QUICK)
    low, high = model.simulation_interval(None, counts, steps=40)
    assert low[80:].min() == 0 < high[80:].min()
    assert (model.simulate(None, counts, steps=40) >= low).all()
    assert "set limits to none" in str(model.report)
    free = era_lab.fit_dynamics(None, counts, limits=False, **QUICK)
    assert free.simulation_interval(None, counts, steps=40)[0].min() < 0


def test_stated_limits_hold_in_a_forecast_but_leave_given_outputs_alone():
    y = np.arange(60) + np.random.default_rng(0).normal(size=60)
    model = era_lab.fit_dynamics(None, y, limits=(5, 65), **QUICK)
    low, high = model.simulation_interval(None, y, steps=20)
    assert model.simulate(None, y, steps=20)[-1] == high.max() == 65
    assert (low[:60] == y).all() and (high[:60] == y).all()
