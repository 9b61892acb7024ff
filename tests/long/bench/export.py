"""Writes NAME.onnx, its inputs as NAME.in.INPUT.npy and ONNX Runtime's as NAME.out.OUTPUT.npy."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from long.bench import exporters, models, peers, quantize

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


def reference_outputs(model, path, feeds):
    session = peers.plain_session(path, optimise=not model.form)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds)))


def write_quantized(model, source, path):
    if model.form == "dynamic":
        quantize.dynamic(source, path)
    else:
        quantize.static(source, path, model.form, model.samples())


def run_exporter(model, folder, path):
    """In a folder of its own, since all that lies beside `path` is kept."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        (pictures,) = model.feeds(len(models.PHOTOGRAPHS)).values()
        np.save(Path(scratch, "pictures.npy"), pictures)
        exporters.run(model.exporter, folder, Path(scratch, path.name))
        Path(scratch, path.name).rename(path)


def write_model(model, feeds, folder, path):
    if model.published:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(*model.published), path)
    elif model.quantizes:
        write_quantized(model, export(models.MODELS[model.quantizes], folder), path)
    elif model.exporter:
        run_exporter(model, folder, path)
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
