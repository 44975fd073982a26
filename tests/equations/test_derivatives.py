"""Jets and Jacobians, against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erf

from era_lab import Equation
from era_lab.equations.functions import slopes
from era_lab.network.jets.ansatz import Ansatz, Box
from era_lab.network.jets.calculus import calculus_for

SMOOTH = ["tanh", "sine", "sigmoid", "softplus", "squareplus", "gaussian"]
SHAPES = [
    lambda a: a,
    abs,
    lambda a: np.where(a > 0.01, a**2, -a),
    lambda a: np.maximum(a, 0.02),
    erf,
    lambda a: np.interp(a, [-1, 0, 1], [2, 0, 5]),
]


@st.composite
def boxes(draw):
    names = tuple("xyzt"[: draw(st.integers(1, 4))])
    low = np.array([draw(st.sampled_from([-1.0, 0.0, 3.0])) for _ in names])
    periodic = tuple(name for name in names if draw(st.booleans()))
    return Box(names, low, low + draw(st.sampled_from([1.0, 5.0])), periodic)


def derivatives(box, most=4):
    return st.lists(st.sampled_from(box.names), max_size=most).map("".join)


@settings(max_examples=60)
@given(boxes(), st.sampled_from(SMOOTH), st.data())
def test_each_derivative_is_the_slope_of_the_one_before(box, activation, data):
    random = np.random.default_rng(0)
    ansatz = Ansatz(
        box, (4, 3), ("sine", activation), np.array([300.0, 0.0]), np.array([5, 1e-3]), np.empty(0)
    )
    w = ansatz.start(random.random(ansatz.size), np.empty(0))
    points = random.uniform(box.low, box.high, (5, len(box.names)))
    lower, last = data.draw(derivatives(box, 3)), data.draw(st.sampled_from(box.names))
    step = 1e-5 * (np.array(box.names) == last)
    up, down = (ansatz.evaluate(w, points + h, box.derivative(lower)) for h in (step, -step))
    found = ansatz.evaluate(w, points, box.derivative(lower + last))
    assert (abs(found - (up - down) / 2e-5) <= 1e-5 * abs(found).max(axis=0)).all()


@st.composite
def equations(draw):
    box, shape = draw(boxes()), draw(st.sampled_from(SHAPES))
    first, second, third = (draw(derivatives(box)) for _ in range(3))

    def read(field, name):
        return getattr(field, name) if name else field

    def equation(u, v, x, k):
        return read(u, first) + k * shape(v) * read(u, second), read(v, third) * np.sin(
            u + x
        ) - k**2

    random = np.random.default_rng(0)
    measured = dict(
        zip(box.names, random.uniform(box.low, box.high, (4, len(box.low))).T, strict=True)
    )
    return Equation(
        equation,
        dict(zip(box.names, zip(box.low, box.high, strict=True), strict=True)),
        [({"x": box.low[0]}, lambda u, v: (u - 1, u.x + v))],
        fields=["u", "v"],
        unknowns={"k": 0.7},
        measured=measured | {"v": [0.1, np.nan, 0.3, -0.2]},
        periodic=box.periodic,
        hidden=draw(st.sampled_from([(4,), (3, 4, 2)])),
        activation=draw(st.sampled_from(SMOOTH)),
        points=70,
    )


@settings(max_examples=40)
@given(equations())
def test_the_jacobian_and_its_products_agree_with_finite_differences(task):
    random = np.random.default_rng(1)
    w = task.starts(random.random((1, task.size)))[0]
    v, u = random.standard_normal(task.size), random.standard_normal(task.residual_count)
    residuals, blocks = zip(*task.jacobian_blocks(w), strict=True)
    r, J = np.concatenate(residuals), np.vstack(blocks)
    slope = (task.residuals(w + 1e-7 * v) - task.residuals(w - 1e-7 * v)) / 2e-7
    np.testing.assert_allclose(J @ v, slope, atol=1e-5 * abs(slope).max())
    np.testing.assert_array_equal(r, task.residuals(w))
    times, transposed_times = task.linearised(w)
    np.testing.assert_allclose(times(v), J @ v, atol=1e-10 * abs(J).max())
    np.testing.assert_allclose(transposed_times(u), u @ J, atol=1e-10 * abs(J).max())
    parts = np.array_split(random.permutation(task.patterns), 3)
    errors, gradients = zip(*(task.partial_gradient(w, part) for part in parts), strict=True)
    assert sum(errors) == pytest.approx(task.error(w))
    np.testing.assert_allclose(sum(gradients), r @ J / len(r), atol=1e-7 * abs(r @ J).max())


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (abs, np.sign),
        (lambda a: np.maximum(a, 0), lambda a: a > 0),
        (lambda a: np.where(a > 0, 1 + 2 * a, -a), lambda a: np.where(a > 0, 2, -1)),
    ],
)
def test_slopes_are_right_close_to_a_kink(function, slope):
    at = np.array([[-1.0, -1e-7, 1e-7, 1.0]])
    found = slopes(lambda a, _: function(a), at, np.ones_like(at))
    np.testing.assert_allclose(found[0], slope(at), atol=1e-6)


@pytest.mark.parametrize("count", [1, 7, 8, 29])  # around the width of a vector
@pytest.mark.parametrize("activations", [("sine", "tanh"), ("softplus", "gaussian")])
def test_compiled_jets_agree_with_numpy(activations, count):
    random = np.random.default_rng(0)
    box, calculus = Box(("x", "t"), np.zeros(2), np.ones(2)), calculus_for(((0, 0, 1), (1, 1)))
    plain = Ansatz(box, (4, 3), activations, np.zeros(2), np.ones(2), np.empty(0))
    w, points = 3 * plain.start(random.random(plain.size), np.empty(0)), random.random((count, 2))
    found = []
    for ansatz in (plain, replace(plain, is_compiled=True)):
        forward, fields = ansatz.carry(w, box.jet(points, calculus), calculus)
        forward.fill_columns(columns := np.empty((w.size, count)), forward.backward(fields))
        found.append(columns)
    np.testing.assert_allclose(*found, atol=1e-12 * abs(found[0]).max())
