"""The benchmark's models: how each is built, and what it is fed.

PyTorch is imported only to build one, so that timing an exported file needs none of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from long.bench import exporters

PHOTOGRAPHS = ("chelsea", "astronaut", "coffee", "rocket", "camera", "coins", "brick", "moon")
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
MINILM = "Xenova/all-MiniLM-L6-v2"
VIT, WHISPER = "google/vit-base-patch16-224", "openai/whisper-tiny"
MINILM_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
QUANTIZED_TOLERANCE = 3e-2
FAMILIES = ("regnet_y_400mf", "shufflenet_v2_x1_0", "resnext50_32x4d", "densenet121")
FAMILIES += ("convnext_tiny",)
# No rule may be tuned on these: they show how the rules carry over.
HELD_OUT = ("googlenet", "mnasnet1_0", "squeezenet1_1", "vgg11_bn", "efficientnet_v2_s")
OTHER_FAMILIES = ["families", "held_out"]  # the suites of those two


def photograph(index, size):
    """One of scikit-image's, cropped to a square and normalised, with channels first."""
    from PIL import Image, ImageOps
    from skimage import data

    image = Image.fromarray(getattr(data, PHOTOGRAPHS[index % len(PHOTOGRAPHS)])()).convert("RGB")
    turned = np.rot90(ImageOps.fit(image, (size, size)), index // len(PHOTOGRAPHS))
    return ((turned.astype(np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)


def images(batch=1, size=224, channels=3, first=0):
    chosen = [photograph(first + i, size)[:channels] for i in range(batch)]
    return {"x": np.stack(chosen).copy(order="C")}


def frames(batch=1, first=0):
    """As Ultralytics' detectors take them, from 0 to 1."""
    normalised = images(batch, 640, first=first)["x"]
    return {"images": normalised * DEVIATION[:, None, None] + MEAN[:, None, None]}


def noise(*shape):
    return {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}


def tokens(length):
    """A sentence whose last eighth is padding."""
    mask = (np.arange(length) < length - length // 8).astype(np.int64)[None]
    ids = np.random.default_rng(0).integers(1000, 30000, (1, length)) * mask
    return dict(zip(MINILM_INPUTS, (ids, mask, np.zeros_like(ids))))


def calibrated(module, size=224):
    """Sets batch norms from photographs, with biases of 1, so that outputs stay meaningful."""
    import torch

    exporters.set_batch_norms(module, torch.from_numpy(images(len(PHOTOGRAPHS), size)["x"]))
    return module


def classifier(name):
    import torchvision

    return calibrated(torchvision.models.get_model(name, weights=None))


def deeplab():
    from torchvision.models.segmentation import deeplabv3_mobilenet_v3_large

    from long.bench import networks

    module = deeplabv3_mobilenet_v3_large(weights=None, weights_backbone=None)
    return calibrated(networks.FirstOutput(module, "x"), 320)


def own(name, *arguments, calibrate_at=None):
    from long.bench import networks

    module = getattr(networks, name)(*arguments)
    return calibrated(module, calibrate_at) if calibrate_at else module


def pretrained_resnet():
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True)


def vit(pretrained):
    from transformers import ViTConfig, ViTForImageClassification

    from long.bench import networks

    if pretrained:
        module = ViTForImageClassification.from_pretrained(VIT)
    else:
        module = ViTForImageClassification(ViTConfig(num_labels=1000))
    return networks.FirstOutput(module, "pixel_values")


def seeded_minilm():
    from transformers import BertConfig, BertModel

    from long.bench import networks

    config = BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return networks.FirstOutput(BertModel(config, add_pooling_layer=False), *MINILM_INPUTS)


def whisper_encoder(pretrained):
    from transformers import WhisperConfig, WhisperModel

    from long.bench import networks

    # WhisperConfig's defaults are whisper-tiny's.
    module = WhisperModel.from_pretrained(WHISPER) if pretrained else WhisperModel(WhisperConfig())
    return networks.FirstOutput(module.get_encoder(), "input_features")


@dataclass(frozen=True)
class Model:
    name: str
    suite: str
    feeds: Callable[[], dict]
    build: Callable | None = None  # gives the PyTorch module
    published: tuple[str, str] | None = None  # a Hugging Face repository and an ONNX file in it
    exporter: Callable | None = None  # one of `exporters`, which writes the file
    form: str | None = None  # if it is quantised: "dynamic", or one of `quantize.STATIC`
    quantizes: str | None = None  # the model of which this is that form
    dynamo: bool = False  # PyTorch's newer exporter
    most_kernels: int | None = None

    def __reduce__(self):
        """Passes between processes by name, so that their caches know it again."""
        return named, (self.name,)

    @property
    def tolerance(self):
        """In f32."""
        return QUANTIZED_TOLERANCE if self.form else 1e-4

    def samples(self):
        """Feeds to calibrate with, which between them hold every photograph."""
        (batch,) = map(len, self.feeds().values())
        return [self.feeds(first=first) for first in range(0, len(PHOTOGRAPHS), batch)]

    def module(self):
        import torch

        torch.manual_seed(0)
        return self.build().eval()


def published_minilm(length):
    source = (MINILM, "onnx/model.onnx")
    return Model(f"minilm_{length}", "pretrained", partial(tokens, length), published=source)


def torchvision_model(name, suite, most_kernels=None):
    return Model(name, suite, images, partial(classifier, name), most_kernels=most_kernels)


def with_dynamo(model):
    return replace(model, name=f"{model.name}_dynamo", suite="dynamo", dynamo=True)


def quantized(name, suite, source, form):
    (feeds,) = (model.feeds for model in CATALOGUE if model.name == source)
    return Model(name, suite, feeds, form=form, quantizes=source)


def both_forms(stem, suite, source):
    return [quantized(f"{stem}_{form}", suite, source, form) for form in ("qdq", "qop")]


SPECTROGRAM = partial(noise, 1, 80, 3000)
CATALOGUE = [
    torchvision_model("mobilenet_v2", "core", 56),
    torchvision_model("resnet18", "core", 25),
    torchvision_model("resnet50", "core", 58),
    Model("resnet50_batch32", "batch", partial(images, 32), partial(classifier, "resnet50")),
    *(torchvision_model(name, "families") for name in FAMILIES),
    *(torchvision_model(name, "held_out") for name in HELD_OUT),
    torchvision_model("mobilenet_v3_large", "wide"),
    torchvision_model("efficientnet_b0", "wide"),
    Model("yolo", "wide", partial(images, 1, 640), partial(own, "Detector", 640, calibrate_at=640)),
    Model("unet", "wide", partial(images, 1, 256), partial(own, "UNet", calibrate_at=256)),
    Model("deeplabv3", "wide", partial(images, 1, 520), deeplab),
    Model("super_resolution", "wide", partial(images, 1, 224, 1), partial(own, "super_resolution")),
    Model("lstm", "wide", partial(noise, 1, 32, 64), partial(own, "Tagger")),
    Model("resnet18_pretrained", "classes", images, pretrained_resnet),
    Model("vit", "pretrained", images, partial(vit, True)),
    *map(published_minilm, (16, 128, 384)),
    Model("whisper", "pretrained", SPECTROGRAM, partial(whisper_encoder, True)),
    Model("yolov8n", "ultralytics", frames, exporter=exporters.yolov8n_fixed),
    Model("vit_seeded", "transformers", images, partial(vit, False)),
    Model("minilm_seeded", "transformers", partial(tokens, 128), seeded_minilm),
    Model("whisper_seeded", "speech", SPECTROGRAM, partial(whisper_encoder, False)),
]
CATALOGUE += [
    with_dynamo(model)
    for model in CATALOGUE
    if model.suite in ("core", "wide") or model.name in ("vit", "whisper", "minilm_seeded")
]
# "int8" needs no network, and "int8_seeded" stands in for "int8_fetched", which does.
CATALOGUE += [
    *both_forms("mobilenet_v2", "int8", "mobilenet_v2"),
    *both_forms("resnet50", "int8", "resnet50"),
    *both_forms("resnet18", "int8_fetched", "resnet18_pretrained"),
    *both_forms("yolov8n", "int8_fetched", "yolov8n"),
    Model(
        "minilm_int8",
        "int8_fetched",
        partial(tokens, 128),
        published=(MINILM, "onnx/model_quantized.onnx"),
        form="dynamic",
    ),
    *both_forms("resnet18_seeded", "int8_seeded", "resnet18"),
    *both_forms("yolo", "int8_seeded", "yolo"),
    quantized("minilm_seeded_int8", "int8_seeded", "minilm_seeded", "dynamic"),
    quantized("resnet18_signed", "int8_signed", "resnet18", "signed"),
    quantized("resnet50_qdq_batch32", "int8_batch", "resnet50_batch32", "qdq"),
]
MODELS = {model.name: model for model in CATALOGUE}
SUITES = list(dict.fromkeys(model.suite for model in CATALOGUE))


def named(name):
    return MODELS[name]


def select(names):
    """The models that these names of models and suites stand for."""
    chosen = (model for name in names for model in CATALOGUE if name in (model.name, model.suite))
    return list(dict.fromkeys(chosen))
