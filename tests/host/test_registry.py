import json

import pytest

import era_lab
from era_lab.host.registry import load_file, registry
from era_lab.plugin import optimiser

METHOD = """
from era_lab.plugin import Component, hookimpl, optimiser

@optimiser("{name}")
def method(run, w, options):
    while run.next_epoch():
        w -= {rate} * run.error_and_gradient(w)[1]
"""


def method(name="mine", rate=1.0):
    return METHOD.format(name=name, rate=rate)


def listed(command):
    return {p["name"]: p for p in json.loads(command("plugins", "list", "--json")[1])["plugins"]}


def test_a_module_offers_what_it_declares_but_not_what_it_imports(distribute, command):
    borrowed = (
        "from era_lab_builtin.optimisers.first_order.backpropagation import bp\nprint('hello')"
    )
    distribute("my-plugin", method() + borrowed, "2.5")
    assert listed(command)["my-plugin"] == {
        "name": "my-plugin",
        "version": "2.5",
        "state": "loaded",
        "components": [{"kind": "optimiser", "name": "mine"}],
        "problems": [],
    }
    assert "from my-plugin" in command("show", "mine")[1]


def test_hooks_decide_what_a_plugin_offers(distribute):
    hook = """
@hookimpl
def era_lab_optimisers():
    return [optimiser(f"mine-{n}")(method.function) for n in (1, 2)]
"""
    distribute("my-plugin", method() + hook)
    assert [c.name for c in registry().installed("My_Plugin")[0].components] == ["mine-1", "mine-2"]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("\nimport absent", "broken.py, line 2: ModuleNotFoundError: No module named 'absent'"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "offers no component"),
        (method() + "ERA_LAB_API = 2", "version 2 of the plugin API"),
        ("from era_lab.plugin import later\nERA_LAB_API = 2", "version 2 of the plugin API"),
        (method("bfgs"), "era-lab has that name already"),
        (method("My Method"), "cannot be a name"),
        (method() + "@hookimpl\ndef era_lab_optimizers(): ...", "unknown hook"),
        (method() + "@hookimpl\ndef era_lab_tasks(): return [method]", "which is no task"),
        (method().replace(", options", ""), "a function of (run, w, options)"),
        (method().replace('("mine")', ""), "needs a name"),
        (method() + "from era_lab.plugin import compiled\nmethod = compiled(method)", "lower"),
    ],
)
def test_a_broken_plugin_is_listed_and_stops_nothing_else(distribute, command, source, problem):
    distribute("broken", source)
    distribute("sound", method("sound"))
    plugins = listed(command)
    assert problem in plugins["broken"]["problems"][0]
    assert plugins["sound"]["components"]
    assert registry().provider(registry().get("optimiser", "bfgs")).distribution == "era-lab"
    assert problem in command("plugins", "list")[1]
    assert command("plugins", "check", "broken")[0] == 1


def test_a_disabled_plugin_is_never_imported(distribute, command, tmp_path):
    distribute("my-plugin", method() + "open('imported', 'w').close()")
    assert command("plugins", "disable", "my-plugin")[0] == 0
    assert listed(command)["my-plugin"]["state"] == "disabled"
    status, _, errors = command("run", "--task", "xor", "--optimiser", "mine")
    assert status == 2
    assert "era-lab plugins enable my-plugin" in errors
    assert not (tmp_path / "imported").exists()
    assert command("plugins", "enable", "my-plugin")[0] == 0
    assert listed(command)["my-plugin"]["state"] == "loaded"


def test_loading_a_file_again_reads_it_and_its_neighbours_again(write):
    path, errors = write("mine.py", "from rates import RATE" + method(rate="RATE")), []
    for rate in (1, 2):  # the same length, within a second
        write("rates.py", f"RATE = {rate}")
        load_file(path)
        mine, built_in = (
            era_lab.run("xor", o, runs=1, max_efes=5) for o in ("mine", f"bp:rate={rate}")
        )
        assert mine.errors == pytest.approx(built_in.errors)
        errors.append(mine.errors[0])
    assert errors[0] != errors[1]
    assert registry().files == [path]


