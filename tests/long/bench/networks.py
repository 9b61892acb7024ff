"""Small architectures that neither torchvision nor transformers has."""

import torch
from torch import nn
from torch.nn import functional


def conv_block(inputs, outputs, size=1, stride=1, activation=nn.SiLU):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


class CrossStage(nn.Module):
    """Splits its channels, sends one half through bottlenecks, and joins every step."""

    def __init__(self, inputs, outputs, depth=1, residual=False):
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.enter = conv_block(inputs, outputs)
        self.steps = nn.ModuleList(
            nn.Sequential(conv_block(half, half, 3), conv_block(half, half, 3))
            for _ in range(depth)
        )
        self.leave = conv_block((2 + depth) * half, outputs)

    def forward(self, x):
        parts = list(self.enter(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + step(parts[-1]) if self.residual else step(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.enter = conv_block(channels, channels // 2)
        self.leave = conv_block(2 * channels, channels)

    def forward(self, x):
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


def down_stage(inputs, outputs, depth):
    return nn.Sequential(
        conv_block(inputs, outputs, 3, 2), CrossStage(outputs, outputs, depth, residual=True)
    )


def head(inputs, width, outputs):
    return nn.Sequential(
        conv_block(inputs, width, 3), conv_block(width, width, 3), nn.Conv2d(width, outputs, 1)
    )


def join_upsampled(coarse, fine):
    return torch.cat([functional.interpolate(coarse, scale_factor=2.0), fine], 1)


class Detector(nn.Module):
    """An anchor-free detector of YOLOv8n's proportions, up to its boxes and scores."""

    BINS, CLASSES, STRIDES = 16, 80, (8, 16, 32)

    def __init__(self, size):
        super().__init__()
        self.to8 = nn.Sequential(
            conv_block(3, 16, 3, 2), down_stage(16, 32, 1), down_stage(32, 64, 2)
        )
        self.to16 = down_stage(64, 128, 2)
        self.to32 = nn.Sequential(down_stage(128, 256, 1), PoolPyramid(256))
        self.up16, self.up8 = CrossStage(384, 128), CrossStage(192, 64)
        self.shrink8, self.down16 = conv_block(64, 64, 3, 2), CrossStage(192, 128)
        self.shrink16, self.down32 = conv_block(128, 128, 3, 2), CrossStage(384, 256)
        self.box_heads = nn.ModuleList(head(c, 64, 4 * self.BINS) for c in (64, 128, 256))
        self.class_heads = nn.ModuleList(head(c, 80, self.CLASSES) for c in (64, 128, 256))
        cells = [
            (x + 0.5, y + 0.5, stride)
            for stride in self.STRIDES
            for y in range(size // stride)
            for x in range(size // stride)
        ]
        self.register_buffer("cells", torch.tensor(cells).T.contiguous())
        self.register_buffer("bins", torch.arange(float(self.BINS)).view(1, -1, 1, 1))

    def features(self, x):
        at8 = self.to8(x)
        at16 = self.to16(at8)
        at32 = self.to32(at16)
        at16 = self.up16(join_upsampled(at32, at16))
        at8 = self.up8(join_upsampled(at16, at8))
        at16 = self.down16(torch.cat([self.shrink8(at8), at16], 1))
        return at8, at16, self.down32(torch.cat([self.shrink16(at16), at32], 1))

    def forward(self, x):
        levels = self.features(x)
        sides, scores = (
            torch.cat([one(level).flatten(2) for one, level in zip(heads, levels)], 2)
            for heads in (self.box_heads, self.class_heads)
        )
        odds = sides.reshape(x.shape[0], 4, self.BINS, -1).transpose(1, 2).softmax(1)
        before, after = functional.conv2d(odds, self.bins).flatten(1, 2).chunk(2, 1)
        low, high = self.cells[:2] - before, self.cells[:2] + after
        return torch.cat([(low + high) / 2, high - low], 1) * self.cells[2:], scores.sigmoid()


def double_conv(inputs, outputs):
    return nn.Sequential(
        conv_block(inputs, outputs, 3, activation=nn.ReLU),
        conv_block(outputs, outputs, 3, activation=nn.ReLU),
    )


class UNet(nn.Module):
    def __init__(self, widths=(16, 32, 64, 128, 256), classes=2):
        super().__init__()
        steps = list(zip(widths, widths[1:]))
        self.enter = double_conv(3, widths[0])
        self.downs = nn.ModuleList(double_conv(narrow, wide) for narrow, wide in steps)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(w, n, 2, 2) for n, w in reversed(steps))
        self.merges = nn.ModuleList(double_conv(w, n) for n, w in reversed(steps))
        self.leave = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x):
        x, skips = self.enter(x), []
        for down in self.downs:
            skips.append(x)
            x = down(functional.max_pool2d(x, 2))
        for up, merge in zip(self.ups, self.merges):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.leave(x)


def super_resolution(scale=3):
    return nn.Sequential(
        *(nn.Conv2d(1, 64, 5, padding=2), nn.ReLU()),
        *(nn.Conv2d(64, 64, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(64, 32, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(32, scale * scale, 3, padding=1), nn.PixelShuffle(scale)),
    )


class Tagger(nn.Module):
    """Two bidirectional LSTM layers, and a class for each step."""

    def __init__(self, features=64, hidden=128, classes=32):
        super().__init__()
        self.lstm = nn.LSTM(features, hidden, 2, batch_first=True, bidirectional=True)
        self.classify = nn.Linear(2 * hidden, classes)

    def forward(self, x):
        return self.classify(self.lstm(x)[0])


class FirstOutput(nn.Module):
    """Gives a model that takes keywords and returns a mapping a plain signature."""

    def __init__(self, model, *keywords):
        super().__init__()
        self.model, self.keywords = model, keywords

    def forward(self, *inputs):
        return next(iter(self.model(**dict(zip(self.keywords, inputs))).values()))
