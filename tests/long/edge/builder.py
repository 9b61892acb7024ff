"""Builds kernels on the first OpenCL device, so that its compiler prints their listings.

It runs inside a fetched root, perhaps under qemu, with nothing but Python's own library. Requests
and replies are lines of JSON. What the driver prints goes to the file that a request names.
"""

import ctypes
import json
import os
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

ALL_DEVICES, BUILD_LOG = 0xFFFFFFFF, 0x1183


class Refused(Exception):
    pass


class Device:
    def __init__(self) -> None:
        self.cl = ctypes.CDLL("libOpenCL.so.1")
        platform, self.id = c_void_p(), c_void_p()
        self.call("clGetPlatformIDs", 1, byref(platform), None)
        self.call("clGetDeviceIDs", platform, c_uint64(ALL_DEVICES), 1, byref(self.id), None)
        self.context = self.create("clCreateContext", None, 1, byref(self.id), None, None)

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.cl, name)(*arguments):
            raise Refused(f"{name} gave {status}")

    def create(self, name: str, *arguments: Any) -> c_void_p:
        function, status = getattr(self.cl, name), c_int()
        function.restype = c_void_p
        made = c_void_p(function(*arguments, byref(status)))
        if status.value:
            raise Refused(f"{name} gave {status.value}")
        return made

    def log(self, program: c_void_p) -> str:
        size, query = c_size_t(), ("clGetProgramBuildInfo", program, self.id, BUILD_LOG)
        self.call(*query, c_size_t(0), None, byref(size))
        text = ctypes.create_string_buffer(size.value + 1)
        self.call(*query, size, text, None)
        return text.value.decode(errors="replace")

    def build(self, source: str, options: str) -> dict[str, str]:
        """It makes no kernel, since that uploads constant tables, which a shim cannot take."""
        text = c_char_p(source.encode())
        program = self.create("clCreateProgramWithSource", self.context, 1, byref(text), None)
        try:
            self.call("clBuildProgram", program, 1, byref(self.id), options.encode(), None, None)
            return {}
        except Refused as refusal:
            return {"error": f"{refusal}\n{self.log(program)}"}
        finally:
            self.call("clReleaseProgram", program)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    device = Device()
    print("{}", file=replies, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        with open(request.pop("listing"), "ab") as listing:
            os.dup2(listing.fileno(), 1)
            os.dup2(listing.fileno(), 2)
        reply = device.build(**request)
        ctypes.CDLL(None).fflush(None)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
