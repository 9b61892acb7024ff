"""A decoder of SmolLM2-135M's structure and proportions, with the ports that optimum gives it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WORDS, WIDTH, HIDDEN, LAYERS = 49152, 576, 1536, 30
HEADS, CACHED_HEADS, HEAD_WIDTH = 9, 3, 64
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


class Norm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(0.5 + torch.rand(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5))


def heads_of(x: Tensor) -> Tensor:
    return x.view(x.shape[0], x.shape[1], -1, HEAD_WIDTH).transpose(1, 2)


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + torch.cat([-x[..., HEAD_WIDTH // 2 :], x[..., : HEAD_WIDTH // 2]], -1) * sin


def for_each_head(x: Tensor) -> Tensor:
    batch, _, length, _ = x.shape
    shared = x[:, :, None].expand(batch, CACHED_HEADS, HEADS // CACHED_HEADS, length, HEAD_WIDTH)
    return shared.reshape(batch, HEADS, length, HEAD_WIDTH)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = Norm(), Norm()
        self.query, self.mix = linear(WIDTH, WIDTH), linear(WIDTH, WIDTH)
        self.key, self.value = (linear(WIDTH, CACHED_HEADS * HEAD_WIDTH) for _ in range(2))
        self.gate, self.up = linear(WIDTH, HIDDEN), linear(WIDTH, HIDDEN)
        self.down = linear(HIDDEN, WIDTH)

    def forward(self, x: Tensor, turn: tuple, mask: Tensor, keys: Tensor, values: Tensor) -> tuple:
        normal = self.first_norm(x)
        queries = rotated(heads_of(self.query(normal)), *turn)
        keys = torch.cat([keys, rotated(heads_of(self.key(normal)), *turn)], 2)
        values = torch.cat([values, heads_of(self.value(normal))], 2)
        found = functional.scaled_dot_product_attention(
            queries, for_each_head(keys), for_each_head(values), mask
        )
        x = x + self.mix(found.transpose(1, 2).reshape(x.shape[0], x.shape[1], WIDTH))
        normal = self.second_norm(x)
        return x + self.down(functional.silu(self.gate(normal)) * self.up(normal)), keys, values


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(WORDS, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.norm, self.head = Norm(), linear(WIDTH, WORDS)
        rates = 1e5 ** -(torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
        self.register_buffer("rates", rates.repeat(2))

    def forward(self, ids: Tensor, attended: Tensor, positions: Tensor, *past: Tensor) -> tuple:
        angles = positions[:, None, :, None].float() * self.rates
        places = torch.arange(attended.shape[1])
        hidden = (places > places[past[0].shape[2] :, None]) | (attended[:, None, None] == 0)
        mask = torch.where(hidden, torch.finfo(torch.float32).min, 0.0)
        x, turn, present = self.table(ids), (angles.cos(), angles.sin()), []
        for layer, keys, values in zip(self.layers, past[::2], past[1::2]):
            x, *caches = layer(x, turn, mask, keys, values)
            present += caches
        return self.head(self.norm(x)), *present


def seeded_decoder() -> Decoder:
    torch.manual_seed(0)
    return Decoder()
