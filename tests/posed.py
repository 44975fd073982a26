"""The first two steps of a fit, for tests of reading."""

from era_lab.fitting import posing
from era_lab.fitting.dynamics.logs import log_of
from era_lab.fitting.tables.examples import examples_of


def examples(X, y, options):
    return examples_of(posing.pose(X, y, options), options)


def log(u, y, options):
    return log_of(posing.pose(u, y, options, "u"))
