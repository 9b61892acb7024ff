"""The seeded decoder as PyTorch runs it best: in half, with joined products and a cache of a fixed
size, and with a token's upload, its layers and the logits' download in one CUDA graph."""

import functools
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from long.bench.whole import language
from long.bench.whole.language import CACHED_HEADS, HEAD_WIDTH, HEADS, WIDTH, WORDS

POSITIONS, WARM_UP_RUNS = 256, 3
# With the second, the compiler turns a product of one row into a reduction, and tunes that.
OPTIONS = {"torch.compile": {}, "torch.compile, tuned": {"coordinate_descent_tuning": True}}


def normalised(x: Tensor, gain: Tensor) -> Tensor:
    return functional.rms_norm(x, (WIDTH,), gain, 1e-5)


def layer_step(x: Tensor, change: Tensor, place: tuple, weights: tuple, caches: tuple) -> tuple:
    """The last layer's change is added here, where that fuses with the norm."""
    first_gain, joined, mix, second_gain, gated, down = weights
    position, cos, sin, mask = place
    x = x + change
    heads = functional.linear(normalised(x, first_gain), joined).view(1, -1, 1, HEAD_WIDTH)
    turned = language.rotated(heads[:, : HEADS + CACHED_HEADS], cos, sin)
    for cache, new in zip(caches, (turned[:, HEADS:], heads[:, HEADS + CACHED_HEADS :])):
        cache[:, :, position] = new
    # Heads that share their keys are the queries of one head.
    queries = turned[:, :HEADS].reshape(1, CACHED_HEADS, -1, HEAD_WIDTH)
    found = functional.scaled_dot_product_attention(queries, *caches, mask)
    x = x + functional.linear(found.reshape(1, WIDTH), mix)
    gate, up = functional.linear(normalised(x, second_gain), gated).chunk(2, -1)
    return x, functional.linear(functional.silu(gate) * up, down)


def first_step(token: Tensor, table: Tensor, rates: Tensor) -> tuple:
    word, position = token[:1], token[1:].clone()
    angles, x = position.float() * rates, table[word]
    is_later = torch.arange(POSITIONS, device=token.device) > position
    mask = torch.where(is_later, -torch.inf, 0.0).half().view(1, 1, 1, -1)
    return x, torch.zeros_like(x), (position, angles.cos().half(), angles.sin().half(), mask)


def last_step(x: Tensor, change: Tensor, gain: Tensor, head: Tensor) -> Tensor:
    return functional.linear(normalised(x + change, gain), head).float()


def in_half(device: str, *weights: Tensor) -> Tensor:
    return torch.cat(weights).detach().to(device, torch.float16)


def weights_of(layer: nn.Module, half: Callable[..., Tensor]) -> tuple:
    joined = half(layer.query.weight, layer.key.weight, layer.value.weight)
    attention = half(layer.first_norm.gain), joined, half(layer.mix.weight)
    gated = half(layer.gate.weight, layer.up.weight)
    return *attention, half(layer.second_norm.gain), gated, half(layer.down.weight)


class Steps:
    """A layer is compiled once for all, which gives the kernels of a whole model much sooner."""

    def __init__(self, name: str, device: str) -> None:
        module, half = language.seeded_decoder(), functools.partial(in_half, device)
        self.first = half(module.table.weight), module.rates.to(device)
        self.last = half(module.norm.gain), half(module.head.weight)
        shape = 1, CACHED_HEADS, POSITIONS, HEAD_WIDTH
        self.layers = [
            (weights_of(layer, half), (half(torch.zeros(shape)), half(torch.zeros(shape))))
            for layer in module.layers
        ]
        self.steps: list[Callable] = [first_step, layer_step, last_step]
        if name in OPTIONS:
            options = {"dynamic": False, "fullgraph": True, "options": OPTIONS[name]}
            self.steps = [torch.compile(step, **options) for step in self.steps]

    @torch.no_grad()
    def __call__(self, token: Tensor) -> Tensor:
        first, layer, last = self.steps
        x, change, place = first(token, *self.first)
        for weights, caches in self.layers:
            x, change = layer(x, change, place, weights, caches)
        return last(x, change, *self.last)


class CudaGraph:
    def __init__(self, name: str) -> None:
        self.steps, stream = Steps(name, "cuda"), torch.cuda.Stream()
        self.token = torch.zeros(2, dtype=torch.int64, pin_memory=True)
        self.logits = torch.zeros(1, WORDS, pin_memory=True)
        self.on_device = self.token.cuda()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_RUNS):
                self.steps(self.on_device)
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.on_device.copy_(self.token, non_blocking=True)
            self.logits.copy_(self.steps(self.on_device), non_blocking=True)


@functools.cache
def graph_of(name: str) -> CudaGraph:
    return CudaGraph(name)


def capture(name: str) -> None:
    graph_of(name)


def read(name: str, words: list[int], every: int) -> tuple[list[float], list[np.ndarray]]:
    """The milliseconds of each word, and the logits of every so-manyth, back from the last."""
    graph, wait = graph_of(name), torch.cuda.current_stream().synchronize
    token, times, logits = graph.token.numpy(), [], []
    for position, word in enumerate(words):
        token[:] = word, position
        start = time.perf_counter()
        graph.graph.replay()
        wait()
        times.append(1e3 * (time.perf_counter() - start))
        if (len(words) - 1 - position) % every == 0:
            logits.append(graph.logits.numpy()[0].copy())
    return times, logits
