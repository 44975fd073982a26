import numpy as np
import pytest

from era_lab.native import gram
from era_lab.native.simd import products
from era_lab.native.simd.linker import has_features


@pytest.fixture(params=["blas", *products.INSTRUCTIONS])
def add(request, monkeypatch):
    """Each way to add up single-precision rows that this processor can run."""
    if request.param == "blas":
        return gram.add_products
    if not has_features(request.param):
        pytest.skip(f"this processor lacks {request.param}")
    monkeypatch.setattr(products, "has_features", lambda feature: feature == request.param)
    return products.rounded_products.__wrapped__()


def summed(add, blocks):
    size = len(blocks[0])
    total = gram.zeros(size, np.float32)
    for rows in blocks:
        add(total, rows)
    gram.mirror_into(found := np.full((size, size), np.nan), total)
    return found


@pytest.mark.parametrize(
    ("size", "columns"), [(1, 1), (5, 3), (16, 32), (17, 33), (40, 7), (150, 500), (3, 9000)]
)
@pytest.mark.parametrize("tails", ["normal", "heavy", "none"])
def test_products_are_added_to_those_before(add, size, columns, tails):
    random = np.random.default_rng(0)
    shape = 2, size, columns
    draws = {"normal": random.normal, "heavy": lambda size: random.standard_cauchy(size) ** 3}
    blocks = draws[tails](size=shape) if tails in draws else np.full(shape, -1.0)
    blocks = (blocks * np.logspace(-12, 3, size)[:, None]).astype(np.float32)
    whole = np.hstack(blocks).astype(float)
    lengths = np.linalg.norm(whole, axis=1)
    misses = (summed(add, blocks) - whole @ whole.T) / np.outer(lengths, lengths)
    assert abs(misses).max() < 1e-6 + np.sqrt(columns) / products.ROW_LENGTH  # every rounding alike
    assert tails != "normal" or abs(misses).max() < 1e-4


def test_a_row_of_zeros_gives_zeros(add):
    rows = np.ones((20, 40), np.float32)
    rows[7] = 0.0
    np.testing.assert_allclose(summed(add, [rows]), rows @ rows.T, rtol=1e-3)


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e30])
def test_what_single_precision_cannot_hold_shows_in_the_trace(add, wild):
    rows = np.ones((20, 40), np.float32)
    rows[18, 39] = wild
    assert not np.trace(summed(add, [rows])) < np.inf
