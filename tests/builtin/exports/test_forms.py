"""Each form is run by its own interpreter or compiler, and held against the model."""

import ctypes
import json
import math
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from builtin.exports.generated import cases
from builtin.exports.models import CASES, MIXED, MIXED_ROWS, RICH, build, category, number
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from era_lab.data.cells import value_of
from era_lab.errors import InputError
from era_lab.fitting.export import export
from era_lab.host.registry import registry
from era_lab.models.encoding import Category, Classes, Number
from era_lab.models.members import Basis, Member
from era_lab.models.table import FittedModel

needs_c = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
needs_octave = pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def rows_of(data):
    return [list(row) for row in zip(*data.values(), strict=True)]


def plain(part, value):
    """Turn a cell into a number, as the caller of a form that takes only numbers must."""
    return math.nan if value is None else value_of(value, (part and part.decimal) or ".")


def assert_agrees(model, data, numbers, labels=None, rtol=1e-12):
    expected = model.predict_proba(data) if model.classes else model.predict(data)
    np.testing.assert_allclose(np.reshape(numbers, expected.shape), expected, rtol, atol=1e-15)
    if labels is not None:
        assert list(labels) == list(model.predict(data))


def run(*command, **more):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=100, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_module(model):
    names = {}
    exec(export(model, "python"), names)
    return names


def test_every_stored_field_is_exported():
    """A new field may change predictions, so each form must learn it before it is added here."""
    kinds = (FittedModel, Member, Basis, Number, Category, Classes)
    known = (
        "format version written_by columns target_places has_names inputs targets members training "
        "layers activation output weights kind name centre scale low high flags_missing "
        "categories shares classes separator decimal missing flags_below flags_above by_value "
        "direct basis share curves ramps products log summaries floor ceiling costs target"
    )
    assert {field for kind in kinds for field in kind.model_fields} == set(known.split())


@pytest.mark.parametrize("name", ["a threshold", "costs"])
def test_the_cases_with_costs_do_not_predict_the_likeliest_class(name):
    model, data = CASES[name]
    chances = model.predict_proba(data)
    assert (model.classes.chosen(chances) != chances.argmax(axis=1)).any()


def test_python_needs_only_the_standard_library(case, tmp_path):
    model, data = case
    (tmp_path / "exported.py").write_bytes(export(model, "python"))
    code = (
        "import exported as e, json, sys; rows = json.load(sys.stdin); "
        "print(json.dumps([getattr(e, 'predict_proba', e.predict)(rows), e.predict(rows)]))"
    )
    output = run(sys.executable, "-S", "-c", code, input=json.dumps(rows_of(data)), cwd=tmp_path)
    numbers, labels = json.loads(output)
    assert_agrees(model, data, numbers, labels if model.classes else None)


def test_python_takes_rows_in_any_usual_shape():
    model, data = CASES["mixed"]
    predict, frame = as_module(model)["predict"], pd.DataFrame(data)
    shuffled = frame[frame.columns[::-1]].convert_dtypes()
    for rows in (data, shuffled, frame.to_dict("records"), frame.drop(columns="id").to_numpy()):
        assert_agrees(model, data, predict(rows))
    with pytest.raises(ValueError, match="A row has 2 values"):
        predict([[1, 2]])
    model, data = CASES["plain"]
    assert_agrees(model, data, as_module(model)["predict"](np.array(data["x"])))


