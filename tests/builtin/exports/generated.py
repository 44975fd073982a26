"""Tables with columns of every kind, and models of every kind for them."""

import numpy as np
from builtin.exports.models import build, number
from hypothesis import strategies as st
from posed import examples as pose

from era_lab.fitting.options import TableOptions
from era_lab.fitting.tables.preparation import prepare
from era_lab.host.registry import registry
from era_lab.models.encoding import Classes
from era_lab.models.members import Basis


def column_of(*cells, varied=None):
    """Each of the cells twice, so that it is learnt, and then any of them or of the varied ones."""
    more = st.lists(
        st.sampled_from(cells) | (st.nothing() if varied is None else varied),
        min_size=24,
        max_size=24,
    )
    return more.map(lambda drawn: [*cells, *cells, *drawn][:24])


AMOUNTS = st.integers(-500, 500).map(lambda n: n / 8)
WORDS = st.text("abAB0123456789.%$é-", min_size=1, max_size=2)
COLUMNS = {
    "Speed (m/s)": column_of(1.5, 2.25, None, -9999, varied=AMOUNTS),
    "on": column_of(True, False, None),
    "cost": column_of("$1,200.50", "12%", "(3)", "1.5e2", "NA", "-", varied=AMOUNTS),
    "Masse": column_of("2.500", "1,75", "-0,5", "1.234,5", "1 000", "#DIV/0!", None),
    "Ba": column_of("<LOD", "<0.5", ">100", "n.d.", 3.5, 7.0, None, varied=AMOUNTS),
    "code": column_of("01", "10%", "$5", "1.1", "1.10", "007", "NA", None, varied=WORDS),
    "gear": column_of(3, 4, 4.5, None),
    "flag": column_of(True, False),
}


@st.composite
def recipes(draw, features, outputs):
    """Members of any kind, of which the first two have one basis."""
    feature, eighths = st.integers(0, features - 1), st.integers(0, 16).map(lambda n: n / 8)
    curves = st.lists(st.tuples(feature, eighths.map(lambda c: c - 1), eighths), min_size=2)
    ramp = st.builds(lambda x, low, rise: (x, low - 1, low + rise), feature, eighths, eighths)
    pairs = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), max_size=3)
    basis = st.builds(Basis, curves=curves, ramps=st.lists(ramp), products=pairs)
    units = [unit.name for unit in registry().components("activation") if not unit.softmax]
    recipe = dict(
        activation=st.sampled_from(units),
        hidden=st.lists(st.integers(1, 4), max_size=3),
        output=st.sampled_from(outputs),
        direct=st.booleans(),
        share=st.floats(0.01, 10),
    )
    bases = [draw(basis)] * 2 + draw(st.lists(basis | st.none(), min_size=1, max_size=2))
    return [draw(st.fixed_dictionaries(recipe)) | {"basis": basis} for basis in bases]


TARGETS = [
    ([number("y", 2.0, 0.1, log=True), number("z")], ["linear", "softplus"]),
    ([Classes(name="y", classes=["p", "q", "r"])], ["softmax", "sigmoid"]),
    ([Classes(name="y", classes=[0, 1])], ["sigmoid"]),
]


@st.composite
def cases(draw):
    """A table, and a model for each kind of target."""
    data = draw(st.fixed_dictionaries(COLUMNS))
    problem = pose(data, np.arange(24.0), TableOptions(categorical="code,gear,flag"))
    inputs = prepare(problem, np.arange(24)).inputs
    features = sum(len(part.features) for part in inputs)
    return data, [build(inputs, t, draw(recipes(features, outputs))) for t, outputs in TARGETS]
