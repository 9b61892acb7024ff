"""The stacks that opfuse is measured beside. A peer's `turns` each time it for some seconds."""

import concurrent.futures
import functools
import importlib.util
import itertools
import os
import sys
import time

from long.bench import timing, workers

TF32 = ", TF32"  # ends the name of a peer whose convolutions keep 11 bits of an f32


def wait_until_idle(interval=0.004):
    """ONNX Runtime's threads spin for a while after a run."""
    for _ in range(500):
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 10:
            return


def onnx_runtime_session(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Left to itself it pins its threads, which is faster, but ignores `taskset`.
    options.intra_op_num_threads = 0 if os.cpu_count() == workers.CORES else workers.CORES
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def plain_session(path, optimise=False):
    """For results alone. Unoptimised, it runs a quantised model node by node, as it is written."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.intra_op_num_threads = workers.CORES
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def openvino_run(path, feeds):
    """In single precision, where it would choose bfloat16 on some CPUs."""
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO would report to its makers
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(x.shape) for name, x in feeds.items()})
    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(model, "CPU", config).create_infer_request()
    return lambda: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple()


class OnCpu:
    """ONNX Runtime, and OpenVINO where that is wanted and installed."""

    def __init__(self, path, feeds, with_openvino):
        runs = {"ONNX Runtime": functools.partial(onnx_runtime_session(path).run, None, feeds)}
        if with_openvino and importlib.util.find_spec("openvino"):
            runs["OpenVINO"] = openvino_run(path, feeds)
        self.outputs = {name: run() for name, run in runs.items()}
        self.turns = {name: functools.partial(self._turn, run) for name, run in runs.items()}
        wait_until_idle()

    @staticmethod
    def _turn(run, seconds):
        milliseconds = timing.turn(run, seconds)
        wait_until_idle()
        return milliseconds


class PyTorch:
    """One model at one precision, in a process that stays, so that it compiles only once."""

    NAMES = {"cudnn": "cuDNN", "cudnn-nhwc": "cuDNN NHWC", "compile": "torch.compile"}

    def __init__(self, model, precision, sharing, with_compile):
        self.model, self.precision = model, precision
        self.process, self.outputs, self.turns = workers.pool(1, sharing), {}, {}
        self.variants = [one for one in self.NAMES if with_compile or one != "compile"]
        self.warming = [self.call("warm_up", model, precision, one) for one in self.variants]

    def call(self, function, *arguments):
        return self.process.submit(workers.in_pytorch, function, *arguments)

    def capture(self):
        modes = [False, True] if self.precision == "f32" else [False]
        for tf32, variant in itertools.product(modes, self.variants):
            name = self.NAMES[variant] + (TF32 if tf32 else "")
            future = self.call("capture", name, self.model, self.precision, variant, tf32)
            if future.exception():
                print(f"{self.model.name}: {name} failed: {future.exception()}", file=sys.stderr)
                continue
            self.outputs[name] = future.result()
            self.turns[name] = functools.partial(self._turn, name)

    def _turn(self, name, seconds):
        return self.call("turn", name, seconds).result()


def capture_all(peers):
    """cuDNN times its algorithms, so each capture gets the GPU to itself."""
    concurrent.futures.wait([future for peer in peers for future in peer.warming])
    for peer in peers:
        peer.capture()
