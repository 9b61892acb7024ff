"""Writes NAME.onnx, its inputs as NAME.in.INPUT.npy and ONNX Runtime's as NAME.out.OUTPUT.npy."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from long.bench import models

OPSET = 17


def export_module(model, feeds, path, open_axes=None):
    import torch

    module, inputs = model.module(), tuple(map(torch.from_numpy, feeds.values()))
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            inputs,
            str(path),
            input_names=list(feeds),
            output_names=["y"],
            dynamic_axes=open_axes,
            dynamo=model.dynamo,
            opset_version=None if model.dynamo else OPSET,
            verbose=False,
        )


def quantize(source, path):
    from onnxruntime import quantization

    class Photographs(quantization.CalibrationDataReader):
        batches = iter(models.images(len(models.PHOTOGRAPHS))["x"][:, None])

        def get_next(self):
            return next(({"x": batch} for batch in self.batches), None)

    quantization.quantize_static(
        source, path, Photographs(), quant_format=quantization.QuantFormat.QDQ, per_channel=True
    )


def reference_outputs(model, path, feeds):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if model.quantizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds)))


def write_model(model, feeds, folder, path):
    if model.published:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(*model.published), path)
    elif model.quantizes:
        quantize(export(models.MODELS[model.quantizes], folder), path)
    else:
        export_module(model, feeds, path)


def export(model, folder):
    """Returns the ONNX file's path. That file appears last, so its presence means all is there."""
    path = folder / f"{model.name}.onnx"
    if path.exists():
        return path
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        feeds, draft = model.feeds(), Path(scratch, path.name)
        write_model(model, feeds, folder, draft)
        for side, arrays in ("in", feeds), ("out", reference_outputs(model, draft, feeds)):
            for name, array in arrays.items():
                np.save(draft.with_name(f"{model.name}.{side}.{name}.npy"), array)
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file == draft):
            file.rename(folder / file.name)
    print(f"exported {path}", file=sys.stderr)
    return path


def tensors(path, side):
    """The inputs ("in") or expected outputs ("out") that lie beside an ONNX file, by name."""
    prefix = f"{path.stem}.{side}."
    files = sorted(path.parent.glob(f"{prefix}*.npy"), key=lambda file: file.stem != f"{prefix}y")
    return {file.stem[len(prefix) :]: np.load(file) for file in files}
