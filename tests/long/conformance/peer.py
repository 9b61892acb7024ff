"""Random cases for every version of every operator in every dtype, with ONNX Runtime's results.

Where ONNX Runtime lacks a dtype it runs in float32, and where it lacks an opset, ONNX's reference
implementation answers.
"""

import re
import tempfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi._pybind_state import get_all_operator_schema

from .recipes import RECIPES, Draw, full_name, quantized
from .suites import DTYPES, make_case

FIRST_OPSET = 7
OPSET_BESIDE_OTHERS = 21  # other domains' functions call the default one
DRAWS = {"float32": 12}  # and 1 in each other dtype
MANY_DRAWS = [
    "Conv",
    "ConvTranspose",
    "FusedConv",
    "MaxPool",
    "AveragePool",
    "Resize",
    "LSTM",
    "GRU",
    "Slice",
    "Einsum",
    "Attention",
    "MultiHeadAttention",
    "GroupQueryAttention",
]
# Which of the operator's type constraints varies, where it is not the first.
VARIED = {"Where": "T", "ConstantOfShape": "T2", "OneHot": "T3", "EmbedLayerNormalization": "T"}
# ONNX Runtime's transforms lose three digits unless the length is a power of two, and it misplaces
# the bins of a real inverse that is cut or padded, and the blocks of a padded volume.
BY_REFERENCE = "DFT", "STFT", "Col2Im"


def versions(op):
    domain, _, name = op.rpartition(".")
    known = (
        onnx.defs.get_all_schemas_with_history() if onnx.defs.has(op) else get_all_operator_schema()
    )
    found = [s for s in known if (s.domain, s.name) == (domain, name)]
    found.sort(key=lambda schema: schema.since_version)
    first = max([0] + [i for i, s in enumerate(found) if s.since_version <= FIRST_OPSET])
    return [s for s in found[first:] if not (s.deprecated and op == "Upsample")]


def picks_own_dtypes(schema):
    return full_name(schema) in quantized.OWN


def dtypes_of(schema):
    if not schema.type_constraints or picks_own_dtypes(schema):
        return ["float32"]
    constraints = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    allowed = constraints[VARIED.get(schema.name, next(iter(constraints)))]
    spelled = {"float32": "float", "float64": "double"}
    return [name for name in DTYPES.values() if f"tensor({spelled.get(name, name)})" in allowed]


def make_model(draw, inputs, attributes):
    feeds = {f"in{i}": value for i, value in enumerate(inputs) if value is not None}
    names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
    outputs = [f"out{i}" for i in range(draw.outputs)]
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in attributes.items()
    }
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    node = helper.make_node(draw.op, names, outputs, domain=draw.schema.domain, **attributes)
    graph = helper.make_graph([node], "", ports, [onnx.ValueInfoProto(name=n) for n in outputs])
    if draw.op == "MultiHeadAttention" and draw.outputs == 4:  # ONNX Runtime infers no type for it
        graph.output[3].type.tensor_type.elem_type = ports[0].type.tensor_type.elem_type
    default = OPSET_BESIDE_OTHERS if draw.schema.domain else max(draw.opset, FIRST_OPSET)
    opsets = {draw.schema.domain: draw.opset, "": default}
    imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=9), feeds


def run_onnxruntime(model, feeds):
    """None where it has no kernel."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    except Exception as error:
        if not re.search("NOT_IMPLEMENTED|support", str(error)):
            raise
    return None


def is_data(draw, place, value):
    """Indices and sizes are int64 too."""
    return value is not None and value.dtype == draw.dtype and (place == 0 or draw.dtype != "int64")


def run_in_float32(draw, inputs, attributes):
    wide = [x.astype(np.float32) if is_data(draw, i, x) else x for i, x in enumerate(inputs)]
    outputs = run_onnxruntime(*make_model(draw, wide, attributes))
    return outputs and [y.astype(draw.dtype) if y.dtype == "float32" else y for y in outputs]


def expected_outputs(draw, inputs, attributes):
    model, feeds = make_model(draw, inputs, attributes)
    if draw.op in BY_REFERENCE:
        return ReferenceEvaluator(model).run(None, feeds)
    # For integers, ONNX Runtime truncates each of ReduceLogSumExp's powers, and the reference
    # implementation widens ReduceSumSquare's result and fails in ReduceLogSum.
    if draw.op in ("ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare") and "int" in draw.dtype:
        return run_in_float32(draw, inputs, attributes)
    # This one's function adds a float32 to any dtype.
    is_ill_typed = draw.op == "MeanVarianceNormalization" and draw.dtype != "float32"
    outputs = None if is_ill_typed else run_onnxruntime(model, feeds)
    only_moves = (
        draw.op in ("Resize", "Upsample") or draw.op == "ScatterND" and draw.dtype == "bool"
    )
    if outputs is None and (draw.dtype.startswith("float") or only_moves):
        outputs = run_in_float32(draw, inputs, attributes)
    return outputs or ReferenceEvaluator(model).run(None, feeds)


def draw_case(name, recipe, schema, dtype, path):
    draw = Draw(schema, dtype, np.random.default_rng(zlib.crc32(name.encode())))
    inputs, attributes = draw.node(*recipe(draw))
    model, feeds = make_model(draw, inputs, attributes)
    path.write_bytes(model.SerializeToString())
    expected = expected_outputs(draw, inputs, attributes)
    for y, counts in zip(expected, draw.defined_rows):
        for sequence, count in zip(y, counts):
            sequence[..., count:, :] = 0
    has_halves = dtype == "float16" or picks_own_dtypes(schema) and expected[0].dtype == "float16"
    tolerance = 4e-3 if has_halves else 1e-5
    sizes = np.abs(np.concatenate([np.ravel(y).astype(float) for y in expected]))
    scale = np.max(sizes[np.isfinite(sizes)], initial=1)
    return make_case(name, path, feeds.values(), expected, rtol=0, atol=tolerance * scale)


def cases(wanted):
    with tempfile.TemporaryDirectory() as folder:
        for op, schema in ((name, one) for name in RECIPES for one in versions(name)):
            for dtype in dtypes_of(schema):
                for number in range(DRAWS.get(dtype, 1) * (5 if schema.name in MANY_DRAWS else 1)):
                    name = f"{schema.name}-{schema.since_version}-{dtype}-{number}"
                    if wanted(name):
                        yield draw_case(
                            name, RECIPES[op], schema, dtype, Path(folder, "model.onnx")
                        )
