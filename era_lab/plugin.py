"""Everything that a plugin needs. The built-in methods import nothing else from era-lab."""

from typing import TYPE_CHECKING, Any

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.components import (
    Component,
    activation,
    line_search,
    loss,
    optimiser,
    strategy,
    task,
    trust_region,
)
from era_lab.core.functions import Function, LeastSquares
from era_lab.core.linalg import (
    add_outer,
    add_scaled,
    cholesky,
    cholesky_solve,
    combine,
    copy,
    dot,
    fill,
    inverse_diagonal,
    multiply,
    norm,
    scale,
    set_identity,
)
from era_lab.core.options import REQUIRED, Nested, Options, nested, option
from era_lab.core.running.line import Line
from era_lab.core.running.quadratic import Model
from era_lab.core.running.region import Region
from era_lab.core.running.run import Run
from era_lab.core.running.stops import Stop
from era_lab.core.task import Task
from era_lab.core.task_view import KroneckerFactors
from era_lab.errors import InputError
from era_lab.host.hookspecs import hookimpl
from era_lab.host.model_kinds import ExportOptions, Recipe, export, recipe
from era_lab.native.cache import cache_folder
from era_lab.native.compilation import compiled
from era_lab.network.options import ActivationName, Hidden, LossName
from era_lab.network.recurrent.narx import Narx
from era_lab.network.task import Network, NetworkOptions

if TYPE_CHECKING:
    from era_lab.equations.equation import Equation
    from era_lab.fitting.tables.splits import encode_table

__all__ = [
    "REQUIRED",
    "ActivationName",
    "Component",
    "Equation",
    "ExportOptions",
    "Function",
    "Hidden",
    "Indices",
    "InputError",
    "KroneckerFactors",
    "LeastSquares",
    "Line",
    "LossName",
    "Matrix",
    "Model",
    "Narx",
    "Nested",
    "Network",
    "NetworkOptions",
    "Options",
    "Recipe",
    "Region",
    "Run",
    "Stop",
    "Task",
    "Vector",
    "activation",
    "add_outer",
    "add_scaled",
    "cache_folder",
    "cholesky",
    "cholesky_solve",
    "combine",
    "compiled",
    "copy",
    "dot",
    "encode_table",
    "export",
    "fill",
    "hookimpl",
    "inverse_diagonal",
    "line_search",
    "loss",
    "multiply",
    "nested",
    "norm",
    "optimiser",
    "option",
    "recipe",
    "scale",
    "set_identity",
    "strategy",
    "task",
    "trust_region",
]


def __getattr__(name: str) -> Any:
    """These are imported on first use, since few plugins need them."""
    if name == "Equation":
        from era_lab.equations.equation import Equation

        return Equation
    if name != "encode_table":
        raise AttributeError(f"module 'era_lab.plugin' has no attribute '{name}'")
    from era_lab.fitting.tables.splits import encode_table

    return encode_table
