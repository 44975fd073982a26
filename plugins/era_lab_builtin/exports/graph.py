"""A model as an ONNX graph, in double precision and with standard operators only."""

import json
from typing import Any

import numpy as np

from era_lab import __version__
from era_lab.exporting import (
    MISSING_CODE,
    Basis,
    Classes,
    FittedModel,
    Layer,
    Number,
    UsedColumn,
    decoding,
    describe_columns,
    distinct_bases,
    evaluate,
    missing_numbers,
    networks,
    used_columns,
)
from era_lab.plugin import InputError

try:
    from onnx import TensorProto, helper, numpy_helper
except ModuleNotFoundError:
    raise InputError("Export to ONNX needs the onnx package: pip install 'era-lab[onnx]'") from None

OPSET = 17  # old enough for the runtimes in common use
# Any other operation has its own name, with a capital.
OPERATORS = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "absolute": "Abs",
    "maximum": "Max",
    "minimum": "Min",
}
ARITHMETIC = ("Add", "Sub", "Mul", "Div")


def _passes_for_neutral(given: Any) -> bool:
    """Tell a lone constant that is 0 or 1 only in single precision.

    onnxruntime judges it so, and drops the operation. It leaves alone one that is spread to the
    shape of the other operand.
    """
    if isinstance(given, str) or np.size(given) != 1:
        return False
    value = float(np.asarray(given).item())
    return value not in (0, 1) and abs(value) < 2 and float(np.float32(value)) in (0, 1)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node and return its result's name. An input is such a name, or a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        for place, given in enumerate(inputs):
            if operator in ARITHMETIC and _passes_for_neutral(given):
                shape = self.add("Shape", names[1 - place])
                names[place] = self.add("Expand", names[place], shape)
        name = name or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def operate(self, name: str, *operands: Any) -> str:
        """Add an operation of a formula."""
        if name == "greater":
            return self.add("Cast", self.add("Greater", *operands), to=TensorProto.DOUBLE)
        if name == "log1p":
            return self.add("Log", self.add("Add", *operands, 1.0))
        if name == "cos":  # onnxruntime 1.20 has no Cos for doubles
            return self.add("Sin", self.add("Add", *operands, np.pi / 2))
        return self.add(OPERATORS.get(name, name.capitalize()), *operands)

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def as_onnx(model: FittedModel) -> bytes:
    graph = Graph()
    x = graph.add("Concat", *(_encoded(graph, used) for used in used_columns(model)), axis=1)
    bases = [x, *(_expanded(graph, basis, x) for basis in distinct_bases(model))]
    mean, *others = (
        graph.add("Mul", _network(graph, layers, bases[basis]), share)
        for basis, layers, share in networks(model)
    )
    for answer in others:
        mean = graph.add("Add", mean, answer)
    notes: dict[str, Any] = {"columns": model.columns}
    notes["targets"] = [target.name for target in model.targets]
    notes["codes"] = {
        part.name: {
            label: code for label, code in zip(part.categories, codes, strict=True) if label
        }
        for part, _, _, codes in used_columns(model)
        if not isinstance(part, Number)
    }
    if model.classes is None:
        columns = []
        for place, target in enumerate(model.amounts):
            output = graph.add("Gather", mean, [place], axis=1)
            columns += evaluate([decoding(target)], [output], graph.operate)
        graph.add("Concat", *columns, axis=1, name="Y")
        outputs = [_declared("Y", TensorProto.DOUBLE, len(columns))]
    else:
        outputs, notes["classes"] = _classified(graph, model.classes, mean), model.classes.classes

    inputs = [_declared("X", TensorProto.DOUBLE, len(model.columns))]
    description = "\n".join(["The columns of X (NaN if missing):", *describe_columns(model)])
    proto = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "model", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="era-lab",
        producer_version=__version__,
        doc_string=description,
    )
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in notes.items()})
    return bytes(proto.SerializeToString())


def _declared(name: str, kind: int, *columns: int) -> Any:
    return helper.make_tensor_value_info(name, kind, ["rows", *columns])


