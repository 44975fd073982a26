"""One small table, which the tests of reading save in many ways."""

import numpy as np
import pandas as pd
from posed import examples as pose

from era_lab.fitting.options import TableOptions

NAMES = ["flow", "Δp", "loss"]
VALUES = np.random.default_rng(0).uniform(1, 90, (12, 3)).round(2)
FRAME = pd.DataFrame(VALUES, columns=NAMES)


def body(separator=",", before=lambda i: ""):
    return "".join(before(i) + separator.join(map(str, row)) + "\n" for i, row in enumerate(VALUES))


HEADER = "flow,Δp,loss\n"
CSV = HEADER + body()


def assert_reads(path, names=NAMES, **options):
    problem = pose(path, None, TableOptions(**options))
    columns = [*map(problem.others.get, problem.inputs), *problem.targets]
    assert [column.name for column in columns] == names
    np.testing.assert_array_equal(np.transpose([column.numbers for column in columns]), VALUES)
    return " ".join(problem.notices)


def written(folder, text, name="a.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name