def check_c(model, data, tmp_path, precision="double"):
    (tmp_path / "net.c").write_bytes(export(model, "c", "net", precision=precision))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wdouble-promotion", "-Werror"]
    real = getattr(ctypes, f"c_{precision}")
    run("cc", *strict, "-shared", "-fPIC", "net.c", "-o", "net.so", "-lm", cwd=tmp_path)
    library, parts = ctypes.CDLL(tmp_path / "net.so"), {part.name: part for part in model.inputs}

    def as_number(place, value):
        part = parts.get(model.columns[place])
        if isinstance(value, str) and isinstance(part, Category):
            library.net_code.restype = real
            return library.net_code(place, value.encode())
        return plain(part, value)

    width = len(model.classes.classes if model.classes else model.targets)
    numbers, places = [], []
    for row in rows_of(data):
        given = (real * len(row))(*map(as_number, range(len(row)), row))
        numbers.append((real * width)())
        places.append(library.net_predict(given, numbers[-1]))
    assert_agrees(model, data, numbers, rtol=1e-12 if precision == "double" else 1e-5)
    if model.classes:
        names = (ctypes.c_char_p * width).in_dll(library, "net_classes")
        assert [names[place].decode() for place in places] == list(map(str, model.predict(data)))


@needs_c
def test_c(case, tmp_path):
    check_c(*case, tmp_path)


@needs_c
@pytest.mark.parametrize("target", [number("y", 2, 0.1, log=True), CASES["softmax"][0].classes])
def test_c_in_single_precision_has_no_double(target, plugin, tmp_path):
    data = {name: MIXED_ROWS[name] for name in ("speed", "colour", "cylinders")}
    output = {"output": "softmax" if isinstance(target, Classes) else "linear"}
    members = [RICH[0] | output, RICH[1] | output | {"activation": plugin}]
    model = build(MIXED[:3], [target], members)
    check_c(model, data, tmp_path, "float")
    assert "double" not in (tmp_path / "net.c").read_text()


def of_size(name, size):
    return Number(name=name, centre=2 * size, scale=size, low=size, high=3 * size)


@pytest.mark.parametrize("size", [1e-300, 1e-50, 1e-42, 1e-30, 1 + 1e-8, 1e30, 1e38, 1e50])
@pytest.mark.parametrize("column", ["x", "y"])
def test_a_column_of_any_size_is_exported_rightly_or_refused(size, column, tmp_path):
    x, y = (of_size(name, size if name == column else 2.0) for name in "xy")
    model = build([x], [y], [("tanh", 3)])
    rows = np.array([[1.0], [2.5], [3.0]]) * x.scale
    [found] = onnxruntime.InferenceSession(export(model, "onnx")).run(None, {"X": rows})
    np.testing.assert_allclose(found[:, 0], model.predict(rows), 1e-12)
    if not 1e-35 < size < 1e35:
        with pytest.raises(InputError, match=f"A float cannot hold '{column}'"):
            export(model, "c", precision="float")
    elif shutil.which("cc"):
        check_c(model, {"x": rows[:, 0].tolist()}, tmp_path, "float")


def test_single_precision_is_refused_for_a_logarithm_or_a_threshold_beyond_it():
    tiny = Number(name="y", centre=-115, scale=2, low=1e-52, high=1e-48, log=True)
    steep = dict(activation="tanh", hidden=[2], basis=Basis(ramps=[(0, 0.5, 0.5 + 1e-8)]))
    for target, recipe in ((tiny, ("tanh", 2)), (number("y"), steep)):
        with pytest.raises(InputError, match="A float cannot hold"):
            export(build([number("x")], [target], [recipe]), "c", precision="float")


@pytest.mark.parametrize(
    "part", [MIXED[3], category("id", ["123456789", "123456790"]), number("x", 1e40, 1e40)]
)
def test_single_precision_is_refused_where_it_would_lose_an_input(part):
    with pytest.raises(InputError, match="A float cannot hold"):
        export(build([part], [number("y")], [("tanh", 2)]), "c", precision="float")


@needs_c
@pytest.mark.parametrize("name", ["mixed", "two classes"])
def test_a_header_links_from_two_files(name, tmp_path):
    CASES[name][0].export(tmp_path / "net.h", name="net")
    call = "double row[5] = {0}, out[2]; net_predict(row, out); return out[0] != out[0];"
    (tmp_path / "a.c").write_text(
        f'#include "net.h"\n#include "net.h"\nint main(void) {{{call}}}\n'
    )
    (tmp_path / "b.c").write_text('#include "net.h"\n')
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "a.c", "b.c", "-lm", cwd=tmp_path)
    run(tmp_path / "a.out")


