from pathlib import Path
from typing import Literal, Self

import pydantic

from era_lab.plugin import Hidden, InputError, Network, NetworkOptions, option, task
from era_lab_builtin.tasks.proben1_files import locate, read_proben1

PETALAS_HIDDEN = {"cancer": (4, 2), "diabetes": (2, 2), "heart": (8,)}
OTHER_HIDDEN = (8,)


class Proben1(NetworkOptions.with_defaults(loss="mse")):  # type: ignore[misc]
    hidden: Hidden | None = option(
        None, "Units in each hidden layer. By default those of Petalas 2004, or 8."
    )
    set: str | None = option(None, "A named set, such as cancer1.")
    file: Path | None = option(None, "Any file in PROBEN1's format, in place of a named set.")
    test_on: Literal["test", "validation"] = option("test", "The split that gives the test error.")

    @pydantic.model_validator(mode="after")
    def _has_one_source(self) -> Self:
        # No set is the default, so that nothing is downloaded unless it is asked for by name.
        if (self.set is None) == (self.file is None):
            raise ValueError("give either a set, as in proben1:set=cancer1, or a file")
        return self


@task("proben1", Proben1, goal=0.01)
def proben1(options: Proben1) -> Network:
    """A problem from Prechelt's PROBEN1 collection, trained on its training split.

    The test error is the share of patterns misclassified, or for real outputs their mean squared
    error. Named sets are read from $ERA_LAB_DATA/proben1, or else downloaded once: cancer1,
    diabetes1, heart1, card1, glass1, building1, flare1 and thyroid1.
    Source: L. Prechelt, PROBEN1, Technical Report 21/94, Universitaet Karlsruhe, 1994.
    Cancer data: Dr. William H. Wolberg, University of Wisconsin Hospitals, Madison.
    Heart data: Andras Janosi, William Steinbrunn, Matthias Pfisterer and Robert Detrano.
    """
    path = locate(str(options.set)) if options.file is None else options.file.expanduser()
    data = read_proben1(path)
    held_out = data.splits[options.test_on]
    if options.test_on == "validation" and len(held_out.inputs) == 0:
        raise InputError(f"{path} has no validation examples.")
    usual = PETALAS_HIDDEN.get(path.stem.lower().rstrip("123"), OTHER_HIDDEN)
    network: Network = options.network(
        *data.splits["training"],
        hidden=usual if options.hidden is None else options.hidden,
        test=held_out if len(held_out.inputs) else None,
        has_classes=data.is_classification,
    )
    return network
