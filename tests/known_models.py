"""Models whose answers are known exactly, with the summaries that a fit would have given them."""

import numpy as np

from era_lab.fitting.tables.summarising.evidence import Evidence
from era_lab.fitting.tables.summarising.summaries import summarise
from era_lab.models.encoding import Category, Number
from era_lab.models.members import Basis, Member
from era_lab.models.table import FittedModel


def described(name, values):
    if values.dtype.kind == "U":
        labels, counts = np.unique(values, return_counts=True)
        return Category(name=name, categories=labels.tolist(), shares=list(counts / len(values)))
    ends = {"low": values.min(), "high": values.max()}
    return Number(name=name, centre=values.mean(), scale=values.std(), **ends)


def quadratic(columns, *functions, noise=0.1, log=False, groups=None):
    """One member for each function, which is at most quadratic in the columns.

    The observations are the members' mean plus `noise`: a deviation, or the errors themselves.
    """
    inputs = [described(name, values) for name, values in columns.items()]
    count = sum(len(part.features) for part in inputs)
    products = [(i, j) for i in range(count) for j in range(i + 1)]
    basis = Basis(curves=[(i, 0, 0) for i in range(count)], products=products)
    values = [np.atleast_2d(function(**columns)).T for function in functions]
    names = ["y", "z"][: values[0].shape[1]]
    shape = {"layers": [basis.size, len(names)], "activation": "linear", "output": "linear"}
    blank = Member(**shape, basis=basis, weights=[0.0] * (basis.size + 1) * len(names))
    seen = np.exp(values[0]) if log else values[0]
    targets = [
        Number(name=name, centre=0, scale=1, low=own.min(), high=own.max(), log=log)
        for name, own in zip(names, seen.T, strict=True)
    ]
    model = FittedModel(columns=list(columns), inputs=inputs, targets=targets, members=[blank])
    features = model.encode(columns)
    design = np.column_stack([basis.expand(features), np.ones(len(features))])
    solutions = (np.linalg.lstsq(design, y)[0].ravel().tolist() for y in values)
    model.members = [Member(**shape, basis=basis, weights=weights) for weights in solutions]

    mean, rows = np.mean(values, axis=0), np.arange(len(features))
    if np.isscalar(noise):
        noise = np.random.default_rng(7).normal(0, noise, mean.shape)
    observed, groups = mean + noise.reshape(mean.shape), rows if groups is None else groups
    scatter = np.std(values, axis=0)
    evidence = Evidence(features, observed, np.ones(len(rows)), groups, rows, mean, scatter)
    model.summaries = summarise(model, evidence)
    errors = np.sqrt(np.mean((observed - mean) ** 2, axis=0)).tolist()
    model.training = {
        "kind": "regression",
        "rows": len(rows),
        "scores": [
            {"target": n, "training": {"rmse": e}} for n, e in zip(names, errors, strict=True)
        ],
        **dict.fromkeys(["held_out", "seed", "refitted", "interrupted"], 0),
        **{"networks": [], "notices": [], "stops": {}, "optimiser": "algebra", "strategy": ""},
    }
    return model


def uniform(names, rows=1000, seed=0):
    """Independent columns, each from -1 to 1."""
    return dict(
        zip(names, np.random.default_rng(seed).uniform(-1, 1, (len(names), rows)), strict=True)
    )


def correlated(rows=1000, seed=0):
    """The column b stays within 0.1 of a."""
    columns = uniform("ab", rows, seed)
    return columns | {"b": columns["a"] + 0.1 * columns["b"]}