def as_matrix(model, data):
    """Code the categories as the ONNX file's own notes say. RED is spelt as it was in training."""
    notes = onnx.load_from_string(export(model, "onnx")).metadata_props
    codes = json.loads(next(note.value for note in notes if note.key == "codes"))

    parts = {part.name: part for part in model.inputs}

    def as_number(name, value):
        if name not in codes or not isinstance(value, str):
            return plain(parts.get(name), value)
        unseen = math.nan if value == "NA" else -math.inf
        return codes[name].get(value.replace("RED", "red"), unseen)

    return np.array([[as_number(name, v) for v in cells] for name, cells in data.items()], float).T


def test_onnx(case):
    check_onnx(*case)


def check_onnx(model, data):
    content = export(model, "onnx")
    onnx.checker.check_model(content, full_check=True)
    *labels, numbers = onnxruntime.InferenceSession(content).run(
        None, {"X": as_matrix(model, data)}
    )
    assert_agrees(model, data, numbers, *labels)


@needs_octave
def test_matlab_in_octave(case, tmp_path):
    check_matlab(*case, tmp_path)


def check_matlab(model, data, tmp_path):
    (tmp_path / "net.m").write_bytes(export(model, "matlab", "net"))
    sent = {"names": list(data), "cells": [{"v": v} for row in rows_of(data) for v in row]}
    (tmp_path / "given.json").write_text(json.dumps(sent))
    np.savetxt(tmp_path / "matrix.txt", as_matrix(model, data))
    script = f"""
        warning('error', 'Octave:language-extension'); nargin('net');
        warning('off', 'Octave:language-extension');
        given = jsondecode(fileread('given.json'));
        cells = reshape({{given.cells.v}}, numel(given.names), []).';
        for k = 1:numel(given.names)
            named.(given.names{{k}}) = cells(:, k);
            renamed.(matlab.lang.makeValidName(given.names{{k}})) = cells(:, k);  % as by readtable
        end
        for X = {{load('matrix.txt'), cells, named, renamed}}
            {"[label, Y]" if model.classes else "label = Y"} = net(X{{1}});
            printf('%.17g ', Y.'); printf('\\n%s\\n', jsonencode(label));
        end
    """
    lines = run("octave-cli", "--norc", "--no-history", "--eval", script, cwd=tmp_path).split("\n")
    assert len(lines) == 9
    for numbers, labels in zip(lines[:8:2], lines[1::2], strict=True):
        labels = json.loads(labels) if model.classes else None
        assert_agrees(model, data, np.array(numbers.split(), float), labels)


def evaluate(equation, row):
    """Follow the equation as a reader would, comments included."""
    text, known, answers = r'("(?:[^"\\]|\\.)*")', dict(vars(math)), []
    known["exp"] = np.exp  # which may be infinite
    seen = {(n, v) for n, v in re.findall(f"if {text} is ({text[1:-1]}|missing)", equation)}
    for name, codes in re.findall(f"# {text} is missing where it is (.*)", equation):
        if row[json.loads(name)] in map(json.loads, codes.split(" or ")):
            row[json.loads(name)] = None
    ends = re.findall(rf"if {text} is (below|above) a limit .* takes it as (\S+)", equation)
    ends = {(name, side): end for name, side, end in ends}
    sides = {-math.inf: "below", math.inf: "above"}
    for line in equation.split("\n"):
        if found := re.fullmatch(rf"(x\d+) = \({text}(.*?)  #.*", line):
            value = row[json.loads(found[2])]
            value = ends[found[2], sides[value]] if value in sides else value
            known[found[1]] = 0 if value is None else eval(f"({value}{found[3]}")
        elif found := re.fullmatch(rf"(x\d+) = 1 if {text} is (below|above) a limit.*", line):
            known[found[1]] = sides.get(row[json.loads(found[2])]) == found[3]
        elif found := re.fullmatch(rf"(x\d+) = 1 if {text} is (.*) else 0(?:  # (\S+) .*)?", line):
            value = row[json.loads(found[2])]
            spelt = json.dumps(str(value), ensure_ascii=not str(value).isprintable())
            spelt = "missing" if value is None else spelt.replace("RED", "red")
            spelt = "missing" if value == "NA" and (found[2], spelt) not in seen else spelt
            is_unseen = found[4] and (found[2], spelt) not in seen
            known[found[1]] = float(found[4]) if is_unseen else spelt == found[3]
        elif re.match(r"\w+ = ", line):
            exec(line, known)
        elif line and not line.startswith("#"):
            answers.append(eval(line.rpartition(" = ")[2], known))
    return answers


