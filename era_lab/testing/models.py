"""The contract of recipes and exports."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.core.composition import Configured
from era_lab.errors import ComponentError, InputError
from era_lab.fitting.api import fit
from era_lab.host.model_kinds import Export, RecipeComponent
from era_lab.models.encoding import Category, Classes, Number
from era_lab.models.exports import as_bytes, contents
from era_lab.models.members import Basis, Member
from era_lab.models.table import FittedModel
from era_lab.network.architecture import Architecture
from era_lab.testing.promises import Breach, brief

FITTED_ROWS = 40  # enough for two inputs, and quick to fit
LEAST_FALL = 0.01  # of the error of one answer for all rows
AGREEMENT = 1e-5  # relative; a form may keep only single precision


def verify_recipe(part: Configured[RecipeComponent], seed: int) -> None:
    """Fit an easy table of numbers, and one of classes, with this recipe alone."""
    inputs = np.random.default_rng(seed).uniform(-1, 1, (FITTED_ROWS, 2))
    amounts, spec = inputs @ [2.0, -1.0], part.resolved() | {"name": part.component}
    for targets, figure in ((amounts, "r2"), (np.where(amounts > 0, "high", "low"), "auc")):
        example = f"era_lab.fit(X, y, recipes={str(part)!r}), where y is {targets.dtype.name}"
        try:
            with warnings.catch_warnings(action="ignore"):
                models = [fit(inputs, targets, recipes=spec, effort=0.2, seed=seed) for _ in "ab"]
        except (ComponentError, InputError) as error:
            raise Breach("runs", str(error), example) from None
        if models[0].members != models[1].members:
            raise Breach("repeatable", "Two fits of one table differed.", example)
        by_chance = {"r2": 0.0, "auc": 0.5}[figure]
        if not (found := models[0].report.scores[0].training[figure] or 0) > by_chance + LEAST_FALL:
            raise Breach("progress", f"On a plane, its {figure} was {found:.3g}.", example)


def verify_export(part: Configured[Export], examples: int, seed: int) -> None:
    """Write models with every kind of part, run each file, and compare. A form may refuse some."""
    random, export = np.random.default_rng(seed), part.component
    if export.evaluate is None or "table" not in export.models:
        raise InputError("It has no `evaluate` for a model of a table, to hold against predict.")
    refusals, cases = [], list(_models(random))
    for description, model in cases:
        try:
            written = as_bytes(contents(model, part, None))
        except InputError as refusal:
            refusals.append(refusal)
            continue
        except ComponentError as error:
            raise Breach("runs", Breach.raised(error, export).detail, description) from None
        _compare(export, model, written, _rows(model, examples, random), description)
    if len(refusals) == len(cases):
        raise refusals[0]


def _compare(export: Export, model: FittedModel, written: bytes, rows: Matrix, name: str) -> None:
    assert export.evaluate is not None
    expected = model.predict_proba(rows) if model.classes else model.predict(rows)
    expected = expected.reshape(len(rows), -1)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        file = Path(folder, "model" + "".join(export.suffixes[:1]))
        file.write_bytes(written)
        try:
            found = np.reshape(
                np.asarray(export.evaluate(file, rows.copy()), float), expected.shape
            )
        except InputError:  # it lacks a program
            raise
        except Exception as error:
            detail = f"Its evaluate failed. {Breach.raised(error, export).detail}"
            raise Breach("runs", detail, name) from None
    is_wrong = ~np.isclose(found, expected, AGREEMENT, AGREEMENT * abs(expected).max()).all(axis=1)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        answers = f"it gives {brief(found[row])}, and predict {brief(expected[row])}"
        raise Breach("agrees", f"For the row {brief(rows[row])} {answers}.", name)


def _models(random: np.random.Generator) -> Iterator[tuple[str, FittedModel]]:
    """Each adds one thing to the plainest, so that a breach names what a form has missed."""
    a = Number(name="a", centre=3.0, scale=2.0, low=-1.0, high=7.0)
    b = Number(name="b", centre=-0.5, scale=0.25, low=-1.0, high=0.0)
    y = Number(name="y", centre=2.0, scale=0.5, low=1.0, high=3.0)
    limited = y.model_copy(update={"floor": 1.9, "ceiling": 2.1})
    grade = Category(name="b", categories=["1", "2", "3"], shares=[0.5, 0.3, 0.2], by_value=True)
    gappy = grade.model_copy(update={"categories": ["", "1", "2"]})
    coded = b.model_copy(update={"missing": [-9999.0]})
    basis = Basis(curves=[(0, 0.1, 2.0), (1, 0.0, 0.0)], ramps=[(1, -0.5, 0.5)], products=[(0, 1)])

    def member(*layers: int, unit: str = "tanh", output: str = "linear", **more: object) -> Member:
        size = Architecture(layers, unit, output, bool(more.get("direct"))).size
        fields = {"layers": layers, "activation": unit, "output": output}
        return Member.model_validate(fields | more | {"weights": random.normal(size=size).tolist()})

    plain = {"columns": ["a", "b"], "inputs": [a, b], "targets": [y], "members": [member(2, 3, 1)]}
    cases: dict[str, dict[str, object]] = {
        "one hidden layer": {},
        "no hidden layer": {"members": [member(2, 1)]},
        "two layers of squareplus units": {"members": [member(2, 3, 2, 1, unit="squareplus")]},
        "a direct path": {"members": [member(2, 3, 1, direct=True)]},
        "a basis": {"members": [member(basis.size, 3, 1, basis=basis)]},
        "networks with unequal shares": {"members": [member(2, 2, 1, share=3.0), member(2, 3, 1)]},
        "a logarithmic target": {"targets": [y.model_copy(update={"log": True})]},
        "limits on its target": {"targets": [limited]},
        "limits and no hidden layer": {"targets": [limited], "members": [member(2, 1)]},
        "two targets": {
            "targets": [y, y.model_copy(update={"name": "z"})],
            "members": [member(2, 3, 2)],
        },
        "a category": {"inputs": [a, grade], "members": [member(4, 3, 1)]},
        "missing values": {
            "inputs": [a, b.model_copy(update={"flags_missing": True})],
            "members": [member(3, 3, 1)],
        },
        "a code for missing values": {"inputs": [a, coded], "members": [member(2, 1)]},
        "a missing category": {"inputs": [a, gappy], "members": [member(4, 3, 1)]},
        "two classes": {
            "targets": [Classes(name="y", classes=["no", "yes"])],
            "members": [member(2, 3, 1, output="sigmoid")],
        },
        "three classes": {
            "targets": [Classes(name="y", classes=[1, 2, 3])],
            "members": [member(2, 3, 3, output="softmax")],
        },
    }
    for feature, changes in cases.items():
        yield f"a model with {feature}", FittedModel.model_validate(plain | changes)


def _rows(model: FittedModel, count: int, random: np.random.Generator) -> Matrix:
    columns = []
    for part in model.inputs:
        if isinstance(part, Category):
            columns.append(random.choice(list(part.numbered), count))
            if "" in part.categories:
                columns[-1][::3] = np.nan
        else:
            columns.append(random.uniform(part.low, part.high, count))
            if part.flags_missing:
                columns[-1][::3] = np.nan
            if part.missing:
                columns[-1][::3] = part.missing[0]
    return np.column_stack(columns)
