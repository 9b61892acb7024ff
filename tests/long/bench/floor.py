"""A time that no implementation can beat on the device, from its measured peaks."""

import math
import tempfile
from pathlib import Path
from typing import Any

# F(4x4, 3x3) is the largest of Winograd's tiles that is in use.
WINOGRAD_SAVING = 4


def taps_inside(extent: int, results: int, size: int, stride: int, dilation: int, pad: int) -> int:
    """Along one axis, for all its results."""
    places = (i * stride + tap * dilation - pad for i in range(results) for tap in range(size))
    return sum(0 <= place < extent for place in places)


def spare_flops(x: list[int], w: list[int], y: list[int], attributes: dict) -> float:
    """Those of a convolution that fall in its padding, or that Winograd's method saves."""
    axes = len(w) - 2
    strides, dilations = (attributes.get(name, [1] * axes) for name in ("strides", "dilations"))
    windows = zip(x[2:], y[2:], w[2:], strides, dilations, attributes.get("pads", [0] * axes))
    taps, needed = math.prod(y[2:] + w[2:]), math.prod(taps_inside(*one) for one in windows)
    if w[2:] == [3, 3] and strides == [1, 1] and attributes.get("group", 1) == 1:
        needed = min(needed, taps / WINOGRAD_SAVING)
    return 2 * y[0] * w[0] * w[1] * (taps - needed)


def with_shapes(path: Path) -> Any:
    """Its graph. ONNX's inference stops at arithmetic on shapes, which ONNX Runtime folds."""
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.NamedTemporaryFile(suffix=".onnx") as folded:
        options.optimized_model_filepath = folded.name
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return onnx.shape_inference.infer_shapes(onnx.load(folded.name)).graph


def all_spare_flops(graph: Any) -> float:
    import onnx

    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        shapes[value.name] = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
    return sum(
        spare_flops(
            *(shapes[name] for name in (*node.input[:2], node.output[0])),
            {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute},
        )
        for node in graph.node
        if node.op_type == "Conv"
    )


def weights_read(graph: Any) -> int:
    """In elements. A run reads only some rows of a table that it gathers from."""
    read = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
    return sum(math.prod(tensor.dims) for tensor in graph.initializer if tensor.name in read)


def cpu_cache_bytes() -> int:
    """Of all levels and cores."""
    caches = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cache/index*")
    files = ("level", "type", "shared_cpu_list", "size")
    distinct = {tuple((cache / name).read_text() for name in files) for cache in caches}
    return sum(1024 * int(size.strip().removesuffix("K")) for *_, size in distinct)


def floor_ms(path: Path, flops: int, port_bytes: int, peaks: dict, precision: str) -> float:
    """The longest of three things that can overlap: arithmetic, reads from memory and transfers."""
    graph, gflops = with_shapes(path), peaks.get(f"{precision}_gflops", peaks["gflops"])
    weight_bytes = weights_read(graph) * (2 if precision == "f16" else 4)
    uncached_bytes = weight_bytes + port_bytes - peaks["cache_mb"] * 1e6
    nanoseconds = max(
        (flops - all_spare_flops(graph)) / gflops,
        uncached_bytes / peaks["memory_gbps"],
        port_bytes / peaks.get("upload_gbps", math.inf),
    )
    return nanoseconds / 1e6
