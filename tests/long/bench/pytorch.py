"""PyTorch as a peer. Each model and precision has a process of its own, which imports this."""

import copy
import functools
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from long.bench import timing

WARM_UP_RUNS = 3
GRAPHS = {}  # by name


def fold_batch_norms(module):
    """Relies on each norm being declared right after its convolution; outputs are checked."""
    for parent in list(module.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in zip(children, children[1:]):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
    return module


@functools.lru_cache(maxsize=1)
def folded_module(model):
    return fold_batch_norms(model.module()).requires_grad_(False)


def configure_torch(tf32=False):
    """By default PyTorch takes TF32 in convolutions, and never in matrix products."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = tf32


@functools.cache
def torch_forward(model, precision, variant, device):
    """A function from the graph's inputs to its outputs, both in their declared dtypes."""
    dtype = torch.float16 if precision == "f16" else torch.float32
    layout = torch.contiguous_format if variant == "cudnn" else torch.channels_last
    module = copy.deepcopy(folded_module(model)).to(device, dtype, memory_format=layout)

    def prepared(x):
        if not x.is_floating_point():
            return x
        return x.to(dtype, memory_format=layout) if x.dim() == 4 else x.to(dtype)

    def forward(*inputs):
        result = module(*[prepared(x) for x in inputs])
        results = result if isinstance(result, tuple) else (result,)
        return [y.float().contiguous() for y in results]

    if variant != "compile":
        return forward
    return torch.compile(forward, dynamic=False)


class CudaGraph:
    """A CUDA graph of the upload from pinned memory, the model and the download."""

    def __init__(self, model, precision, variant, tf32):
        configure_torch(tf32)
        self.forward = torch_forward(model, precision, variant, "cuda")
        self.host_inputs = [torch.from_numpy(x).pin_memory() for x in model.feeds().values()]
        self.inputs = [x.cuda() for x in self.host_inputs]
        self.stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.no_grad(), torch.cuda.stream(self.stream):
            for _ in range(WARM_UP_RUNS):
                results = self.forward(*self.inputs)
        torch.cuda.synchronize()
        self.host_outputs = [torch.zeros(y.shape, pin_memory=True) for y in results]
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(self.graph, stream=self.stream):
            self._enqueue()
        self.wait = torch.cuda.current_stream().synchronize

    def _enqueue(self):
        for on_device, on_host in zip(self.inputs, self.host_inputs):
            on_device.copy_(on_host, non_blocking=True)
        for on_host, on_device in zip(self.host_outputs, self.forward(*self.inputs)):
            on_host.copy_(on_device, non_blocking=True)

    def run(self):
        self.graph.replay()
        self.wait()

    def outputs(self):
        self.run()
        return [y.numpy().copy() for y in self.host_outputs]


def tensor_core_gflops(size=8192, repeats=20):
    """The rate of a large f16 product, which stands for the device's f16 peak."""
    matrix = torch.randn(size, size, dtype=torch.float16, device="cuda")
    for _ in range(2):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            torch.mm(matrix, matrix)
        torch.cuda.synchronize()
    return 2 * size**3 * repeats / (time.perf_counter() - start) / 1e9


def cache_bytes():
    return torch.cuda.get_device_properties(0).L2_cache_size


def warm_up(model, precision, variant):
    """Compiles, and loads libraries, while other processes do the same.

    What cuDNN measures in that crowd is forgotten with the thread.
    """
    configure_torch()
    forward = torch_forward(model, precision, variant, "cuda")
    inputs = [torch.from_numpy(x).cuda() for x in model.feeds().values()]
    with ThreadPoolExecutor(1) as thread:
        thread.submit(torch.no_grad()(forward), *inputs).result()
    torch.cuda.synchronize()


def capture(name, model, precision, variant, tf32):
    """Returns its outputs."""
    GRAPHS[name] = CudaGraph(model, precision, variant, tf32)
    return GRAPHS[name].outputs()


def turn(name, seconds):
    return timing.turn(GRAPHS[name].run, seconds)


def half_outputs(model):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = [torch.from_numpy(x).to(device) for x in model.feeds().values()]
    return [y.cpu().numpy() for y in torch_forward(model, "f16", "cudnn", device)(*inputs)]
