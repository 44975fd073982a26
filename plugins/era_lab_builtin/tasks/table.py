from pathlib import Path
from typing import Literal

from era_lab import plugin
from era_lab.plugin import REQUIRED, Network, NetworkOptions, option, task

Usual = NetworkOptions.with_defaults(hidden=(10,), activation="tanh", init="glorot")
READING = {"target", "inputs", "ignore", "group", "time", "categorical", "kind", "holdout"}
READING |= {"validation", "missing", "skip", "header", "decimal", "sheet", "encoding"}


class OwnTable(Usual):  # type: ignore[misc, valid-type]
    file: Path = option(REQUIRED, "A text file, a workbook, or a MAT, ARFF, Parquet or .npy file.")
    target: str | int | None = option(
        None, "The column to predict, by name or position; a,b for several. By default the last."
    )
    inputs: str | int | None = option(None, "The columns to predict from. By default all others.")
    ignore: str | int | None = option(None, "Columns to leave out, as a,b.")
    group: str | int | None = option(None, "A column whose equal values mark related rows.")
    time: str | int | None = option(None, "A column of times. The test then takes blocks of rows.")
    categorical: str | int | None = option(None, "Columns of categories that look like numbers.")
    kind: Literal["auto", "regression", "classification"] = option(
        "auto", "With auto, a target of text or of two whole numbers holds classes."
    )
    output: Literal["sigmoid", "tanh", "linear"] | None = option(
        None, "The output units. By default sigmoid for classes, and otherwise linear."
    )
    holdout: float = option(0.2, "The share of rows kept for the test.", at_least=0, at_most=0.9)
    validation: float = option(
        0.0, "The share of the other rows kept for early stopping.", at_least=0, at_most=0.9
    )
    split: int = option(0, "The seed that decides which rows are kept out.", at_least=0)
    missing: str | float | None = option(
        None, "Codes for a missing value, as -9999,-999; or none. By default the values tell."
    )
    skip: int | None = option(None, "How many lines lie above the table's first.", at_least=0)
    header: bool | None = option(None, "Whether the file names its columns, if its rows mislead.")
    decimal: Literal[".", ","] | None = option(None, "The decimal mark, if the numbers mislead.")
    sheet: str | None = option(None, "The sheet of a workbook. By default the first.")
    encoding: str | None = option(None, "The encoding of a text file, such as shift_jis or cp1251.")


@task("table", OwnTable)
def table(options: OwnTable) -> Network:
    """A table of your own, read, scaled and encoded as `era-lab fit` does it.

    Numeric targets have variance 1, so E = 0.5 is the error of predicting their mean. The test
    error is the share of held-out rows misclassified, or their mean squared error over that
    variance.
    """
    reading = options.model_dump(include=READING)
    rows = plugin.encode_table(options.file.expanduser(), seed=options.split, **reading)
    network: Network = options.network(
        *rows.training,
        output=options.output or ("sigmoid" if rows.has_classes else "linear"),
        validation=rows.validation,
        test=rows.test,
        has_classes=rows.has_classes,
    )
    return network
