"""Full-size models with control flow or sizes from data, exported with no network."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tools.structures import callers
from tools.structures.net import Structure

from long.bench import exporters, models
from long.bench.export import OPSET


def pictures(count: int, height: int, width: int) -> np.ndarray:
    """Coloured rectangles under noise, from 0 to 1. No two places look alike, so no scores tie."""
    random = np.random.default_rng(0)
    batch = np.full((count, 3, height, width), 0.5, np.float32)
    for picture in batch:
        for _ in range(24):
            top, left = random.integers(height), random.integers(width)
            rows, columns = random.integers(8, height // 2), random.integers(8, width // 2)
            picture[:, top : top + rows, left : left + columns] = random.random((3, 1, 1))
    return 0.8 * batch + 0.2 * random.random(batch.shape, np.float32)


def write(module, feeds: dict, outputs: list[str], path: Path, axes: dict | None = None) -> None:
    import torch

    inputs = tuple(map(torch.from_numpy, feeds.values()))
    names = {"input_names": list(feeds), "output_names": outputs, "dynamic_axes": axes}
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module.eval(), inputs, path, dynamo=False, opset_version=OPSET, **names)


def dinov2(path: Path, pretrained: bool = False) -> None:
    import torch
    from transformers import Dinov2Config, Dinov2Model

    from long.bench import networks

    torch.manual_seed(0)
    if pretrained:
        module = Dinov2Model.from_pretrained("facebook/dinov2-small")
    else:
        module = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}}
    feeds = {"pixel_values": pictures(1, 224, 252)}
    write(networks.FirstOutput(module, "pixel_values"), feeds, ["last_hidden_state"], path, axes)


def ssdlite(path: Path) -> None:
    """As in a trained one, the background wins at most anchors, and most classes find nothing."""
    import torch
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    torch.manual_seed(0)
    module = ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None, score_thresh=0.05)
    images = torch.from_numpy(pictures(8, 320, 320))
    exporters.set_batch_norms(module, images)
    for branch in module.head.classification_head.module_list:
        branch[-1].bias.data[::91] = 3
    write(module, {"images": images[:1].numpy()}, ["boxes", "scores", "labels"], path)


def structure(kind: Callable[[], Structure], path: Path) -> None:
    path.write_bytes(kind().model.SerializeToString())


def whisper_encoder(path: Path) -> None:
    model = models.MODELS["whisper_seeded"]
    write(model.module(), {"input_features": model.feeds()["x"]}, ["last_hidden_state"], path)


def piper(path: Path) -> None:
    """VITS at the proportions of Piper's medium voices."""
    import torch
    from transformers import VitsConfig, VitsModel

    from long.bench.whole.tails import Speaking

    torch.manual_seed(0)
    config = VitsConfig(
        vocab_size=256,
        upsample_initial_channel=256,
        upsample_rates=[8, 8, 4],
        upsample_kernel_sizes=[16, 16, 8],
        resblock_kernel_sizes=[3, 5, 7],
        resblock_dilation_sizes=[[1, 2], [2, 6], [3, 12]],
    )
    feeds = callers.phoneme_feed(np.arange(40))
    write(Speaking(VitsModel(config)), feeds, ["output"], path, {"input": {1: "phonemes"}})


def yolo(path: Path) -> None:
    import torch

    from long.bench import networks
    from long.bench.whole.tails import Suppressing

    torch.manual_seed(0)
    detector, images = networks.Detector(640), pictures(4, 640, 640)
    exporters.set_batch_norms(detector, torch.from_numpy(images))
    with torch.no_grad():
        threshold = detector(torch.from_numpy(images))[1].amax(1).quantile(0.98).item()
    write(Suppressing(detector, threshold), {"images": images[:1]}, ["output0"], path)


def rtdetr(path: Path) -> None:
    import torch
    from transformers import RTDetrConfig, RTDetrForObjectDetection

    from long.bench.whole.tails import Querying

    torch.manual_seed(0)
    config = RTDetrConfig(num_labels=80, freeze_backbone_batch_norms=False)
    module, images = Querying(RTDetrForObjectDetection(config)), pictures(2, 640, 640)
    # With transformers' own small weights, the patches' scores would tie.
    for layer in module.modules():
        if isinstance(layer, (torch.nn.Linear, torch.nn.Conv2d, torch.nn.BatchNorm2d)):
            layer.reset_parameters()
    exporters.set_batch_norms(module, torch.from_numpy(images))
    write(module, {"images": images[:1]}, ["output0"], path)


def smollm2(path: Path) -> None:
    from long.bench.whole import language

    cache = np.zeros((1, language.CACHED_HEADS, 2, language.HEAD_WIDTH), np.float32)
    past = {f"past_key_values.{name}": cache.copy() for name in language.CACHES}
    present = [f"present.{name}" for name in language.CACHES]
    feeds = {
        "input_ids": np.int64([[1, 2, 3]]),
        "attention_mask": np.ones((1, 5), np.int64),
        "position_ids": np.int64([[2, 3, 4]]),
    }
    axes = dict.fromkeys(["input_ids", "position_ids", "logits"], {0: "batch", 1: "length"})
    axes |= {"attention_mask": {0: "batch", 1: "past + length"}}
    axes |= dict.fromkeys(past, {0: "batch", 2: "past"})
    axes |= dict.fromkeys(present, {0: "batch", 2: "past + length"})
    write(language.seeded_decoder(), feeds | past, ["logits", *present], path, axes)
