"""Strategies that give up some training error to do better on new data."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np

from era_lab.plugin import (
    Indices,
    Options,
    Run,
    Stop,
    Vector,
    dot,
    inverse_diagonal,
    option,
    strategy,
)

LEAST_DECAY = 1e-16  # a perfect fit would drive the estimate to zero
MOST_DECAY = 1e4  # and useless weights would drive it to infinity
SETTLED = 0.05  # a relative change in the decay that is not worth another stage
STAGE_EPOCHS = 30  # between estimates, for an optimiser that builds no Gauss-Newton model
ESTIMATE_EPOCHS = 3  # for one that does; each costs a factorisation and an inversion
MOST_PACES = 5  # between stages
FIRST_ESTIMATES = 2  # for a trained start


class Decay(Options):
    alpha: float = option(0.1, "The weights' prior precision over the noise's.", above=0)


class Bayes(Decay):
    pace: float = option(
        1.3, "The largest factor by which an epoch changes the decay.", above=1, at_most=100
    )
    groups: Literal["all", "inputs"] = option(
        "all", "One decay for all the weights; or one for each input and for each layer."
    )
    caution: float = option(1.0, "Multiplies the decay that the evidence asks for.", above=0)
    trained: bool = option(False, "The start is trained already, so set the decay from it at once.")

    def needs(self) -> frozenset[str]:
        return frozenset({"decays", "layers"} if self.groups == "inputs" else ())


def keep_stage_best(run: Run, w: Vector, options: Options) -> bool:
    """Make the lowest point of the regularised error the answer, however the run ends."""
    if run.stage_error < math.inf:
        error = run.stage_error - run.penalty(w)
        # Only rounding makes a sum of squares negative, but any other function may be so.
        run.choose(w, max(error, 0.0) if run.task.residual_count else error)
    return False


@strategy("decay", Decay, watch=keep_stage_best, regulariser=True)
def decay(run: Run, w: Vector, options: Decay) -> None:
    """Weight decay: a fixed penalty on the size of the weights.

    E + (alpha / m) w'w / 2, for m residuals
    The error reported is E alone, at the point where the sum is lowest.
    """
    run.set_decay(options.alpha * run.task.scale)
    run.watching = True
    run.choose(w, math.inf)
    run.minimise(w)
    keep_stage_best(run, w, options)


def weight_groups(run: Run) -> Indices:
    """Number each input's weights, each later layer's, each layer's biases, and the rest."""
    inputs, *layers = run.task.layers
    sizes = [layers[0]] * (inputs + 1)
    for below, units in pairwise(layers):
        sizes += [below * units, units]
    if others := run.task.size - sum(sizes):  # a direct path's, or an equation's unknowns
        sizes.append(others)
    return np.repeat(np.arange(len(sizes)), sizes)


def reestimate(run: Run, w: Vector, pace: float, options: Bayes) -> float:
    """Move the decays towards alpha / beta, by at most the factor `pace`. Return the largest move.

    The data determine a share 1 - decay inverse(H)[i, i] of weight i, and gamma is their sum. JJ'
    gives that sum as well as J'J does.
    """
    task, model = run.task, run.model
    decays = run.decay + run.decays if options.groups == "inputs" else np.array([run.decay])
    determined = np.ones(len(model.matrix))
    if model.factorise(0.0):
        inverse_diagonal(determined, model.factor)
        determined = np.clip(1.0 - decays * determined, 0.0, 1.0)
    gamma = determined.sum()
    variance = 2.0 * run.best_error / task.scale / max(task.observations - gamma, 1e-3)
    precision = gamma / max(dot(w, w), 1e-300)
    if options.groups == "inputs":  # one typical weight joins each group, which steadies small ones
        groups, typical = weight_groups(run), 1.0 / max(precision, 1e-300)
        precision = (
            (np.bincount(groups, determined) + 1.0) / (np.bincount(groups, w * w) + typical)
        )[groups]
    wanted = options.caution * task.scale * (1.0 if task.is_likelihood else variance) * precision
    paced = np.clip(np.clip(wanted, decays / pace, decays * pace), LEAST_DECAY, MOST_DECAY)
    run.set_decay(paced.min())
    if options.groups == "inputs":
        run.set_decays(paced - paced.min())
    return float(abs(paced / decays - 1.0).max())


def follow_evidence(run: Run, w: Vector, options: Bayes) -> bool:
    """Between the epochs of a Gauss-Newton method its model is at hand, so no J'J is built."""
    keep_stage_best(run, w, options)
    if run.model.shift == 0.0:  # nothing in this stage has called gauss_newton
        return False
    run.last_epoch += 1  # such a stage needs no end, which would only lose its damping
    if run.epochs % ESTIMATE_EPOCHS:
        return False
    reestimate(run, w, options.pace**ESTIMATE_EPOCHS, options)
    return False


@strategy("bayes", Bayes, needs=["gauss-newton"], watch=follow_evidence, regulariser=True)
def bayes(run: Run, w: Vector, options: Bayes) -> None:
    """Bayesian regularisation, as in MATLAB's trainbr: the evidence sets the weight decay.

    alpha = gamma / w'w and beta = (m - gamma) / r'r, for gamma effective weights and m residuals
    The decay is alpha / beta; with cross-entropy, beta = 1. It departs from the source in changing
    at a limited pace, since an untrained network would take the whole signal for noise.
    With groups=inputs each group has its own alpha, so that inputs which do not matter decay away:
    automatic relevance determination.
    Source: MacKay 1992, with the Gauss-Newton Hessian as in Foresee and Hagan 1997.
    """
    run.set_decay(options.alpha * run.task.scale)
    run.watching = True
    for _ in range(FIRST_ESTIMATES * options.trained):
        run.choose(w, run.gauss_newton(w) - run.penalty(w))
        if run.best_error < math.inf:
            reestimate(run, w, math.inf, options)
    if not options.trained:
        run.choose(w, math.inf)
    while run.active:
        first_epoch = run.epochs
        run.minimise(w, max_epochs=STAGE_EPOCHS)
        keep_stage_best(run, w, options)
        epochs = run.epochs - first_epoch
        was_cut_short = run.ended == Stop.FINISHED and epochs == STAGE_EPOCHS
        if not run.active or run.gauss_newton(w) == math.inf:
            break
        move = reestimate(run, w, options.pace ** min(max(epochs, 1), MOST_PACES), options)
        if epochs == 0 or (move < SETTLED and not was_cut_short):
            break
