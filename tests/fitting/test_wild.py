import numpy as np
import pytest

from era_lab.fitting.wild import standing_apart, wild_cells

DRAWS = {
    "even": lambda random, count: random.uniform(-1, 1, count),
    "normal": lambda random, count: random.normal(50, 5, count),
    "lognormal": lambda random, count: random.lognormal(0, 2, count),
    "cauchy": lambda random, count: random.standard_cauchy(count),
    "counts": lambda random, count: 1.0 * random.poisson(0.5, count),
    "mostly zeros": lambda random, count: (
        random.lognormal(3, 1, count) * random.binomial(1, 0.1, count)
    ),
}


@pytest.mark.parametrize("shape", DRAWS)
def test_a_true_tail_is_seldom_wild(shape):
    random = np.random.default_rng(0)
    found = [len(wild_cells(DRAWS[shape](random, 200))) for _ in range(100)]
    assert np.count_nonzero(found) <= 3


@pytest.mark.parametrize("shape", ["even", "normal", "counts"])
def test_wild_values_do_not_hide_each_other(shape):
    values = DRAWS[shape](np.random.default_rng(0), 100)
    values[[3, 40, 41, 77]] = 1e308, np.nan, -5e4, 1e20
    assert list(wild_cells(values)) == [3, 41, 77]


def test_a_gap_among_sizes_below_the_floor_does_not_count():
    sizes = np.r_[np.full(30, 1e-9), 1e-6]
    assert list(standing_apart(sizes, 3.0)) == [30]
    assert list(standing_apart(sizes, 3.0, floor=1e-3)) == []
