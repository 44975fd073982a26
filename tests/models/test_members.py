import numpy as np
import pytest

from era_lab.models.members import Basis, Member

BASIS = Basis(
    curves=[(2, 0.3, 1.5), (0, 0.0, 0.0)],
    ramps=[(1, -1.0, 0.0), (1, 0.0, 0.5)],
    products=[(0, 1), (1, 1)],
)


def test_a_basis_by_hand():
    curve = np.arcsinh(1.0)
    np.testing.assert_allclose(
        BASIS.expand(np.array([[2.0, 0.25, 1.8]])), [[curve, 2, 1, 0.5, 2 * curve, 4]]
    )


@pytest.mark.parametrize("output", ["linear", "softmax"])
def test_slopes_agree_with_finite_differences(output):
    random = np.random.default_rng(0)
    shape = dict(layers=[6, 3, 2], activation="squareplus", output=output, direct=True)
    member = Member(**shape, basis=BASIS, weights=random.normal(size=41).tolist())
    x = np.vstack([random.normal(size=(20, 3)), np.zeros(3)])
    moves = 1e-7 * np.eye(3)
    expected = [(member.outputs(x + h) - member.outputs(x - h)) / 2e-7 for h in moves]
    np.testing.assert_allclose(member.slopes(x), np.stack(expected, axis=2), atol=1e-5)
