"""A component ready to run, and the controls that a strategy may set."""

from __future__ import annotations

from era_lab.core.arrays import Vector
from era_lab.core.running.objective import Objective
from era_lab.native.shared import Part, Shared, shared
from era_lab.native.slot import Slot


@shared
class Controls(Part):
    patience: int  # 0 leaves it to the optimiser
    min_progress: float
    gradient_tolerance: float
    goal_suspended: bool
    watching: bool  # whether the strategy's `watch` sees each epoch
    hands_metric: bool  # whether an optimiser is to begin from `run.metric`
    has_chosen: bool  # whether it has called `choose`


@shared
class Method(Shared):
    """An optimiser with its step, or a strategy, ready for `run.apply`."""

    trust_region: bool
    patience: int
    _is_strategy: bool
    _may_round: bool  # whether its step's damping can hide the rounding of J'J
    _body: Slot
    _step: Slot
    _watch: Slot
    # What a strategy found on entry, to be put back.
    _controls: Controls
    _objective: Objective
    _range: float
    _revision: int
    _lower: Vector
    _upper: Vector
    _best: Vector
