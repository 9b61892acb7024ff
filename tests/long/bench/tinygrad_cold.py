"""Prints the seconds from an ONNX file to tinygrad's first result; its imports are not counted.

Usage: tinygrad_cold.py MODEL.onnx INPUT.npy OUTPUT.npy
"""

import sys
import time

import numpy as np
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model, source, destination = sys.argv[1:]
start = time.perf_counter()
(output,) = OnnxRunner(model)({"x": Tensor(np.load(source))}).values()
result = output.numpy()
print(time.perf_counter() - start)
np.save(destination, result)
