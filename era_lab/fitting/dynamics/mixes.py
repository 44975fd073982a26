"""A mix is a list of members with their shares, as the model file holds them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.models.dynamic.members import NarxMember, blended, from_logarithms, to_logarithms
from era_lab.models.encoding import Number
from era_lab.network.recurrent.kernel import Simulator
from era_lab.network.recurrent.records import LEAD_IN, Records

Mix: TypeAlias = list[NarxMember]


def member_of(simulator: Simulator, weights: Vector) -> NarxMember:
    structure, w = simulator.structure, weights.copy()
    C, _, V = structure.matrices(w)
    C *= simulator.output_scale
    V *= simulator.output_scale
    return NarxMember(
        share=1.0,
        taps=list(structure.taps),
        products=list(structure.products),
        hidden=structure.hidden,
        low=simulator.low.tolist(),
        high=simulator.high.tolist(),
        gains=simulator.gains.tolist(),
        weights=w.tolist(),
        moving_average=simulator.moving_average.tolist(),
    )


def weighted(members: Sequence[NarxMember], weights: Vector, most: int | None = None) -> Mix:
    """Share a mix out in proportion to the weights, among the members that count most."""
    is_weighty = weights >= tuning.LEAST_SHARE * weights.max(initial=0)
    kept = [place for place in np.argsort(-weights, kind="stable")[:most] if is_weighty[place]]
    total = weights[kept].sum()
    return [members[k].model_copy(update={"share": float(weights[k] / total)}) for k in kept]


def joined(first: Mix, second: Mix, share_of_first: float, most: int) -> Mix:
    weights = [share_of_first * member.share for member in first]
    weights += [(1 - share_of_first) * member.share for member in second]
    return weighted([*first, *second], np.array(weights), most)


def log_rates_of(targets: list[Number]) -> list[float]:
    """Return the rates of a member that models logarithms, or none if an output has none."""
    if any(target.low <= 0 for target in targets):
        return []
    return [target.scale / target.centre for target in targets]


def in_logarithms(records: Records, log_rates: list[float]) -> Records:
    """Return the records as a member with these rates sees them."""
    if not log_rates:
        return records
    signals, outputs = records.signals.copy(), slice(records.outputs)
    signals[:, outputs] = np.nan_to_num(to_logarithms(signals[:, outputs], log_rates))
    return replace(records, signals=signals, measured=to_logarithms(records.measured, log_rates))


def run_mix(mix: Mix, runs: FreeRuns, is_free: bool = True) -> Matrix:
    """Return the mix's outputs in the runs' rows: free, or else each one step ahead."""
    answers = np.stack([_run(member, runs, is_free) for member in mix], axis=1)
    return blended(np.array([member.share for member in mix]), answers)


def _run(member: NarxMember, runs: FreeRuns, is_free: bool) -> Matrix:
    parts = member.low, member.high, member.gains, member.moving_average
    simulator = Simulator(member.structure, 1.0, *map(np.array, parts))
    runs = replace(runs, records=in_logarithms(runs.records, member.log_rates))
    # A moving average remembers far more than it looks back at.
    known = LEAD_IN + tuning.RECENT_SEASONS * len(member.moving_average)
    outputs = runs.run(simulator, np.array(member.weights), is_free, known)
    return from_logarithms(outputs, member.log_rates) if member.log_rates else outputs
