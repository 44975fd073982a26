"""Any input gives a result or a clear refusal."""

import contextlib
import json
import sqlite3
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import era_lab
from era_lab import EraLabError, InputError
from era_lab.analysis.summary import summarise_studies
from era_lab.core.components import PLURALS
from era_lab.host.registry import registry
from era_lab.native.cache import digest
from era_lab.report.text import markdown
from era_lab.scenarios.expectations import Bounds, Expectations
from era_lab.scenarios.experiment import Settings, compose
from era_lab.scenarios.scenario import load_scenario
from era_lab.scenarios.toml_lines import places

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
many = settings(max_examples=60, suppress_health_check=list(HealthCheck))

texts = st.text(st.characters(codec="utf-8"), max_size=6)
plain = (
    st.integers(-2, 12)
    | st.sampled_from([2**70, "none", "a"])
    | st.floats()
    | st.booleans()
    | texts
)
values = st.recursive(
    plain,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)


def tables(keys, value=values):
    return st.dictionaries(st.sampled_from(list(keys)), value, max_size=2)


@st.composite
def components(draw, kind):
    names = ["xor", "sine"] if kind == "task" else [c.name for c in registry().components(kind)]
    name = draw(st.sampled_from(names))
    options = draw(tables([*registry().get(kind, name).options.model_fields, "x"]))
    typed = f"{name}:{','.join(f'{key}={value}' for key, value in options.items())}"
    return draw(st.sampled_from([name, name, typed, {"name": name, **options}]))


entries = st.fixed_dictionaries(
    {"task": components("task")},
    optional={
        **{kind: components(kind) for kind in PLURALS if kind != "task"},
        "name": st.just("a"),
        "expect": tables(Expectations.model_fields, tables(Bounds.model_fields, plain)),
    },
)
extras = st.just({}) | tables([*Settings.model_fields, "title", "plugins", "published", "task"])
documents = st.builds(
    lambda top, more, listed: top | {"experiment": [*listed[1:], listed[0] | more]},
    extras,
    extras,
    st.lists(entries, min_size=1, max_size=2),
)


def assert_read_or_refused(text):
    Path("s.toml").write_text(text, encoding="utf-8")
    try:
        scenario = load_scenario(Path("s.toml"))
    except InputError as refusal:
        assert 1 <= int(str(refusal).split(":")[1]) <= text.count("\n") + text.count("\r") + 1
    else:
        assert scenario.experiments and not scenario.failures


@many
@given(documents)
def test_scenarios(document):
    assert_read_or_refused(tomlkit.dumps(document))


@many
@given(documents, st.integers(0, 200), st.integers(0, 3), st.text("[]{}=,.\"'#\n\\ a1", max_size=3))
def test_scenarios_with_slips_of_the_hand(document, at, cut, typed):
    text = tomlkit.dumps(document)
    at %= len(text)
    assert_read_or_refused(text[:at] + typed + text[at + cut :])


words = st.text("ab", min_size=1, max_size=2)
nests = st.recursive(
    st.text("[]{}=,.#'\"\n a", max_size=4) | st.floats() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in leaves(item, (*path, key))}


@many
@given(st.dictionaries(words, nests, max_size=3))
def test_every_value_has_a_place(document):
    text = tomlkit.dumps(document)
    assert {place.path for place in places(text) if place.text} == leaves(tomllib.loads(text))


@many
@given(st.sampled_from(list(PLURALS)), st.data())
def test_component_strings(kind, data):
    pieces = st.sampled_from([*"()[],=:'\" -.", "era", "steps", "hidden", "none", "1", "1e999"])
    start = data.draw(components(kind).filter(lambda spec: isinstance(spec, str)))
    spec = start + "".join(data.draw(st.lists(pieces | texts, max_size=5)))
    with contextlib.suppress(InputError):
        experiment = compose(**{"task": "xor", kind: spec})
        assert compose(**experiment.resolved()).resolved() == experiment.resolved()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "s.db"
    return era_lab.run("xor", runs=30, store=path), path.read_bytes()


@many
@given(data=st.data())
def test_a_damaged_store_never_gives_wrong_runs(sound, data):
    original, content = sound
    damaged = bytearray(content)
    used = np.flatnonzero(np.frombuffer(content, np.uint8)).tolist()
    for at in data.draw(st.lists(st.sampled_from(used), min_size=1, max_size=3)):
        damaged[at] = data.draw(st.integers(0, 255))
    Path("s.db").write_bytes(damaged[: data.draw(st.none() | st.integers(0, len(content)))])
    with contextlib.suppress(EraLabError):
        for result in era_lab.open_store("s.db").results():
            assert np.array_equal(result.outcomes, original.outcomes[result.indices])


@many
@given(data=st.data())
def test_a_store_with_a_rewritten_description(sound, data):
    Path("s.db").write_bytes(sound[1])
    with contextlib.closing(sqlite3.connect("s.db", isolation_level=None)) as db:
        document = json.loads(db.execute("SELECT document FROM submissions").fetchone()[0])
        record = document["experiments"][0]
        inner = [record[key] for key in ("settings", "components", "short_forms", "expect")]
        table = data.draw(st.sampled_from([document, record, *inner]))
        table[data.draw(st.sampled_from(list(table)))] = data.draw(st.none() | values)
        text = json.dumps(document)
        db.execute("UPDATE submissions SET document = ?, digest = ?", [text, digest(text)])
    with contextlib.suppress(InputError):
        studies = list(era_lab.open_store("s.db").studies(superseded=True))
        json.dumps(summarise_studies(studies), allow_nan=False)
        assert all(markdown(*study) for study in studies)
