import numpy as np
import pytest
from known_models import correlated, quadratic, uniform

from era_lab import InputError


@pytest.fixture(scope="module")
def hill():
    columns = uniform("ab") | {"metal": np.resize(["lead", "tin", "zinc"], 1000)}

    def height(a, b, metal):
        return (metal == "tin") * (1 + 0.4 * a) + (metal == "zinc") / 2 - a**2 - (b + 0.3) ** 2

    return quadratic(columns, height)


def test_the_top_is_found_with_its_category_and_interval(hill):
    best = hill.optimise("max")
    assert best.inputs == pytest.approx({"a": 0.2, "b": -0.3, "metal": "tin"}, abs=1e-3)
    row = {name: [value] for name, value in best.inputs.items()}
    assert best.prediction == pytest.approx(1.04) == hill.predict(row).item()
    assert best.interval == pytest.approx(np.ravel(hill.interval(row)))
    assert best.doubts == best.at_limits == []


def test_limits_are_kept(hill):
    best = hill.optimise(
        "max", bounds={"a": (0.5, None), "metal": ["lead", "zinc"]}, fixed={"b": 0}
    )
    assert best.inputs == pytest.approx({"a": 0.5, "b": 0, "metal": "zinc"})
    assert best.at_limits == ["a"]


def test_a_value_is_hit_or_the_miss_is_told(hill):
    assert hill.optimise(0.25).prediction == pytest.approx(0.25, abs=1e-5)
    best = hill.optimise(5)
    assert best.doubts == ["y gets no nearer to 5 than 1.04"]


def test_the_search_stays_with_the_data_unless_told_otherwise():
    model = quadratic(correlated(), lambda a, b: a - b)
    best = model.optimise("max", bounds={"a": (-9, 9)})
    assert 0.1 < best.prediction < 0.2 and not best.doubts
    free = model.optimise("max", bounds={"a": (-9, 9)}, extrapolate=True)
    assert free.inputs == pytest.approx({"a": 9, "b": model.inputs[1].low}) and free.doubts


def test_the_best_of_several_thin_clusters_is_found():
    a, noise = uniform("an", 1200).values()
    level = np.resize([0, 1, 2, 3], len(a))
    columns = {"a": a + 4 * level, "b": np.where(level % 2, a, -a) + noise / 50 + 4 * (level > 1)}
    model = quadratic(columns, lambda a, b: b + 0.1 * a)
    best = model.optimise("max")
    assert best.prediction >= model.predict(columns).max() - 1e-3 and not best.doubts


def test_independent_inputs_may_all_go_to_their_limits():
    best = quadratic(uniform("abcd", 300), lambda a, b, c, d: a + b - c + d).optimise("max")
    assert best.at_limits == list("abcd")


def test_a_fixed_value_beyond_the_data_is_kept_and_doubted(hill):
    best = hill.optimise("min", fixed={"a": 3})
    assert best.inputs["a"] == 3 and "outside the training range" in best.doubts[0]


def test_a_column_of_zeros_and_ones_is_a_switch():
    columns = uniform("a") | {"on": np.resize([0.0, 1.0], 1000)}
    model = quadratic(columns, lambda a, on: [a, on + a / 100])
    assert model.optimise(0.6, target="z").inputs["on"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "best"}, "'max', 'min' or a number"),
        ({"goal": np.nan}, "'max', 'min' or a number"),
        ({"fixed": {"c": 1}}, "no input 'c'. It has: a, b, metal"),
        ({"fixed": {"a": "fast"}}, "'a' takes a number"),
        ({"fixed": {"metal": "gold"}}, "no category 'gold'. It has: lead, tin, zinc"),
        ({"fixed": {"a": 1e300}}, "overflows"),
        ({"fixed": {"a": 0}, "bounds": {"a": (0, 1)}}, "both fixed and bounded"),
        ({"bounds": {"a": (1, 0)}}, "run backwards"),
        ({"bounds": {"a": 1}}, r"must be \(low, high\)"),
        ({"bounds": [(0, 1), (0, 1)]}, "dict"),
        ({"bounds": {"metal": []}}, "at least one category"),
        ({"target": "w"}, "no target 'w'"),
    ],
)
def test_bad_requests_are_explained(hill, arguments, message):
    with pytest.raises(InputError, match=message):
        hill.optimise(**{"goal": "max"} | arguments)
