"""Train small neural networks with second-order and global methods, and compare the methods."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from era_lab.version import __version__ as __version__

if TYPE_CHECKING:
    from era_lab.analysis.diagnosis import diagnose as diagnose
    from era_lab.analysis.replay import replay as replay
    from era_lab.analysis.result import Result as Result
    from era_lab.api import run as run
    from era_lab.core.functions import Function as Function
    from era_lab.core.functions import LeastSquares as LeastSquares
    from era_lab.core.task import Task as Task
    from era_lab.data.notices import DataWarning as DataWarning
    from era_lab.equations.equation import Equation as Equation
    from era_lab.errors import EraLabError as EraLabError
    from era_lab.errors import InputError as InputError
    from era_lab.fitting.api import fit as fit
    from era_lab.fitting.api import fit_dynamics as fit_dynamics
    from era_lab.host.registry import register as register
    from era_lab.models.dynamic.model import DynamicModel as DynamicModel
    from era_lab.models.loading import load as load
    from era_lab.models.solution import Solution as Solution
    from era_lab.models.table import FittedModel as FittedModel
    from era_lab.network.recurrent.narx import Narx as Narx
    from era_lab.network.task import Network as Network
    from era_lab.optimize.curves.fitting import curve_fit as curve_fit
    from era_lab.optimize.curves.result import CurveFit as CurveFit
    from era_lab.optimize.scalar import minimize as minimize
    from era_lab.optimize.squares import least_squares as least_squares
    from era_lab.store import open_store as open_store

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "DataWarning": "data.notices",
    "DynamicModel": "models.dynamic.model",
    "Equation": "equations.equation",
    "EraLabError": "errors",
    "Function": "core.functions",
    "InputError": "errors",
    "LeastSquares": "core.functions",
    "FittedModel": "models.table",
    "Narx": "network.recurrent.narx",
    "Network": "network.task",
    "Solution": "models.solution",
    "Task": "core.task",
    "Result": "analysis.result",
    "CurveFit": "optimize.curves.result",
    "curve_fit": "optimize.curves.fitting",
    "diagnose": "analysis.diagnosis",
    "fit": "fitting.api",
    "fit_dynamics": "fitting.api",
    "least_squares": "optimize.squares",
    "load": "models.loading",
    "minimize": "optimize.scalar",
    "open_store": "store",
    "register": "host.registry",
    "replay": "analysis.replay",
    "run": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'era_lab' has no attribute '{name}'")
    globals()[name] = getattr(import_module(f"era_lab.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
