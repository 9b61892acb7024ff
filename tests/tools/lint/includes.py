"""Checks that the C files named on the command line include only what lies below them."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each part, a folder or one file, and the parts directly below it.
BELOW = {
    "lib/base": [],
    "proto": ["lib/base"],
    "lib/graph": ["lib/base"],
    "lib/read": ["proto"],
    "lib/ops": ["lib/graph", "proto"],
    "lib/passes": ["lib/graph"],
    "lib/passes/fusion": ["lib/passes"],
    "lib/executable": ["proto"],
    "lib/codegen": ["lib/passes/fusion", "lib/executable"],
    "lib/codegen/emit": ["lib/codegen"],
    "lib/codegen/planner.c": ["lib/codegen/emit"],
    "lib/codegen/explain": ["lib/codegen"],
    "lib/codegen/families/common": ["lib/codegen/emit"],
    "lib/codegen/families/cpu": ["lib/codegen/families/common"],
    "lib/codegen/families/gpu": ["lib/codegen/families/common"],
    "lib/codegen/families/mobile": ["lib/codegen/families/common"],
    "lib/weights": ["lib/codegen"],
    "lib/cache": ["lib/base"],
    "lib/board": ["lib/base"],
    "lib/device": ["lib/board"],
    "lib/run": ["lib/executable", "lib/device"],
    "lib/compile": ["lib/ops", "lib/weights", "lib/cache", "lib/run"],
    # `opfused cache` opens the cache itself.
    "daemon": ["lib/executable", "lib/cache", "lib/board"],
    "daemon/front": ["daemon"],
    "daemon/main.c": ["daemon/front", "daemon/executor"],
    "daemon/executor": ["daemon", "lib/run"],
    "daemon/helper": ["daemon", "lib/compile", "lib/read", "lib/codegen/explain"],
    "client": ["proto"],
    "client/gstreamer": ["client"],
    # `opfuse devices` asks the drivers itself.
    "client/command": ["client", "lib/read", "lib/device"],
    # It has the host compute what the device should give.
    "client/command/doctor": ["client/command", "lib/ops"],
    "client/onnxruntime": ["client"],
    "client/manual": ["client/command"],
}
# Libraries that only one part may call.
SOLE_USER = {"CL/": "lib/device", "sqlite3.h": "lib/cache", "uv.h": "daemon/front"}
# Folders whose modules (NAME.c with NAME.h) form no circle, but for these recursive jobs.
LAYERED = {
    "lib/codegen/emit": [{"values", "branches", "codes"}],
    "daemon/front": [],
    "daemon/executor": [],
}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
# The head of a function that other files can call, as clang-format lays it out.
FUNCTION = re.compile(r"^(?!static|typedef)\w[\w *]*[ *\n(](\w+)\)?\(", re.MULTILINE)


def part_of(path):
    holders = [part for part in [*BELOW, "tests"] if Path(path).is_relative_to(part)]
    return max(holders, key=len, default=None)


def visible_from(part):
    return {part}.union(*map(visible_from, BELOW[part]))


def resolve(name, includer):
    """The path of a header in the tree; None for a generated one."""
    for folder in (includer.parent, Path(), Path("lib")):
        if (folder / name).exists():
            return (folder / name).resolve().relative_to(Path.cwd()).as_posix()
    return None


def objection(part, includer, bracket, name):
    for library, user in SOLE_USER.items():
        if name.startswith(library) and part != user:
            return f"only {user} may include {name}"
    header = resolve(name, includer) if bracket == '"' else None
    if header and part_of(header) not in visible_from(part):
        return f"{part} may not include {header}"
    return None


def objections(path):
    part = part_of(path.as_posix())
    if part is None:
        yield f"{path}: its folder has no row in {__file__}"
    elif part != "tests":
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (text := objection(part, path, *match.groups())):
                yield f"{path}:{number}: {text}"


def headers_of(path):
    matches = filter(None, map(INCLUDE.match, path.read_text().splitlines()))
    headers = (resolve(match[2], path) for match in matches if match[1] == '"')
    return [Path(header) for header in headers if header]


def modules_in(folder):
    """The module of each file. A header may lie a folder higher, as the way in from there."""
    files = sorted(folder.glob("*.[ch]"))
    outer = [folder.parent / f"{file.stem}.h" for file in files]
    outer = [header for header in outer if header.exists() and folder / header.name not in files]
    return {file: file.stem for file in files + outer}


def functions_in(path):
    return set(FUNCTION.findall(path.read_text()))


def stray_declarations(modules):
    """With none of these, each call between modules shows as an include."""
    for path, module in modules.items():
        partners = [other for other in modules if modules[other] == module and other != path]
        for name in sorted(functions_in(path).difference(*map(functions_in, partners))):
            if path.suffix == ".h":
                yield f"{path}: declares {name}, which {module}.c does not define"
            else:
                yield f"{path}: {name} is neither static nor declared in {module}.h"


def circles(folder, modules, recursive):
    joined = {module: "+".join(sorted(group)) for group in recursive for module in group}
    layer = {path: joined.get(module, module) for path, module in modules.items()}
    users = TopologicalSorter()
    for path in modules:
        for header in headers_of(path):
            if header in layer and layer[header] != layer[path]:
                users.add(layer[header], layer[path])
    try:
        users.prepare()
    except CycleError as error:
        yield f"{folder}: includes go in a circle: {' -> '.join(error.args[1])}"


def check(paths):
    for path in paths:
        yield from objections(path)
    for folder, recursive in LAYERED.items():
        modules = modules_in(Path(folder))
        if modules.keys() & paths:
            yield from stray_declarations(modules)
            yield from circles(folder, modules, recursive)


if __name__ == "__main__":
    sys.exit("\n".join(check([Path(name) for name in sys.argv[1:]])) or 0)
