"""An optimiser for training loops that were written for `torch.optim.LBFGS`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from era_lab.frameworks import training
from era_lab.frameworks.adapter import ModelObjective
from era_lab.frameworks.tasks import AnyLoss
from era_lab.plugin import InputError, Options, Run, Stop, Vector, set_identity, strategy
from era_lab.torch.tensors import assign, check_repeats, holding, joined, tensors_like, trainable

# The settings of `torch.optim.LBFGS` that mean the same as one of a run's.
LBFGS_NAMES = {
    "max_iter": "max_epochs",
    "max_eval": "max_evaluations",
    "tolerance_grad": "gradient_tolerance",
}
# These have no effect: each method finds its own step lengths, and has its own test of a stall.
LBFGS_STEP_SETTINGS = ("lr", "line_search_fn", "tolerance_change")
PYTORCHS_ENTRIES = ("params", "param_names", "differentiable", "initial_lr")  # of a group
EPOCHS_IN_A_STEP = 100


class Closure(ModelObjective):
    """A function that returns the loss, after it has called `backward` on it."""

    def __init__(self, parameters: list[Any], closure: Callable[[], Any]) -> None:
        super().__init__([parameter.numpy(force=True) for parameter in parameters])
        self.parameters, self.closure = parameters, closure

    def error_and_gradient(self, w: Vector) -> tuple[float, Vector]:
        for parameter in self.parameters:
            parameter.grad = None
        with holding(self.parameters, tensors_like(self.parameters, self.split(w))):
            loss = self.closure()
        gradients = [parameter.grad for parameter in self.parameters]
        if loss is None or all(gradient is None for gradient in gradients):
            raise InputError("The closure must call backward() on the loss, and then return it.")
        return torch.as_tensor(loss, dtype=torch.float64).item(), joined(gradients, self.parameters)

    def load(self, w: Vector) -> None:
        assign(self.parameters, self.split(w))


class Optimizer(torch.optim.Optimizer):  # type: ignore[misc]
    """Stands where `torch.optim.LBFGS` did. Each `step(closure)` is one run from the parameters.

    Args:
        params: The parameters, or groups of them. All are trained together.
        optimiser: By default "ssbroyden", or "lbfgs" beyond 4,000 weights. "ssbroyden" and "ssbfgs"
            keep their matrix from one step to the next. Other methods start afresh.
        **settings: Those of `era_lab.run` for each step, such as `max_epochs` (100 by default) and
            `goal`; or those of `LBFGS`. Of these, `history_size` counts only for the default
            "lbfgs", and `lr`, `line_search_fn` and `tolerance_change` have no effect.

    Attributes:
        result: The `era_lab.Result` of the latest step.
    """

    result: Any = None

    def __init__(self, params: Any, optimiser: Any = None, **settings: Any) -> None:
        if isinstance(optimiser, int | float):  # LBFGS has its `lr` in this place
            optimiser, settings["lr"] = None, optimiser
        # Training loops print `lr`, and schedulers need it.
        super().__init__(params, {"optimiser": optimiser, "lr": 1.0, **settings})
        _rehearse(self._settings())

    def step(self, closure: Callable[[], Any]) -> Any:
        """Leave the best weights in the parameters. Return the loss from before, as LBFGS does."""
        parameters = trainable([p for group in self.param_groups for p in group["params"]])
        settings = self._settings()
        objective = Closure(parameters, closure)
        error, _ = check_repeats(
            lambda: objective.error_and_gradient(objective.start),
            lambda first, again: all(map(objective.agree, first, again)),
        )
        if not np.isfinite(error):
            raise InputError(f"At the present weights, the closure's loss is {error}.")
        is_large = objective.start.size > training.MOST_FULL_MATRIX_WEIGHTS
        if is_large and (memory := self.param_groups[0].get("history_size")):
            settings["optimiser"] = settings["optimiser"] or f"lbfgs:memory={memory}"
        if not is_large and "strategy" not in settings:
            settings["strategy"] = _resuming(self.state[parameters[0]])
            settings["optimiser"] = settings["optimiser"] or training.FULL_MATRIX_OPTIMISER
        optimiser = settings.pop("optimiser")
        self.result = training.train(AnyLoss(objective), optimiser, objective.load, settings)
        return torch.tensor(error, dtype=parameters[0].dtype)

    def _settings(self) -> dict[str, Any]:
        """Return them as `era_lab.run` takes them."""
        left_out = (*PYTORCHS_ENTRIES, *LBFGS_STEP_SETTINGS, "history_size")
        first, *others = (
            {name: value for name, value in group.items() if name not in left_out}
            for group in self.param_groups
        )
        if any(other != first for other in others):
            raise InputError("All groups of parameters must have the same settings.")
        for theirs, ours in LBFGS_NAMES.items():
            if (value := first.pop(theirs, None)) is not None:
                if ours in first:
                    raise InputError(f"{theirs} and {ours} are the same setting. Give one of them.")
                first[ours] = value
        if "gradient_tolerance" in first:  # LBFGS's test is switched off by a negative number
            first["gradient_tolerance"] = max(first["gradient_tolerance"], 0.0)
        return {"max_epochs": EPOCHS_IN_A_STEP} | first


def _rehearse(settings: dict[str, Any]) -> None:
    """Make one evaluation of a toy loss, so that a wrong setting is refused where it was given."""
    weight = torch.ones(1, requires_grad=True)

    def closure() -> Any:
        loss = weight.square().sum()
        loss.backward()
        return loss

    optimiser = settings.pop("optimiser")
    brief = {"max_evaluations": 1, "store": None, "scheduler": None, "starts": None}
    training.train(AnyLoss(Closure([weight], closure)), optimiser, None, settings | brief)


def _resuming(state: dict[str, Any]) -> Any:
    @strategy("resume", needs=["metric"])
    def resume(run: Run, w: Vector, options: Options) -> None:
        """Go on with the inverse Hessian of the last step, if only its budget ended that one."""
        kept = state.pop("inverse_hessian", None)
        if kept is not None and kept.shape == run.metric.shape:
            run.metric[:] = kept.numpy()
        else:
            set_identity(run.metric, 1.0)
        run.hands_metric = True
        run.minimise(w)
        if run.ended in (Stop.EPOCHS, Stop.EFES, Stop.EVALUATIONS, Stop.TIME):
            state["inverse_hessian"] = torch.tensor(run.metric)

    return resume
