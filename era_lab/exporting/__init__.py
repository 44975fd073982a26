"""All that an export may need of a model. The built-in ones import nothing else but the plugin API.

Import it inside the export's function, so that loading the plugin stays quick.
"""

from era_lab.data import cells
from era_lab.data.workbooks import check_shape, new_workbook, put, workbook_kind
from era_lab.exporting.layers import (
    ExportedNetwork,
    Layer,
    decoding,
    distinct_bases,
    feature_count,
    networks,
    recurrent_formulas,
    terms,
)
from era_lab.exporting.row import (
    MISSING_CODE,
    UsedColumn,
    describe_columns,
    describe_networks,
    describe_origin,
    describe_range,
    missing_numbers,
    used_columns,
)
from era_lab.models.dynamic.members import BLEND_ROUNDS, BLEND_STRAY
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.encoding import Category, Classes, Number
from era_lab.models.members import Basis
from era_lab.models.polynomial import equations
from era_lab.models.table import FittedModel
from era_lab.network.formulas import Formula, evaluate
from era_lab.network.notation import SUM, Expression, calls, written
from era_lab.text import amount

__all__ = [
    "BLEND_ROUNDS",
    "BLEND_STRAY",
    "MISSING_CODE",
    "SUM",
    "Basis",
    "Category",
    "Classes",
    "DynamicModel",
    "ExportedNetwork",
    "Expression",
    "FittedModel",
    "Formula",
    "Layer",
    "Number",
    "UsedColumn",
    "amount",
    "calls",
    "cells",
    "check_shape",
    "decoding",
    "describe_columns",
    "describe_networks",
    "describe_origin",
    "describe_range",
    "distinct_bases",
    "equations",
    "evaluate",
    "feature_count",
    "missing_numbers",
    "networks",
    "new_workbook",
    "put",
    "recurrent_formulas",
    "terms",
    "used_columns",
    "workbook_kind",
    "written",
]