def test_equation(case):
    check_equation(*case)


def check_equation(model, data):
    equation = export(model, "equation").decode()
    assert equation.replace("\n", "").isprintable()
    typed = dict(data)
    for part in (part for part in model.inputs if isinstance(part, Number)):
        values = (plain(part, cell) for cell in data[part.name])
        typed[part.name] = [None if math.isnan(value) else value for value in values]
    numbers = [evaluate(equation, dict(zip(data, row, strict=True))) for row in rows_of(typed)]
    assert_agrees(model, data, numbers, rtol=1e-9)


def check_every_form(model, data, folder):
    assert_agrees(model, data, (m := as_module(model)).get("predict_proba", m["predict"])(data))
    check_onnx(model, data)
    check_equation(model, data)
    if shutil.which("cc"):
        check_c(model, data, folder)
    if shutil.which("octave-cli"):
        check_matlab(model, data, folder)


def test_every_form_keeps_apart_labels_that_differ_in_case(tmp_path):
    model = build([category("label", ["MPa", "mPa", "red"])], [number("y")], [("tanh", 3)])
    data = {"label": ["MPa", "mPa", "MPA", "psi", "RED", "red"]}
    assert len(set(model.predict(data))) == 4
    assert_agrees(model, data, as_module(model)["predict"](data))
    if shutil.which("cc"):
        check_c(model, data, tmp_path)
    if shutil.which("octave-cli"):
        check_matlab(model, data, tmp_path)


@settings(max_examples=3, phases=[Phase.generate])
@given(st.data())
def test_every_form_agrees_with_predict_on_models_of_every_kind(tmp_path_factory, plugin, source):
    data, models = source.draw(cases())
    for model in models:
        assert model.columns == list(data) and "unseen" not in str(model.doubts(data))
        check_every_form(model, data, tmp_path_factory.mktemp("forms"))


def test_every_installed_activation_exports_and_so_does_a_plugin_s(plugin, tmp_path):
    units = [unit.name for unit in registry().components("activation") if not unit.softmax]
    members = [RICH[2] | {"activation": name, "hidden": [4]} for name in units]
    assert plugin in units
    check_every_form(build(MIXED, [number("y")], members, list(MIXED_ROWS)), MIXED_ROWS, tmp_path)


def test_a_small_network_s_equation_is_short():
    model = CASES["plain"][0].model_copy(deep=True)
    model.members[0].weights = [2.0, -0.5, 1.0, 0.25, 3.0, -4.0, 0.5]
    assert export(model, "equation").decode().split("\n")[3:] == [
        'x1 = ("x" - 150.0) / 30  # trained on 100 to 200; 0 if missing',
        "",
        "# Network",
        "h1 = tanh(1 + 2*x1)",
        "h2 = tanh(0.25 - 0.5*x1)",
        "y1 = 0.5 + 3*h1 - 4*h2",
        "",
        "# Prediction",
        '"y" = 8500 + 1500*y1',
        "",
    ]