def test_a_file_may_register_its_components_itself(write):
    plugin = load_file(write("mine.py", method() + "import era_lab\nera_lab.register(method)"))
    assert [c.name for c in plugin.components] == ["mine"]
    assert registry().problems == []


def test_a_file_that_is_missing_or_takes_a_name_is_refused(write):
    with pytest.raises(era_lab.InputError, match="no Python file"):
        load_file("absent.py")
    with pytest.raises(era_lab.InputError, match="era-lab has that name"):
        load_file(write("mine.py", method("bfgs")))


def test_a_notebook_may_register_a_name_again_but_not_a_built_in_one():
    for _ in range(2):
        latest = era_lab.register(optimiser("mine")(lambda run, w, options: None))
    assert registry().get("optimiser", "mine") is latest
    with pytest.raises(era_lab.InputError, match="era-lab has that name"):
        era_lab.register(optimiser("lm")(latest.function))
    with pytest.raises(era_lab.InputError, match="Decorate it"):
        era_lab.register(latest.function)


@pytest.mark.parametrize("line", ["", 'plugins = ["mine.py"]', 'plugins = ["mine"]'])
def test_a_scenario_alone_loads_no_code(write, command, tmp_path, line):
    write("mine.py", method() + "open('imported', 'w').close()")
    write("study.toml", f'{line}\n[[experiment]]\ntask = "xor"\noptimiser = "mine"')
    assert command("run", "study.toml")[0] == 2
    assert not (tmp_path / "imported").exists()


HEAD = "import numpy as np\nfrom era_lab.plugin import *\n"
AS_OPTIMISER = HEAD + '@optimiser("bad")\ndef bad(run, w, options):\n    '
AS_TASK = HEAD + '@task("bad")\ndef bad(options):\n    '
AS_STEP = HEAD + '@line_search("bad")\ndef bad(line, options):\n    '


@pytest.mark.parametrize(
    ("kind", "source", "reason"),
    [
        ("optimiser", AS_OPTIMISER + "1 / 0", "ZeroDivisionError"),
        ("optimiser", AS_OPTIMISER + "raise SystemExit", "SystemExit"),
        ("optimiser", AS_OPTIMISER + "run.error(w[:2])", "size"),
        ("optimiser", AS_OPTIMISER + "while run.next_epoch(): run.error(w * np.nan)", "finite"),
        ("optimiser", AS_OPTIMISER + "pass\nERA_LAB_API = 99", "version 99"),
        ("optimiser", "import absent\n" + AS_OPTIMISER + "pass", "absent"),
        ("step", AS_STEP + "return np.nan", "non-finite"),
        ("step", AS_STEP + "return np.ones(2)", "TypeError"),
        ("step", AS_STEP + "pass", "None"),
        ("strategy", HEAD + 'bad = strategy("bad")(lambda run, w, options: [][0])', "IndexError"),
        ("task", AS_TASK + "raise OSError('no data')", "no data"),
        ("task", AS_TASK + "return 3", "not a Network"),
        ("task", AS_TASK + "return Function(np.sum, lambda w: np.ones(3), size=2)", "shape"),
        ("task", AS_TASK + "return Function(lambda w: np.nan, size=2)", "finite"),
    ],
)
def test_a_faulty_plugin_fails_only_its_own_experiment(
    distribute, write, command, kind, source, reason
):
    distribute("faulty", source)
    parts = {"task": "xor", "optimiser": "bfgs"}
    tables = [
        "".join(f'{k} = "{v}"\n' for k, v in p.items()) for p in (parts | {kind: "bad"}, parts)
    ]
    write("study.toml", "runs = 4\n" + "".join(f"[[experiment]]\n{table}" for table in tables))
    status, output, _ = command("run", "study.toml", "--json")
    assert status == 1
    assert json.loads(output)["experiments"][-1]["runs"] == 4
    _, output, errors = command("run", "study.toml")
    (line, *_) = [
        line for line in (output + errors).splitlines() if reason in line and "bad" in line
    ]
    assert "raised" not in line or f"{kind} 'bad' raised" in line
    assert "Traceback" not in output + errors


def test_a_heading_gathers_components_of_its_own_kind_only():
    def names(kind):
        return [part.name for part in registry().grouped(kind).get("global search", [])]

    assert "griewank" in names("strategy")
    assert names("task") == []
