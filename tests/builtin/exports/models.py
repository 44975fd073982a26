"""Models with random weights that between them use all that a model file can hold."""

import numpy as np

from era_lab.models.encoding import Category, Classes, Number
from era_lab.models.members import Basis, Member
from era_lab.models.table import FittedModel
from era_lab.network.architecture import Architecture

HOSTILE = [
    '"""; raise SystemExit(3) #',
    "'); exit(3); %",
    "*/ syntax error /* ??/",
    "ends in \\",
    "{{ 7 * 7 }} %s %{",
    "°C 温度 🙂 \x1b[2J",
]
LABELS = [*HOSTILE, "line\nbreak\r%}\u2028x"]


def number(name, centre=150.0, scale=30.0, **more):
    return Number(name=name, centre=centre, scale=scale, low=100, high=200, **more)


def category(name, labels):
    shares = np.arange(1, len(labels) + 1)
    return Category(name=name, categories=labels, shares=list(shares / shares.sum()))


def member(features, outputs, activation, hidden, output, basis=None, direct=False, seed=0, **more):
    layers = [basis.size if basis else features, *hidden, outputs]
    size = Architecture(tuple(layers), activation, output, direct).size
    weights = list(np.random.default_rng([seed, size]).normal(size=size) / 2)
    more |= dict(activation=activation, output=output, basis=basis, direct=direct)
    return Member(layers=layers, weights=weights, **more)


def build(inputs, targets, recipes, columns=None):
    """A recipe is an activation and the hidden layers' sizes, or the arguments of `member`."""
    is_classes = isinstance(targets[0], Classes)
    ends = sum(len(p.features) for p in inputs), targets[0].outputs if is_classes else len(targets)
    usual = {"output": "sigmoid" if is_classes else "linear"}
    recipes = [r if isinstance(r, dict) else dict(activation=r[0], hidden=r[1:]) for r in recipes]
    members = [member(*ends, **usual | recipe, seed=seed) for seed, recipe in enumerate(recipes)]
    columns = columns or [part.name for part in inputs]
    return FittedModel(columns=columns, inputs=inputs, targets=targets, members=members)


MIXED = [
    number("speed", flags_missing=True),
    category("colour", ["", "Aa", "blue", "red"]),
    category("cylinders", ["2 or 3", "4", "6", "8"]),
    number("offset", -1e9, 0.25),
]
MIXED_ROWS = {
    "speed": [120.0, None, 180.0, 1e4, 150.0, 130.0, 140.0],
    "id": [1, 2, 3, 4, 5, 6, 7],
    "colour": ["red", "blue", None, "green", "RED", "aa", "NA"],
    "cylinders": [4, 8, 6, 5, None, "2 or 3", 1],
    "offset": [-1e9, -1e9 + 0.5, -1e9 - 0.25, None, -1e9, -1e9, -1e9],
}
ENSEMBLE = [("tanh", 3), ("sigmoid", 12, 2), ("tanh",)]
BASIS = Basis(
    curves=[(0, -0.5, 0.7), (2, 0.0, 0.0), (3, 0.25, 2.0)],
    ramps=[(0, -1.0, 0.5), (1, 0.0, 1.0)],
    products=[(0, 1), (2, 2)],
)
RICH = [
    dict(activation="softplus", hidden=[3, 2, 2], basis=BASIS, direct=True, share=3.0),
    dict(activation="sine", hidden=[4], basis=BASIS),
    dict(activation="relu", hidden=[], direct=True, share=0.1),
    dict(activation="gaussian", hidden=[2], basis=Basis(ramps=[(0, -1.0, 0.5)])),
]
CASES = {
    "rich": (
        build(MIXED, [number("a", 2.0, 0.1, log=True), number("b")], RICH, list(MIXED_ROWS)),
        MIXED_ROWS,
    ),
    "softmax": (
        build(
            MIXED,
            [Classes(name="y", classes=["p", "q", "r"])],
            [*(recipe | {"output": "softmax"} for recipe in RICH), ("tanh", 2)],
            list(MIXED_ROWS),
        ),
        MIXED_ROWS,
    ),
    "plain": (
        build([number("x")], [number("y", 8500.0, 1500.0)], [("tanh", 2)]),
        {"x": [100.0, 137.5, 200.0]},
    ),
    "mixed": (
        build(MIXED, [number("a"), number("b", -3.0, 1e-3)], ENSEMBLE, list(MIXED_ROWS)),
        MIXED_ROWS,
    ),
    "limits": (
        build(
            MIXED,
            [number("a", floor=140.0, ceiling=160.0), number("b", 2.0, 1.0, log=True, ceiling=7.0)],
            ENSEMBLE,
            list(MIXED_ROWS),
        ),
        MIXED_ROWS,
    ),
    "two classes": (
        build(MIXED, [Classes(name="y", classes=[False, True])], ENSEMBLE, list(MIXED_ROWS)),
        MIXED_ROWS,
    ),
    "a threshold": (
        build([number("x")], [Classes(name="y", classes=[0, 1], costs=[0.9, 0.1])], [("tanh", 4)]),
        {"x": [20.0, 140.0, 160.0, 400.0]},
    ),
    "costs": (
        build(
            [number("x")], [Classes(name="y", classes=[1, 2, 3], costs=[9, 1, 1])], [("tanh", 4)]
        ),
        {"x": [20.0, 140.0, 160.0, 400.0]},
    ),
    "numbered classes": (
        build([number("x")], [Classes(name="y", classes=[-1, 3, 7])], [("tanh", 4)]),
        {"x": [20.0, 140.0, 160.0, 400.0]},
    ),
    "hostile": (
        build(
            [*map(number, HOSTILE[1:]), category(HOSTILE[0], LABELS)],
            [Classes(name="".join(HOSTILE), classes=LABELS)],
            ENSEMBLE,
        ),
        dict.fromkeys(HOSTILE[1:], range(100, 100 + len(LABELS))) | {HOSTILE[0]: LABELS},
    ),
}
