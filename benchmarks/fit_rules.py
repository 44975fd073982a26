"""Takes each tuned rule of the default fit out in turn, and shows what it is worth.

    python benchmarks/fit_rules.py [RULE...] [--everywhere] [--splits 1]

A rule is measured on the tuning sets of `fit_quality.py` that it can touch, or `--everywhere`. Its
worth is the geometric mean of the test RMSE without it over the RMSE with it. A rule that is worth
under 1% and saves no time should go. One split of a few sets is itself uncertain by about that.
"""

import argparse
import warnings
from functools import cache
from itertools import chain, islice
from unittest import mock

import fit_quality as quality
import numpy as np
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from era_lab.fitting.tables.search import bases, recipes, relevance, training, tuning

SMALL = ["energy", "pendulum", "airquality", "wine"]
SKEWED = ["College", "spinach", "txhousing"]
WIDE = ["meats", "noise columns"]
LONGER = ["kin40k", "pumadyn32nm"]


def setting(module, **values):
    return mock.patch.multiple(module, **values)


def without_recipe(name):
    usual = recipes.racing
    return setting(recipes, racing=lambda *given: [r for r in usual(*given) if r.name != name])


RULES = {  # how to take each out, and the sets that it can touch
    "sparse-twins": (setting(tuning, MANY_FEATURES=np.inf), WIDE),
    "category-effects": (setting(training, MANY_CATEGORIES=np.inf), ["txhousing", "Sacramento"]),
    "close-fits": (setting(tuning, LOOSEST_FIT=np.inf), ["energy", "airfoil"]),
    "negligible-inputs": (setting(relevance, NEGLIGIBLE_IN_ERROR=0.0), [*WIDE, "pendulum"]),
    "taming": (setting(bases, HEAVY_TAIL=np.inf), SKEWED),
    "further-deals": (setting(tuning, DEALS=1), ["airquality", "spinach", "meats"]),
    "short-trials": (setting(tuning, SHORT_TRIAL=1.0), LONGER),
    "noisy-saving": (setting(tuning, NOISY_SAVING=0.0), LONGER),
    **{
        f"recipe-{name}": (without_recipe(name), SMALL)
        for name in ("quadratic", "stepped", "normalised", "threshold", "ramped", "deep")
    },
}


def tuning_sets(splits):
    sets = {
        name: list(islice(parts, splits))
        for name, parts in chain(quality.frames(), quality.numbers())
        if name in quality.TUNING
    }
    noisy = quality.fifths(*make_friedman1(500, n_features=50, noise=1.0, random_state=0))
    return sets | {"noise columns": list(islice(noisy, splits))}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rules", nargs="*", default=list(RULES))
    parser.add_argument("--everywhere", action="store_true")
    parser.add_argument("--splits", type=int, default=1)
    asked = parser.parse_args()
    sets = tuning_sets(asked.splits)

    def measure(name):
        return quality.measure(quality.era, sets[name], is_classes=False)

    measure("spinach")  # imports and compiles
    usual = cache(measure)
    print(f"{'without':20}{'RMSE':>7}{'CPU':>7}")
    for rule in asked.rules:
        removal, touched = RULES[rule]
        names = list(sets) if asked.everywhere else touched
        with_it = [usual(name) for name in names]
        with removal:
            ratios = np.divide([measure(name) for name in names], with_it)
        error, seconds = np.exp(np.log(ratios).mean(axis=0))
        each = ", ".join(f"{n} {ratio:.3f}" for n, ratio in zip(names, ratios[:, 0], strict=True))
        print(f"{rule:20}{error:7.3f}{seconds:7.2f}   {each}", flush=True)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        main()
