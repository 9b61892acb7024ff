"""Runs a model once through libopfuse, as a C program would."""

import ctypes as c

import numpy as np
from tools.support.daemon import BUILD

from suites.client.protobuf import DTYPES

Dims = c.c_int64 * 8


class Shape(c.Structure):
    _fields_ = [("name", c.c_char_p), ("rank", c.c_size_t), ("dims", Dims), ("data", c.c_void_p)]


class LoadOptions(c.Structure):
    _fields_ = [("size", c.c_size_t), ("shapes", c.POINTER(Shape)), ("shape_count", c.c_size_t)]


class TensorOptions(c.Structure):
    _fields_ = [
        ("size", c.c_size_t),
        ("bytes", c.c_size_t),
        ("grows", c.c_int),
        ("on_device", c.c_int),
    ]


class Port(c.Structure):
    _fields_ = [("name", c.c_char_p), ("dtype", c.c_int), ("rank", c.c_size_t), ("dims", Dims)]


class Program:
    def __init__(self):
        self.library = library = c.CDLL(str(BUILD / "libopfuse.so"))
        library.opfuse_last_error.restype = c.c_char_p
        library.opfuse_tensor_data.restype = c.POINTER(c.c_byte)
        library.opfuse_input.restype = library.opfuse_output.restype = c.POINTER(Port)
        self.client = self.made(library.opfuse_connect, None)

    def call(self, function, *arguments):
        assert function(*arguments) == 0, self.library.opfuse_last_error()

    def made(self, function, *arguments):
        handle = c.c_void_p()
        self.call(function, *arguments, c.byref(handle))
        return handle

    def growing(self, array=None):
        options = TensorOptions(c.sizeof(TensorOptions), grows=1)
        tensor = self.made(self.library.opfuse_tensor_create, self.client, c.byref(options))
        if array is not None:
            shape = DTYPES[array.dtype.name], c.c_size_t(array.ndim), Dims(*array.shape)
            self.call(self.library.opfuse_tensor_reshape, tensor, *shape)
            c.memmove(self.library.opfuse_tensor_data(tensor), array.ctypes.data, array.nbytes)
        return tensor

    def run_open(self, path, x):
        """Loads it with no shapes, and gives the bytes of its one output."""
        library, output = self.library, self.growing()
        graph = self.made(library.opfuse_load_file, self.client, bytes(path), None)
        self.call(library.opfuse_run, graph, c.byref(self.growing(x)), c.byref(output), None)
        return c.string_at(library.opfuse_tensor_data(output), library.opfuse_tensor_size(output))

    def tensors(self, port_at, graph):
        """A handle for each port, and an array over each one's memory."""
        handles, arrays = [], {}
        while pointer := port_at(graph, c.c_size_t(len(handles))):
            port = pointer.contents
            (dtype,) = (name for name, code in DTYPES.items() if code == port.dtype)
            shape = port.dims[: port.rank]
            size = np.empty(shape, dtype).nbytes
            handles.append(self.made(self.library.opfuse_tensor_new, self.client, c.c_size_t(size)))
            memory = np.ctypeslib.as_array(self.library.opfuse_tensor_data(handles[-1]), [size])
            arrays[port.name.decode()] = memory.view(dtype).reshape(shape)
        return (c.c_void_p * len(handles))(*handles), arrays

    def run(self, path, feed, constants):
        library, shapes = self.library, (Shape * len(feed))()
        for shape, (name, array) in zip(shapes, feed.items()):
            shape.name, shape.rank, shape.dims = name.encode(), array.ndim, array.shape
            shape.data = array.ctypes.data if name in constants else None
        options = LoadOptions(c.sizeof(LoadOptions), shapes, len(feed))
        graph = self.made(library.opfuse_load_file, self.client, bytes(path), c.byref(options))
        inputs, given = self.tensors(library.opfuse_input, graph)
        outputs, results = self.tensors(library.opfuse_output, graph)
        assert given.keys() == feed.keys() - constants
        for name, array in given.items():
            array[...] = feed[name]
        self.call(library.opfuse_run, graph, inputs, outputs, None)
        return {name: array.copy() for name, array in results.items()}

    def close(self):
        self.library.opfuse_disconnect(self.client)
