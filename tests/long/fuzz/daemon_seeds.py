"""Writes the first inputs of the config, request or graph fuzzer into a folder of that name."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import msgpack
import onnx
from onnx import numpy_helper
from tools.support.daemon import BUILD, ROOT
from tools.sweep import graphs, problems

MAX_SEED_BYTES = 6000
ONNX_CASES = Path("/usr/share/libonnx-testdata/data/node")


def configs():
    text = (ROOT / "daemon/opfused.conf").read_text()
    for section in re.findall(r"^\[.*\n(?:#.*\n)*", text, re.MULTILINE):
        settings = re.sub(r"^#(?=\w)", "", section, flags=re.MULTILINE)
        yield from (settings.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16"))


def requests():
    def place(buffer, offset):
        return {"buffer": buffer, "offset": offset}

    run = {"id": 1, "method": "run", "graph": 1, "priority": "low", "deadline_ms": 1.5}
    run["inputs"] = {"a": place(2, 0), "b": place(3, 64), "empty": place(5, 0)}
    run["outputs"] = {"y": place(3, 72), "z": place(4, 128)}
    planes = [place(n, 1) | {"stride": 20, "rows": 2, "row_bytes": 8} for n in (2, 3, 5, 5)]
    runs = [
        run,
        run | {"profile": True},
        run | {"inputs": run["inputs"] | {"a": {"planes": planes}}},
    ]
    for rows, options in ((4, {"reset": True}), (0, {"keep": 1}), (2**16, {"prepare": True})):
        inputs = run["inputs"] | {"a": place(2, 0) | {"shape": [rows, 4]}}
        inputs |= {"empty": {"shape": [0, rows, 2**32]}, "h": {"shape": [rows, 2]}}
        outputs = {"y": place(3, 72) | {"bytes": 32 * rows}}
        runs.append(run | {"graph": 6, "inputs": inputs, "outputs": outputs} | options)
    load = {"id": 2, "method": "load", "graph": {"nodes": [{"op": "Abs"}]}, "shapes": {"x": [1]}}
    load |= {"precision": "f16", "fuse": False, "label": "é", "pin": True, "tune_s": 0.5}
    explain = load | {"method": "explain", "format": "dot", "target": "cpu", "cache_only": True}
    packed = [msgpack.packb(request) for request in (*runs, load, explain)]
    return [*packed, b"".join(len(body).to_bytes(4, "big") + body for body in packed)]


def encode(values):
    """A few numbers are likely to be axes or sizes, and mutate better as a list."""
    return values.ravel().tolist() if values.size <= 16 else values.tobytes()


def with_constants(document, folder, inputs_kept):
    """Binds inputs to their test values, as lowering needs, or all of them so that they fold."""
    bound, document["inputs"] = document["inputs"][inputs_kept:], document["inputs"][:inputs_kept]
    for number, declared in enumerate(bound, inputs_kept):
        with contextlib.suppress(Exception):  # not every input is a tensor
            values = numpy_helper.to_array(onnx.load_tensor(str(folder / f"input_{number}.pb")))
            data = encode(values)
            msgpack.packb(data)
            document.setdefault("constants", []).append(declared | {"data": data})
    return document


def documents():
    for seed in range(150):
        yield graphs.random_graph(seed).document(encode)
    for kind in problems.KINDS:
        yield from (
            problems.random_problem(kind, seed, "small").document(encode) for seed in range(6)
        )
    for model in sorted(ONNX_CASES.glob("*/model.onnx")):
        command = [BUILD / "opfuse", "convert", model, "-"]
        if packed := subprocess.run(command, capture_output=True, check=False).stdout:
            yield with_constants(msgpack.unpackb(packed), model.parent / "test_data_set_0", 1)
            yield with_constants(msgpack.unpackb(packed), model.parent / "test_data_set_0", 0)


def loads():
    for number, document in enumerate(documents()):
        yield msgpack.packb({"graph": document, "target": number % 31, "flags": number % 3})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    seeds = {"config": configs, "request": requests, "graph": loads}[folder.name]()
    for number, seed in enumerate(seed for seed in seeds if len(seed) <= MAX_SEED_BYTES):
        (folder / f"seed-{number}").write_bytes(seed)
