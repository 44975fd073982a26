"""The rule by which a classifier turns probabilities into a class."""

from dataclasses import replace

from era_lab.errors import InputError, suggest
from era_lab.fitting.knowledge import KnowledgeOptions
from era_lab.fitting.tables.examples import Examples


def with_costs(examples: Examples, options: KnowledgeOptions) -> Examples:
    """Give the classes their costs. A threshold t is the same as costs of t and 1 - t."""
    classes, threshold, stated = examples.classes, options.threshold, dict(options.costs)
    if threshold is None and not stated:
        return examples
    if classes is None:
        raise InputError(
            f"A threshold and costs are for classes, but '{examples.targets[0].name}' holds "
            "amounts. If they are classes, set kind to classification."
        )
    labels = classes.labels
    if threshold is not None and len(labels) > 2:
        raise InputError(
            f"A threshold parts two classes, and '{classes.name}' has {len(labels)}. Give costs."
        )
    for label in stated:
        if label not in labels:
            raise InputError(f"The costs name {label!r:.60}, no class. {suggest(label, labels)}")
    costs = [stated.get(label, 1.0) for label in labels]
    if threshold is not None:
        costs = [threshold, 1.0 - threshold]
    return replace(examples, classes=classes.model_copy(update={"costs": costs}))
