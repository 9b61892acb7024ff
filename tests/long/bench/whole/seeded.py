"""Full-size models with control flow or sizes from data, exported with no network."""

import warnings
from pathlib import Path

import numpy as np

from long.bench import exporters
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
