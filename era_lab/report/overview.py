"""What a report says of all its tasks together: profiles, and published against measured."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count

import numpy as np

from era_lab.analysis.figures import FIGURES
from era_lab.analysis.names import method_keys, method_name, short_names
from era_lab.analysis.ranking import Leagues, Rank
from era_lab.analysis.result import Result
from era_lab.charts.description import (
    COLOURS,
    GREY,
    LARGEST,
    Axis,
    Chart,
    Ink,
    Mark,
    Panel,
    band,
    extent,
    stairs,
)
from era_lab.report.standings import CRITERION_NAMES
from era_lab.scenarios.expectations import COSTS
from era_lab.scenarios.experiment import Experiment

PUBLISHED = ("success", "median_efes", "mean_evaluations", "test_error")
LEAST_FACTOR = 1.5  # that a profile's axis reaches
ROOM = 1.3  # the factor by which it goes beyond the worst method


class Overview:
    """Keeps a few numbers of each result, so that its runs need not stay in memory."""

    def __init__(self) -> None:
        self.leagues = Leagues()
        self._points: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(dict)
        self._inks: dict[Hashable, Ink] = {}
        self._ranked: dict[str, tuple[Experiment, Ink]] = {}  # by the names that leagues use

    def add(self, contest: Sequence[Result]) -> dict[Result, Ink]:
        """Enter one task's methods, and return the ink that each has throughout the report."""
        self.leagues.add(contest)
        keys, inks = method_keys([result.experiment for result in contest]), {}
        for key, result in zip(keys, contest, strict=True):
            if key not in self._inks:
                self._inks[key] = self._new_ink([self._inks[k] for k in keys if k in self._inks])
            inks[result] = self._inks[key]
            self._ranked.setdefault(
                method_name(result.experiment), (result.experiment, inks[result])
            )
            self._add_published(result)
        return inks

    def _new_ink(self, rivals: Sequence[Ink]) -> Ink:
        """Take an ink that no method has, in a colour that the fewest of its rivals have."""
        taken, uses = set(self._inks.values()), Counter(ink.colour for ink in rivals)
        fewest = min(uses[colour] for colour in COLOURS)
        inks = map(Ink.of_method, count())
        return next(ink for ink in inks if ink not in taken and uses[ink.colour] == fewest)

    def _add_published(self, result: Result) -> None:
        if result.is_complete and (published := result.experiment.published):
            for name in PUBLISHED:
                printed, measured = getattr(published, name), FIGURES[name].value(result)
                if printed is not None and math.isfinite(measured):
                    self._points[name].setdefault(published.source, []).append((printed, measured))

    def charts(self) -> Iterator[Chart]:
        rankings = self.leagues.rankings()
        if costs := {name: rankings[name] for name in COSTS if name in rankings}:
            yield self._profiles(costs)
        if self._points:
            yield self._published()

    def _published(self) -> Chart:
        sources = dict.fromkeys(source for points in self._points.values() for source in points)
        legend = {
            source: Ink(COLOURS[number % len(COLOURS)], "dots", opacity=0.6)
            for number, source in enumerate(sources)
        }
        panels = []
        for name in (name for name in PUBLISHED if name in self._points):
            is_share, marks = name == "success", []
            for source, points in self._points[name].items():
                x, y = np.transpose(points) * (100 if is_share else 1)
                marks.append(Mark(x, y, legend[source]))
            limits = extent([values for m in marks for values in (m.x, m.y)], not is_share)
            axes = (Axis(label, not is_share, limits) for label in ("published", "measured"))
            diagonal = Mark(limits, limits, Ink(GREY, width=0.8))
            title = "success %" if is_share else FIGURES[name].label
            panels.append(Panel(title, next(axes), next(axes), [diagonal, *marks]))
        caption = "One point for each experiment. On the line, the two figures agree."
        return Chart("published", "Published against measured", caption, panels, legend)

    def _profiles(self, rankings: dict[str, list[Rank]]) -> Chart:
        ranked = [rank.method for rank in next(iter(rankings.values()))]
        drawn = {method: self._ranked[method] for method in ranked[: len(COLOURS)]}
        names = short_names([experiment for experiment, _ in drawn.values()])
        inks = {method: ink for method, (_, ink) in drawn.items()}
        panels = []
        for name, ranking in rankings.items():
            if ranks := [rank for rank in ranking if rank.method in drawn]:
                _, worst = extent([[LEAST_FACTOR], *(rank.ratios[:, 0] for rank in ranks)], True)
                x = Axis(f"{CRITERION_NAMES[name]} / the task's best", True, (1.0, ROOM * worst))
                bands, lines = zip(*(_profile(r, inks[r.method]) for r in ranks), strict=True)
                panels.append(Panel("", x, Axis("% of tasks", limits=(-2, 102)), bands + lines))
        caption = (
            "The share of tasks on which a method is within each factor of the best. "
            "A band runs between the profiles of the two ends of its costs' 95% intervals."
        )
        if len(ranked) > len(drawn):
            caption += f" The best {len(drawn)} of {len(ranked)} methods are drawn."
        legend = dict(zip(names, inks.values(), strict=True))
        return Chart("profiles", "Performance profiles", caption, panels, legend)


def _profile(rank: Rank, ink: Ink) -> tuple[Mark, Mark]:
    factors = np.unique(np.r_[1, rank.ratios[np.isfinite(rank.ratios)].clip(min=1), LARGEST])
    shares = 100 * (rank.ratios[:, :, None] <= factors).mean(axis=0)
    (x, measured), (_, most), (_, least) = (stairs(factors, share) for share in shares)
    return band(x, least, most, ink), Mark(x, measured, ink)
