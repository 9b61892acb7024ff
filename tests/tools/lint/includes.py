"""Checks that the C files named on the command line include only what lies below them."""

import re
import sys
from pathlib import Path

# Each part, and the parts directly below it.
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
    "lib/codegen/explain": ["lib/codegen"],
    "lib/codegen/families/common": ["lib/codegen"],
    "lib/codegen/families/cpu": ["lib/codegen/families/common"],
    "lib/codegen/families/gpu": ["lib/codegen/families/common"],
    "lib/codegen/families/mobile": ["lib/codegen/families/common"],
    "lib/weights": ["lib/codegen"],
    "lib/cache": ["lib/base"],
    "lib/device": ["lib/base"],
    "lib/run": ["lib/executable", "lib/device"],
    "lib/compile": ["lib/ops", "lib/weights", "lib/cache", "lib/run"],
    # `opfused cache` opens the cache itself.
    "daemon": ["lib/executable", "lib/cache"],
    "daemon/front": ["daemon"],
    "daemon/executor": ["daemon", "lib/run"],
    "daemon/helper": ["daemon", "lib/compile", "lib/read", "lib/codegen/explain"],
    "client": ["lib/read"],
    # `opfuse devices` asks the drivers itself.
    "client/command": ["client", "lib/device"],
    "client/manual": ["client/command"],
}
# Libraries that only one part may call.
SOLE_USER = {"CL/": "lib/device", "sqlite3.h": "lib/cache", "uv.h": "daemon/front"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def part_of(path):
    holders = [part for part in [*BELOW, "tests"] if path.startswith(part + "/")]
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


if __name__ == "__main__":
    sys.exit("\n".join(text for name in sys.argv[1:] for text in objections(Path(name))) or 0)
