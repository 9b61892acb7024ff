"""Quantises ONNX files with ONNX Runtime's tools, in the forms that are deployed."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

# The format, and the activations' type. Weights are always signed, with a scale for each channel.
# ONNX Runtime's x86 kernels multiply unsigned by signed bytes. From signed activations, the tool's
# default, it leaves some layers in floats, so that form is checked and not timed.
STATIC = {"qdq": ("QDQ", "QUInt8"), "qop": ("QOperator", "QUInt8"), "signed": ("QDQ", "QInt8")}
BLOCK = 32


def static(source: Path, path: Path, form: str, samples: Iterable[dict]) -> None:
    from onnxruntime import quantization

    feeds, (layout, activations) = iter(samples), STATIC[form]

    class Samples(quantization.CalibrationDataReader):
        def get_next(self) -> dict | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        prepared = Path(scratch, source.name)
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            path,
            Samples(),
            quant_format=quantization.QuantFormat[layout],
            activation_type=quantization.QuantType[activations],
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
        )


def dynamic(source: Path, path: Path) -> None:
    """Products and tables of words, in branches too. Convolutions stay as they are."""
    from onnxruntime import quantization

    options = {"op_types_to_quantize": ["MatMul", "Gather"], "per_channel": True}
    quantization.quantize_dynamic(source, path, extra_options={"EnableSubgraph": True}, **options)


def four_bits(source: Path, path: Path, operators: tuple[str, ...] = ("MatMul",)) -> None:
    """The weights alone. With Gather among the operators, the table of words too."""
    import logging

    import onnx
    from onnxruntime.quantization import matmul_nbits_quantizer as tool

    tool.logger.setLevel(logging.WARNING)
    quantizer = tool.MatMulNBitsQuantizer(
        str(source), block_size=BLOCK, op_types_to_quantize=operators
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)
