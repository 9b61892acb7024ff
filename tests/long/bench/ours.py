"""A model loaded through libopfuse, so that what is timed is what a C client sees."""

import ctypes
import functools
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np
from tools.reference.pointwise import DTYPES
from tools.support.daemon import BUILD

from long.bench import timing

Dims = c_int64 * 8


def structure(**fields):
    return type("structure", (Structure,), {"_fields_": list(fields.items())})


# As in opfuse.h, up to the last field that is used.
ConnectOptions = structure(size=c_size_t, socket=c_char_p)
Shape = structure(name=c_char_p, rank=c_size_t, dims=Dims, data=c_void_p)
LoadOptions = structure(
    size=c_size_t,
    shapes=POINTER(Shape),
    shape_count=c_size_t,
    outputs=c_void_p,
    output_count=c_size_t,
    precision=c_int,
    no_fuse=c_int,
    cache_only=c_int,
    label=c_char_p,
    example=c_void_p,
    example_count=c_size_t,
    state=c_void_p,
    state_count=c_size_t,
)
Port = structure(name=c_char_p, dtype=c_int, rank=c_size_t, dims=Dims, bytes=c_size_t)
Info = structure(
    inputs=c_size_t, outputs=c_size_t, hash=c_char_p, hit=c_int, kernels=c_int, launches=c_int
)


@functools.cache
def library():
    loaded = ctypes.CDLL(str(BUILD / "libopfuse.so"))
    loaded.opfuse_last_error.restype = c_char_p
    loaded.opfuse_info.restype = POINTER(Info)
    loaded.opfuse_input.restype = loaded.opfuse_output.restype = POINTER(Port)
    loaded.opfuse_tensor_data.restype = c_void_p
    return loaded


def check(status):
    if status:
        raise RuntimeError(library().opfuse_last_error().decode())


def created(function, *arguments):
    handle = c_void_p()
    check(function(*arguments, byref(handle)))
    return handle


def sized(kind, **fields):
    return byref(kind(size=ctypes.sizeof(kind), **fields))


class Opfuse:
    def __init__(self, socket, path, feeds, precision="f32", fuse=True):
        c = library()
        self.client = created(c.opfuse_connect, sized(ConnectOptions, socket=socket.encode()))
        shapes = [Shape(name.encode(), x.ndim, Dims(*x.shape)) for name, x in feeds.items()]
        options = sized(
            LoadOptions,
            shapes=(Shape * len(shapes))(*shapes),
            shape_count=len(shapes),
            precision=precision == "f16",
            no_fuse=not fuse,
        )
        self.graph = created(c.opfuse_load_file, self.client, bytes(path), options)
        info = c.opfuse_info(self.graph).contents
        self.kernels, self.launches = info.kernels, info.launches
        inputs, arrays = self._share(c.opfuse_input, info.inputs)
        outputs, self.results = self._share(c.opfuse_output, info.outputs)
        for name, array in arrays.items():
            array[...] = feeds[name]
        self._run = functools.partial(c.opfuse_run, self.graph, inputs, outputs, None)

    def _share(self, find_port, count):
        """A tensor for each port: their handles, and their arrays by name."""
        handles, arrays = (c_void_p * count)(), {}
        for i in range(count):
            port = find_port(self.graph, c_size_t(i)).contents
            handles[i] = tensor = created(
                library().opfuse_tensor_new, self.client, c_size_t(port.bytes)
            )
            data = (ctypes.c_char * port.bytes).from_address(library().opfuse_tensor_data(tensor))
            arrays[port.name.decode()] = np.ndarray(
                port.dims[: port.rank], DTYPES[port.dtype], data
            )
        return handles, arrays

    def run(self):
        check(self._run())

    def turn(self, seconds):
        return timing.turn(self.run, seconds)

    def outputs(self):
        for array in self.results.values():
            array[...] = 0
        self.run()
        return {name: array.copy() for name, array in self.results.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        library().opfuse_disconnect(self.client)
