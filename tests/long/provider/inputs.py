"""The models and data that the programs and the timings take."""

import shutil
from functools import partial

import numpy as np
from tools.structures.net import Net, port

from long.bench import deployed, export, models
from long.bench.whole import speech

TOKENIZER = "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"


def classifier(name, folder):
    path = folder / f"{name}.onnx"
    if not path.exists():
        export.export(models.MODELS[name], folder=folder)
    return path


def voice(folder, data):
    for name in "piper.onnx", "piper.onnx.json":
        shutil.copy(deployed.fetch(name, folder), data)


def encoder(folder, data):
    (data / "fastembed").mkdir()
    shutil.copy(deployed.fetch("minilm.onnx", folder), data / "fastembed/model.onnx")
    for name in TOKENIZER:
        deployed.published(models.MINILM, name, folder, data / "fastembed" / name)


def sound(_, data):
    silence = np.zeros(speech.RATE, np.float32)
    parts = [part for one in speech.SENTENCES[:3] for part in (silence, speech.spoken(one))]
    np.save(data / "speech.npy", np.concatenate(parts))


def detector(folder, data):
    shutil.copy(deployed.fetch("yolov8n_dynamic.onnx", folder), data)


# Each program, and what puts its files in the folder that it is given.
PROGRAMS = {
    "rapidocr": ("read_text.py", lambda folder, data: None),
    "silero-vad": ("find_speech.py", sound),
    "fastembed": ("embed.py", encoder),
    "piper": ("speak.py", voice),
    "ultralytics": ("detect.py", detector),
}


def one_kernel(data):
    net = Net()
    net.Abs("x", outputs=["y"])
    path = data / "one_kernel.onnx"
    path.write_bytes(net.model(["y"], [port("x", [64])]).SerializeToString())
    return path


def timed(folder, data):
    """Each model's path and feed."""
    random = np.random.default_rng(0)
    floats, fetch = partial(random.random, dtype=np.float32), partial(deployed.fetch, folder=folder)
    ids = random.integers(1000, 9000, (1, 32))
    tokens = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    chunk = {"input": floats((1, 576)), "state": floats((2, 1, 128)), "sr": np.array(16000)}
    return {
        one_kernel(data): {"x": floats(64)},
        fetch("silero.onnx"): chunk,
        fetch("minilm.onnx"): tokens,
        classifier("mobilenet_v2", folder): {"x": floats((1, 3, 224, 224))},
        classifier("resnet18", folder): {"x": floats((1, 3, 224, 224))},
        classifier("resnet18_qdq", folder): {"x": floats((1, 3, 224, 224))},
        fetch("yolov8n_dynamic.onnx"): {"images": floats((1, 3, 640, 640))},
    }
