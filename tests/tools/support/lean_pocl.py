"""Mirrors the installed PoCL in a folder, less the built-in functions that opfuse never names.

Each process that compiles spends 0.7 s reading PoCL's library of 18,000 functions, and each program
0.1 s parsing their declarations. PoCL finds both from the path of its own shared library, so a link
to that, first in LD_LIBRARY_PATH, leads it to ours. The functions that stay are unchanged.

Usage: lean_pocl.py FOLDER SOURCE...
"""

import ctypes
import re
import shutil
import sys
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_void_p
from pathlib import Path
from typing import Any

INTERNAL_LINKAGE = 8
DECLARATION = re.compile(r"^[\w ]*\b__ovld [\w ]*?(\w+)\(.*\);\n", re.MULTILINE)


class Llvm:
    """The C interface of the LLVM that PoCL has loaded."""

    def __init__(self, pocl: ctypes.CDLL) -> None:
        self.pocl = pocl

    def call(self, name: str, *arguments: Any, returns: Any = c_void_p) -> Any:
        function = self.pocl[f"LLVM{name}"]
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def succeed(self, name: str, *arguments: Any) -> None:
        if self.call(name, *arguments, returns=ctypes.c_int):
            sys.exit(f"LLVM{name} failed")

    def read(self, path: Path) -> c_void_p:
        buffer, module, why = c_void_p(), c_void_p(), c_char_p()
        self.succeed("CreateMemoryBufferWithContentsOfFile", bytes(path), byref(buffer), byref(why))
        self.succeed("ParseBitcode2", buffer, byref(module))
        return module

    def definitions(self, module: c_void_p) -> Iterator[tuple[str, c_void_p]]:
        function = self.call("GetFirstFunction", module)
        while function:
            if not self.call("IsDeclaration", function, returns=ctypes.c_int):
                yield self.call("GetValueName", function, returns=c_char_p).decode(), function
            function = self.call("GetNextFunction", function)

    def drop_unless_called(self, module: c_void_p, names: set[str]) -> None:
        linkages = {}
        for name, function in self.definitions(module):
            if name in names:
                linkages[name] = self.call("GetLinkage", function, returns=ctypes.c_int)
                self.call("SetLinkage", function, INTERNAL_LINKAGE)
        if self.call(
            "RunPasses", module, b"globaldce", None, self.call("CreatePassBuilderOptions")
        ):
            sys.exit("LLVMRunPasses failed")
        for name, function in self.definitions(module):
            if name in linkages:
                self.call("SetLinkage", function, linkages[name])


def words_in(text: str) -> set[str]:
    """Names are put together as kernels are written, so `convert_int4_sat` counts as its parts."""
    return set(re.findall(r"[a-z]+", text))


def kernel_text(path: Path) -> str:
    """Of C, only what is in strings."""
    text = path.read_text()
    return text if path.suffix == ".cl" else " ".join(re.findall(r'"(?:[^"\\\n]|\\.)*"', text))


def unmangled(symbol: str) -> str:
    found = re.match(r"_Z(\d+)", symbol)
    return symbol[found.end() :][: int(found[1])] if found else symbol


def spare_symbols(symbols: list[str], renamed: set[str], words: set[str]) -> set[str]:
    """OpenCL C calls `_cl_exp`, which may call Sleef's; a plain `exp` beside it is for SPIR."""
    names = {symbol: unmangled(symbol) for symbol in symbols}
    unwanted = {f"_cl_{name}" for name in renamed if not words_in(name) <= words} | renamed
    return {symbol for symbol, name in names.items() if name in unwanted or "Sleef" in name}


def trim_library(llvm: Llvm, path: Path, words: set[str]) -> None:
    renames = (path.parent / "include/_builtin_renames.h").read_text()
    module, renamed = llvm.read(path), set(re.findall(r"#define +(\w+) +_cl_\1\b", renames))
    symbols = [name for name, _ in llvm.definitions(module)]
    llvm.drop_unless_called(module, spare_symbols(symbols, renamed, words))
    path.unlink()
    llvm.succeed("WriteBitcodeToFile", module, bytes(path))


def trim_header(path: Path, words: set[str]) -> None:
    text = DECLARATION.sub(lambda line: line[0] * (words_in(line[1]) <= words), path.read_text())
    path.unlink()
    path.write_text(text)


def libraries_for_this_cpu(data: Path) -> list[Path]:
    """On x86 there is one for each set of instructions."""
    variant = "avx512" if "avx512f" in Path("/proc/cpuinfo").read_text() else "avx2"
    every = sorted(data.glob("kernel-*.bc"))
    return [path for path in every if path.stem.endswith(variant) or len(every) == 1]


def link(source: str | Path, target: str | Path) -> None:
    Path(target).symlink_to(source)


def mirror(library: Path, folder: Path) -> None:
    """As Debian lays it out, with lib/here for lib/x86_64-linux-gnu."""
    here = folder / "lib/here"
    here.mkdir(parents=True)
    for path in [*library.parent.glob("libpocl.so*"), library.parent / "pocl"]:
        link(path, here / path.name)
    link("here", folder / "lib" / library.parent.name)
    shutil.copytree(library.parents[2] / "share/pocl", folder / "share/pocl", copy_function=link)


def main(folder: Path, sources: list[Path]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    library = next(Path("/usr/lib").glob("*/libpocl.so.2"), None)
    if not library:
        return
    words = set().union(*(words_in(kernel_text(path)) for path in sources))
    mirror(library, folder)
    for path in libraries_for_this_cpu(folder / "share/pocl"):
        trim_library(Llvm(ctypes.CDLL(str(library))), path, words)
    for path in folder.glob("share/pocl/include/opencl-c.h"):
        trim_header(path, words)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