def _encoded(graph: Graph, used: UsedColumn) -> str:
    part, column = used.part, graph.add("Gather", "X", [used.place], axis=1)
    is_missing = graph.add("IsNaN", column)
    for code in missing_numbers(part):
        is_missing = graph.add("Or", is_missing, graph.add("Equal", column, code))
    if isinstance(part, Number):
        below, above = graph.add("Equal", column, -np.inf), graph.add("Equal", column, np.inf)
        filled = graph.add("Where", is_missing, part.centre, column)
        filled = graph.add("Where", below, part.low, graph.add("Where", above, part.high, filled))
        scaled = graph.add("Div", graph.add("Sub", filled, part.centre), part.scale)
        cases = {"missing": is_missing, "below": below, "above": above}
        flags = [graph.add("Cast", cases[flag], to=TensorProto.DOUBLE) for flag in part.flags]
        return graph.add("Concat", scaled, *flags, axis=1) if flags else scaled
    matches = graph.add("Equal", graph.add("Where", is_missing, MISSING_CODE, column), used.codes)
    indicators = graph.add("Cast", matches, to=TensorProto.DOUBLE)
    is_unseen = graph.add("Sub", 1.0, graph.add("ReduceSum", indicators, [1]))
    return graph.add("Add", indicators, graph.add("Mul", is_unseen, part.shares))


def _expanded(graph: Graph, basis: Basis, x: str) -> str:
    """As `Basis.expand`, with a few nodes for all the terms of a kind."""
    parts = []
    if basis.curves:
        places, centres, scales = map(np.array, zip(*basis.curves, strict=True))
        plain = graph.add("Gather", x, places, axis=1)
        u = graph.add("Div", graph.add("Sub", plain, centres), np.where(scales, scales, 1.0))
        # onnxruntime has no Asinh for doubles.
        root = graph.add("Sqrt", graph.add("Add", graph.add("Mul", u, u), 1.0))
        size = graph.add("Log", graph.add("Add", graph.add("Abs", u), root))
        asinh = graph.add("Mul", graph.add("Sign", u), size)
        parts.append(graph.add("Where", scales > 0, asinh, plain))
    if basis.ramps:
        places, lows, highs = map(np.array, zip(*basis.ramps, strict=True))
        u = graph.add("Sub", graph.add("Gather", x, places, axis=1), lows)
        parts.append(
            graph.add("Min", graph.add("Max", graph.add("Div", u, highs - lows), 0.0), 1.0)
        )
    if basis.products:
        factors = (graph.add("Gather", parts[0], i, axis=1) for i in np.transpose(basis.products))
        parts.append(graph.add("Mul", *factors))
    return graph.add("Concat", *parts, axis=1)


def _network(graph: Graph, layers: list[Layer], inputs: str) -> str:
    x = inputs
    for layer in layers:
        x = graph.add("Concat", x, inputs, axis=1) if layer.is_direct else x
        z = graph.add("Gemm", x, layer.weights, layer.biases, transB=1)
        [x] = evaluate([layer.formula], [z], graph.operate)
        x = graph.add("Softmax", x, axis=1) if layer.unit.softmax else x
    return x


def _classified(graph: Graph, target: Classes, mean: str) -> list[Any]:
    if target.outputs == 1:
        graph.add("Concat", graph.add("Sub", 1.0, mean), mean, axis=1, name="probabilities")
    else:
        positive = graph.add("Max", mean, np.finfo(np.float64).tiny)
        graph.add("Div", positive, graph.add("ReduceSum", positive, [1]), name="probabilities")
    labels = np.array(target.classes)
    risks = graph.add("Mul", "probabilities", target.costs) if target.costs else "probabilities"
    chosen = graph.add("ArgMax", risks, axis=1, keepdims=0)
    is_text = labels.dtype.kind == "U"
    graph.add("Gather", labels.astype(object) if is_text else labels, chosen, name="label")
    kind = TensorProto.STRING if is_text else helper.np_dtype_to_tensor_dtype(labels.dtype)
    probabilities = _declared("probabilities", TensorProto.DOUBLE, len(labels))
    return [_declared("label", kind), probabilities]
