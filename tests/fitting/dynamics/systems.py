"""A small known system, and hand-made models that use every part of the model file."""

import warnings

import numpy as np
from scipy import signal

from era_lab.models.dynamic.members import NarxMember
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.encoding import Number
from era_lab.network.recurrent.structure import Structure, lagged

QUICK = {"effort": 0.01, "jobs": 1}


def record(seed, count=300, delay=1, noise=0.02):
    """A saturating input, a dead time and a resonance. The output's spread is about 0.8."""
    random = np.random.default_rng(seed)
    u = np.repeat(random.uniform(-1, 1, count), 4)[:count]
    y = signal.lfilter([0] * delay + [0.3], [1, -1.2, 0.5], np.tanh(2 * u))
    return u, y + noise * random.standard_normal(count)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def made(inputs, outputs):
    random, members = np.random.default_rng(inputs), []
    shapes = [(2, 3, 1, [(0, 1, 1)], [0.5, 0.25]), (1, 0, 0, [], [1.0]), (3, 2, 4, [], [0.1] * 3)]
    for share, (lags, hidden, delay, products, gains) in zip((0.5, 0.3, 0.2), shapes, strict=True):
        taps = lagged(outputs, lags, [delay] * inputs, 2)
        size = Structure(outputs, taps, hidden, tuple(products)).size
        members.append(
            NarxMember(
                share=share,
                taps=taps,
                products=products,
                hidden=hidden,
                low=[-0.6] * outputs,
                high=[2.0] * outputs,
                gains=gains,
                weights=random.normal(0, 0.25, size).tolist(),
            )
        )
    members[0].moving_average = [0.4, -0.2]
    members[2].moving_average = [-0.3, 0.0, 0.1]
    members[2].log_rates = [0.9] * outputs  # some of the outputs in `case` have no logarithm
    names = [f'*/ """ %{k}' for k in range(inputs + outputs)]  # each could end a comment
    parts = [Number(name=n, centre=k, scale=k + 2, low=-99, high=99) for k, n in enumerate(names)]
    return DynamicModel(
        columns=names, inputs=parts[:inputs], targets=parts[inputs:], members=members
    )


def case(inputs, outputs, is_coded=False):
    """Return a model, its inputs, first outputs with a gap, and the simulation as a matrix."""
    model, random = made(inputs, outputs), np.random.default_rng(1)
    u, start = 3 * random.normal(size=(40, inputs)), 3 * random.normal(size=(12, outputs))
    start[8, 0] = np.nan
    start[5, 0], model.plausible = 1e3, [(None, 50.0)] * outputs
    u[20] = u[19]
    if outputs > 1:  # limits that some of the run would pass
        with warnings.catch_warnings(action="ignore"):
            free = model.simulate(u, start)[12:, 1]
        model.targets[1].floor, model.targets[1].ceiling = np.quantile(free, [0.2, 0.8]).tolist()
    with warnings.catch_warnings(action="ignore"):
        expected = model.simulate(u, start).reshape(40, outputs)
    if is_coded:  # a missing input keeps its last value
        for part in (*model.inputs, *model.targets):
            part.missing = [-9999.0, "off"]
        u[20], start[8, 0] = -9999, -9999
    return model, u, start, expected
