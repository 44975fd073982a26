"""How each form spells the operations of a formula."""

from era_lab.exporting import calls

_C_NAMES = {"absolute": "fabs", "maximum": "fmax", "minimum": "fmin"}
# Python and spreadsheets give an error where exp would be infinite, as in 1 / (1 + exp(-z)).
OPERATIONS = {
    "equation": calls("{}") | {"log1p": "log(1 + {})", "greater": "(1 if {} > {} else 0)"},
    "python": calls("math.{}", absolute="fabs")
    | {"maximum": "max({}, {})", "minimum": "min({}, {})", "greater": "float({} > {})"}
    | {"exp": "math.exp(min({}, 709.0))"},
    "c": calls("{}", **_C_NAMES) | {"greater": "(double)({} > {})"},
    "c float": calls("{}f", **_C_NAMES) | {"greater": "(float)({} > {})"},
    "matlab": calls("{}")
    | {"multiply": "{} .* {}", "divide": "{} ./ {}", "greater": "double({} > {})"},
    "xlsx": {name: call.upper().replace(" ", "") for name, call in calls("{}", log="ln").items()}
    | {"log1p": "LN(1+{})", "exp": "EXP(MIN({},709))", "greater": "IF({}>{},1,0)"},
}
