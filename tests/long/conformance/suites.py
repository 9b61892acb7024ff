"""ONNX's backend cases, read as the command reads any model."""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import msgpack
import numpy as np
import onnx
from onnx import numpy_helper
from tools.support.daemon import BUILD

from .case import Case

DEBIAN = Path(os.environ.get("ONNX_TESTDATA", "/usr/share/libonnx-testdata")) / "data"
DEBIAN_KINDS = "node", "pytorch-converted", "pytorch-operator", "simple"
# ONNX 1.24 corrected what these expect: align_corners spans the whole pixels of the output, as it
# does in PyTorch and ONNX Runtime.
CORRECTED_IN = [1, 24]
WITHDRAWN = {f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")}
# Its indices once counted in the default shape, and now in output_shape, as in those two.
WITHDRAWN.add("test_maxunpool_export_with_output_shape")
# In Debian 13's release these wrap where the specification saturates, and later ones do not.
WRAPPING = {f"test_qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)}
DTYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64"}
DTYPES |= {9: "bool", 10: "float16", 11: "float64", 12: "uint32"}


def read_document(path):
    command = [BUILD / "opfuse", "convert", path, "-"]
    return msgpack.unpackb(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def make_case(name, path, inputs, outputs, **tolerances):
    """An input of a dtype that opfuse lacks gets no value, since the graph is refused for it."""
    document = read_document(path)
    ports = zip(document["inputs"], inputs)
    feeds = {port["name"]: as_array(x) for port, x in ports if port["dtype"] in DTYPES.values()}
    return Case(name, document, feeds, [as_array(value) for value in outputs], **tolerances)


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, (np.ndarray, np.generic, int, float)) else None


def read_tensors(folder, side, ports):
    for place, port in enumerate(ports):
        is_plain = port.type.tensor_type.elem_type in DTYPES
        yield onnx.load_tensor(str(folder / f"{side}_{place}.pb")) if is_plain else None


def debian_cases(wanted):
    folders = (folder for kind in DEBIAN_KINDS for folder in sorted((DEBIAN / kind).iterdir()))
    for folder in filter(lambda folder: wanted(folder.name), folders):
        graph = onnx.load(str(folder / "model.onnx")).graph
        weights = {tensor.name for tensor in graph.initializer}
        data = folder / "test_data_set_0"
        inputs = read_tensors(data, "input", [i for i in graph.input if i.name not in weights])
        outputs = read_tensors(data, "output", graph.output)
        case = make_case(folder.name, folder / "model.onnx", inputs, outputs)
        case.is_withdrawn = case.name in WITHDRAWN | WRAPPING
        yield case


def package_cases(wanted):
    """The installed onnx package makes its node cases when asked."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = collect_testcases(None)
    is_old = [int(part) for part in onnx.__version__.split(".")[:2]] < CORRECTED_IN
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for test in filter(lambda test: wanted(test.name), tests):
            path.write_bytes(test.model.SerializeToString())
            case = make_case(test.name, path, *test.data_sets[0], rtol=test.rtol, atol=test.atol)
            case.is_withdrawn = is_old and case.name in WITHDRAWN
            yield case
