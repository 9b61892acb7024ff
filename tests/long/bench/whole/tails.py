"""Gives seeded networks the ports and the last steps that published ones have."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

MOST_BOXES = 300


def rows_of(centres: Tensor, sizes: Tensor, odds: Tensor) -> Tensor:
    """For each box its corners, its best score, and that score's class."""
    scores, labels = odds.max(-1, keepdim=True)
    return torch.cat([centres - sizes / 2, centres + sizes / 2, scores, labels.float()], -1)


class Suppressing(nn.Module):
    def __init__(self, detector: nn.Module, threshold: float) -> None:
        super().__init__()
        self.detector, self.threshold = detector, threshold

    def forward(self, images: Tensor) -> Tensor:
        boxes, odds = (one[0].T for one in self.detector(images))
        rows = rows_of(boxes[:, :2], boxes[:, 2:], odds)
        rows = rows[rows[:, 4] > self.threshold]
        kept = torchvision.ops.nms(rows[:, :4] / 2048 + rows[:, 5:], rows[:, 4], 0.7)[:MOST_BOXES]
        return functional.pad(rows[kept], (0, 0, 0, MOST_BOXES - kept.shape[0]))[None]


class Querying(nn.Module):
    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> Tensor:
        found = self.detector(pixel_values=images)
        rows = rows_of(*found.pred_boxes.split(2, -1), found.logits.sigmoid())
        return rows[:, rows[0, :, 4].topk(MOST_BOXES).indices]


class Speaking(nn.Module):
    def __init__(self, vits: nn.Module) -> None:
        super().__init__()
        self.vits = vits

    def forward(self, ids: Tensor, lengths: Tensor, scales: Tensor) -> Tensor:
        self.vits.noise_scale, self.vits.noise_scale_duration = scales[0], scales[2]
        self.vits.speaking_rate = 1 / scales[1]
        mask = torch.arange(ids.shape[1])[None] < lengths[:, None]
        return self.vits(ids, mask.long()).waveform
