"""Whether an experiment's runs bear out what its scenario expects.

An expectation passes if the runs support it, and fails if they firmly contradict it. What lies
between is inconclusive, so that sampling noise neither fails a true claim nor passes a false one.
"""

import math
from collections.abc import Iterable, Iterator
from statistics import NormalDist
from typing import Literal, NamedTuple

from era_lab.analysis.figures import FIGURES, Ert, Figure
from era_lab.analysis.sample import Sample
from era_lab.scenarios.expectations import Bounds, Expectations
from era_lab.scenarios.experiment import MAX_RUNS

Status = Literal["pass", "inconclusive", "fail"]
Finding = tuple[Status, int | None]  # with the runs that would settle it

# One-sided levels: the chance of passing a comparison of equals, and of failing a true claim.
TO_SHOW, TO_REFUTE = 0.01, 0.0005
POWER = 0.9  # the chance that the advised runs settle a claim, if its figures are the truth


class Verdict(NamedTuple):
    figure: str
    expected: str
    measured: float
    status: Status
    runs_to_settle: int | None = None  # for an inconclusive one, if any number is likely to

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __str__(self) -> str:
        measured = "none" if math.isnan(self.measured) else f"{self.measured:.4g}"
        said = f"expected {self.figure} {self.expected}, measured {measured}"
        if self.status != "inconclusive":
            return said
        if self.runs_to_settle is None:
            return f"{said}; these runs do not tell how many would settle it"
        return f"{said}; about {self.runs_to_settle:,} runs would settle it"


def worst(statuses: Iterable[Status]) -> Status:
    order: list[Status] = ["pass", "inconclusive", "fail"]
    return max(statuses, key=order.index, default="pass")


def judge(expect: Expectations, result: Sample) -> list[Verdict]:
    return [v for name, bounds in expect.given.items() for v in _verdicts(name, bounds, result)]


def _verdicts(name: str, bounds: Bounds, result: Sample) -> Iterator[Verdict]:
    figure = FIGURES[name]
    value = figure.value(result)
    if str(bounds):
        yield Verdict(name, str(bounds), value, *_within_limits(figure, result, bounds))
    for side, rival_name in bounds.rivals.items():
        rival, claim = result.rivals.get(rival_name), f"{side.replace('_', ' ')} {rival_name}"
        if rival is None and rival_name not in result.experiment.rivals:
            continue  # it runs apart from its scenario, or the scenario has failed already
        if rival is None or not rival.is_complete:
            yield Verdict(name, f"{claim} (which did not finish)", value, "fail")
            continue
        own, rival = result.judged_with(rival)
        if side == "no_worse_than":
            margin = f" within {100 * bounds.within:g}%" if bounds.within else ""
            finding = _no_worse(figure, own, rival, bounds.within)
        else:
            margin = f" by {bounds.by:g}" if bounds.by else ""
            higher, lower = (own, rival) if side == "above" else (rival, own)
            finding = _exceeds(figure, higher, lower, bounds.by)
        expected = f"{claim} ({figure.value(rival):.4g}){margin}"
        yield Verdict(name, expected, figure.value(own), *finding)


def _within_limits(figure: Figure, result: Sample, bounds: Bounds) -> Finding:
    if math.isnan(value := figure.value(result)):
        return "fail", None
    if (limit := bounds.broken_by(value)) is None:
        return "pass", None  # which needs no interval, and so no SciPy
    low, high = figure.interval(result, 1 - 2 * TO_REFUTE)
    if not low <= limit <= high:
        return "fail", None
    z, end = _deviations(TO_REFUTE), low if limit < value else high
    if math.isinf(value):  # with no success, Wilson's greatest rate is z^2 / (runs + z^2)
        return "inconclusive", _rounded_up((result.runs + z * z) * limit / end) if end else None
    if end * limit * value > 0 and isinstance(figure, Ert):  # its interval is one of logarithms
        end, limit, value = map(math.log, (end, limit, value))
    deviations = z * (limit - value) / (end - value)
    return "inconclusive", _runs_to_reach(TO_REFUTE, deviations, result.runs)


def _exceeds(figure: Figure, higher: Sample, lower: Sample, margin: float) -> Finding:
    if math.isnan(gap := figure.value(higher) - figure.value(lower)):
        return "fail", None
    higher, lower = higher.paired_with(lower)
    if gap > 0 and gap >= margin:
        return _settled("pass", figure.p_above(higher, lower, margin), TO_SHOW, higher.runs)
    return _settled("fail", figure.p_above(lower, higher, -margin), TO_REFUTE, higher.runs)


def _no_worse(figure: Figure, result: Sample, rival: Sample, within: float) -> Finding:
    """This is a limit, which the rival's figure sets."""
    own, theirs = figure.value(result), figure.value(rival)
    if not math.isfinite(theirs) or math.isnan(own):  # one of them had no success
        return ("pass" if math.isfinite(own) else "fail"), None
    allowed = within * abs(theirs)
    if (theirs - own if figure.higher_is_better else own - theirs) <= allowed:
        return "pass", None
    higher, lower = (rival, result) if figure.higher_is_better else (result, rival)
    higher, lower = higher.paired_with(lower)
    return _settled("fail", figure.p_above(higher, lower, allowed), TO_REFUTE, higher.runs)


def _settled(status: Status, p: float, level: float, runs: int) -> Finding:
    if p < level:
        return status, None
    return "inconclusive", _runs_to_reach(level, _deviations(min(p, 0.5)), runs)


def _deviations(p: float) -> float:
    return -NormalDist().inv_cdf(p)


def _runs_to_reach(level: float, deviations: float, runs: int) -> int | None:
    """A gap, counted in standard errors, grows as the square root of the runs."""
    if not deviations > 0:
        return None
    growth = (_deviations(level) + _deviations(1 - POWER)) / deviations
    return _rounded_up(runs * growth * growth)


def _rounded_up(runs: float) -> int | None:
    """Two digits are more than the estimate deserves."""
    if runs > MAX_RUNS:
        return None
    unit: int = 10 ** max(int(math.log10(runs)) - 1, 0)
    return math.ceil(runs / unit) * unit
