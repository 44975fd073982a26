from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from era_lab.native.simd import cholesky


def definite(order):
    rows = np.random.default_rng(order).normal(size=(order, order + 5))
    return rows @ rows.T


@pytest.mark.parametrize("order", [1, 7, 8, 23, 24, 25, 48, 101])
def test_the_factor_and_the_inverse_diagonal_are_numpys(order):
    matrix, factor, diagonal = definite(order), np.zeros((order, order)), np.empty(order)
    cholesky.call("factorise", factor, 2.0, np.tril(matrix), 0.5)
    cholesky.call("inverse_diagonal", factor, diagonal)
    whole = 2.0 * matrix + 0.5 * np.eye(order)
    np.testing.assert_allclose(factor, np.linalg.cholesky(whole), atol=1e-12)
    np.testing.assert_allclose(diagonal, np.linalg.inv(whole).diagonal(), rtol=1e-12)


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("order", [5, 96, 97, 333, 1100])
def test_any_number_of_threads_give_the_same_bits(order, threads):
    matrix, (alone, shared) = definite(order), np.zeros((2, order, order))
    cholesky.call("factorise", alone, 2.0, matrix, 0.5)
    work = cholesky.shared_factorisation(shared, 2.0, matrix, 0.5)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    np.testing.assert_array_equal(shared, alone)


@pytest.mark.parametrize("pivot", [-1.0, 0.0, np.inf, np.nan])
@pytest.mark.parametrize("row", [0, 30, 60])
def test_any_bad_pivot_spoils_the_last_one(row, pivot):
    matrix, factor = np.eye(61), np.zeros((61, 61))
    matrix[row, row] = pivot
    cholesky.call("factorise", factor, 1.0, matrix, 0.0)
    assert np.isnan(factor[-1, -1])
