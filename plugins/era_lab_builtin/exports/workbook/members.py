"""The formulas that turn features into answers."""

from collections.abc import Iterator

from era_lab.exporting import Classes, FittedModel, Layer, decoding, distinct_bases, networks, terms
from era_lab_builtin.exports.workbook.working import Working, number, span, spelt


def answers(sheet: Working, model: FittedModel, features: list[str]) -> dict[str, str]:
    """Add the columns, and return the cell of each answer under its title."""
    bases = [features]
    for count, basis in enumerate(distinct_bases(model), 1):
        known = list(features)
        for place, term in enumerate(terms(basis, len(features)), 1):
            known.append(sheet.add(f"basis {count}, term {place}", spelt(term, known)))
        bases.append(known[len(features) :])

    shared = []
    for count, (place, layers, share) in enumerate(networks(model), 1):
        units = bases[place]
        for depth, layer in enumerate(layers, 1):
            sources = [units, bases[place]] if layer.is_direct else [units]
            units = _layer(sheet, f"network {count}, layer {depth}", layer, sources)
        shared.append([f"{number(share)}*{unit}" for unit in units])
    means = [sheet.add("mean", "+".join(parts)) for parts in zip(*shared, strict=True)]

    if model.classes is not None:
        return _classified(sheet, model.classes, means)
    found = {}
    for target, mean in zip(model.amounts, means, strict=True):
        title = f"predicted_{target.name}"
        found[title] = sheet.add(title, spelt(decoding(target), [mean]))
    return found


def _sums(sheet: Working, title: str, layer: Layer, sources: list[list[str]]) -> Iterator[str]:
    for count, (weights, bias) in enumerate(zip(layer.weights, layer.biases, strict=True), 1):
        parts, left = [number(bias)], weights.tolist()
        for cells in sources:
            kept = sheet.keep(f"{title}, unit {count}", left[: len(cells)])
            left = left[len(cells) :]
            parts.append(f"SUMPRODUCT({span(cells)},{kept})")
        yield "+".join(parts)


def _layer(sheet: Working, title: str, layer: Layer, sources: list[list[str]]) -> list[str]:
    formula, sums = layer.formula, _sums(sheet, title, layer, sources)
    # A sum that the formula repeats has a column of its own.
    zs = [sheet.add(f"{title}, sum", z) if layer.repeats_its_sum else f"({z})" for z in sums]
    units = [sheet.add(f"{title}, unit {n}", spelt(formula, [z])) for n, z in enumerate(zs, 1)]
    if not layer.unit.softmax:
        return units
    powers = [sheet.add(f"{title}, power", f"EXP({z}-MAX({span(units)}))") for z in units]
    return [sheet.add(f"{title}, softmax", f"{power}/SUM({span(powers)})") for power in powers]


def _classified(sheet: Working, target: Classes, means: list[str]) -> dict[str, str]:
    if target.outputs == 1:
        formulas = [f"1-{means[0]}", means[0]]
    else:
        positive = [sheet.add("above zero", f"MAX({mean},1E-300)") for mean in means]
        formulas = [f"{cell}/SUM({span(positive)})" for cell in positive]
    titles = [f"probability_{label}" for label in target.labels]
    chances = list(map(sheet.add, titles, formulas))
    classes, title = sheet.keep("classes", target.classes), f"predicted_{target.name}"
    risks = chances
    if target.costs:
        pairs = zip(chances, target.costs, strict=True)
        risks = [sheet.add("expected cost of a miss", f"{p}*{number(cost)}") for p, cost in pairs]
    chosen = f"INDEX({classes},1,MATCH(MAX({span(risks)}),{span(risks)},0))"
    return {title: sheet.add(title, chosen)} | dict(zip(titles, chances, strict=True))
