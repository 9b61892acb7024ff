"""Does what loader.c does, through the Python package."""

import sys

import numpy as np
import opfuse

socket, model, source, target = sys.argv[1:]
input("idle\n")
with opfuse.Session(model, socket=socket) as session:
    input("loaded\n")
    (port,) = session.get_inputs()
    x = np.fromfile(source, np.float32).reshape(port.shape)
    session.run(None, {port.name: x})[0].tofile(target)
    input("ran\n")
