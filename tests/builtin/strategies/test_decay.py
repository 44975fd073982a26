import pytest

import era_lab


def test_a_negative_error_is_reported_as_it_is():
    bowl = era_lab.Function(lambda w: (w[0] - 0.3) ** 2 - 1, size=1)
    result = era_lab.run(bowl, "bfgs", strategy="decay", runs=2)
    assert result.errors == pytest.approx([bowl.error(w) for w in result.weights])
    assert result.errors.max() < -0.99
