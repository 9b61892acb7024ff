"""Loads from a descriptor, as docs/protocol.md describes them. The formats are in test_readers."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from tools.support.daemon import BUILD, ROOT

from suites.client import protobuf as pb

from .rig import refused
from .wire import SIZE, Scaler, scaling

GIB = 1 << 30
X = {"name": "x", "dtype": "float32", "shape": [SIZE]}


def weights(factor=2.0, size=SIZE):
    return np.full(size, factor, np.float32)


def scaler(storage=None, size=SIZE):
    """`scaling` in ONNX."""
    weight = pb.tensor(weights(size=size), "w", storage)
    inputs = [pb.value("x", [size])]
    return pb.model([pb.node("Mul", ["x", "w"], ["y"])], inputs, ["y"], [weight])


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(json.dumps(content).encode() if isinstance(content, dict) else content)
        return path

    return write


def send(client, path, method="load", **options):
    with open(path, "rb") as opened:
        return client.send(method, [opened.fileno()], **{"file": path.name, **options})


def load(client, path, method="load", **options):
    return client.result_of(send(client, path, method, **options))


def attach(client, path):
    with open(path, "rb") as file:
        return client.call("attach", [file.fileno()], file=True)["buffer"]


def test_a_load_tells_the_ports_and_the_metadata(rig, client, write):
    inputs = [pb.value("x", ["n", -1]), pb.value("w", [SIZE]), pb.value("any")]
    graph = {1: pb.node("Mul", ["x", "w"], ["y"]), 2: "name", 5: pb.tensor(weights(), "w")}
    graph |= {10: "of the graph", 11: inputs, 12: [pb.value("y", ["n", SIZE]), pb.field(1, "x")]}
    pairs = [("a", "first"), ("b", b"caf\xe9"), ("a", "last")]
    model = {2: "maker", 3: "1.2", 4: "org", 5: 7, 6: "of the model", 7: pb.message(graph)}
    model |= {8: pb.imports(18), 14: [pb.message({1: key, 2: text}) for key, text in pairs]}
    path = write("m.onnx", pb.message(model))
    x = X | {"shape": ["n", -1]}
    expected = {
        "inputs": [x, {"name": "any", "dtype": "float32"}],
        "optional_inputs": [X | {"name": "w"}],
        "outputs": [X | {"name": "y", "shape": ["n", SIZE]}, {"name": "x"}],
        "metadata": {"producer_name": "maker", "producer_version": "1.2", "graph_name": "name"}
        | {"domain": "org", "description": "of the model", "graph_description": "of the graph"}
        | {"version": 7, "custom": {"a": "last", "b": "caf?"}},
    }
    failures = rig.status()["loads_failed"]
    with refused("invalid_graph", "input 'any': it declares no shape") as question:
        load(client, path)
    assert question.value.error["model"] == expected
    assert rig.status()["loads_failed"] == failures
    with refused("invalid_graph", "do not broadcast") as fault:
        load(client, path, shapes={"x": [1, 3], "any": []})
    assert fault.value.error["model"] == expected
    assert rig.status()["loads_failed"] == failures + 1
    loaded = load(client, path, shapes={"x": [1, SIZE], "any": []})
    assert loaded["model"] == expected and loaded["inputs"][0]["shape"] == [1, SIZE]


def test_what_is_unsupported_comes_before_open_dimensions(client, write):
    model = pb.model([pb.node("Novel", ["x"], ["y"])], [pb.value("x", ["n"])], ["y"])
    with refused("unsupported", "Novel") as caught:
        load(client, write("m.onnx", model))
    assert caught.value.error["model"]["inputs"] == [X | {"shape": ["n"]}]


@pytest.mark.parametrize("content", [scaler(), json.dumps(scaling(data=[2] * SIZE)).encode()])
def test_bytes_in_a_memfd_need_no_name(client, content):
    with open(os.memfd_create("model"), "wb", buffering=0) as file:
        file.write(content)
        Scaler(client, loaded=client.call("load", [file.fileno()], file="")).check()


def with_external(*locations):
    """y0 = x * w0, and so on."""
    numbers = range(len(locations))
    nodes = [pb.node("Mul", ["x", f"w{n}"], [f"y{n or ''}"]) for n in numbers]
    tensors = [pb.tensor(weights(), f"w{n}", pb.external(location=locations[n])) for n in numbers]
    return pb.model(nodes, [pb.value("x", [SIZE])], [f"y{n or ''}" for n in numbers], tensors)


def test_it_asks_once_for_each_file_that_is_live(rig, client, write):
    path = write("m.onnx", with_external("a.bin", "sub/b..bin", "a.bin", "c.bin"))
    files = {"a.bin": attach(client, write("a.bin", weights(3).tobytes()))}
    failures = rig.status()["loads_failed"]
    for options, missing in [
        ({}, ["a.bin", "sub/b..bin", "c.bin"]),
        ({"files": files}, ["sub/b..bin", "c.bin"]),
        ({"outputs": ["y3"]}, ["c.bin"]),
    ]:
        with refused("needs_files", missing[0]) as caught:
            load(client, path, **options)
        assert caught.value.error["files"] == missing
        assert caught.value.error["model"]["inputs"] == [X]
    assert rig.status()["loads_failed"] == failures
    number = send(client, path, files=files, outputs=["y"])
    client.call("detach", buffer=files["a.bin"])
    loaded = client.result_of(number)
    assert [port["name"] for port in loaded["model"]["outputs"]] == ["y"]
    Scaler(client, 3, loaded=loaded).check()


@pytest.mark.parametrize("name", ["{}/w.bin", "../w.bin", "a/../w.bin", "a/..", ".."])
def test_it_refuses_names_that_leave_the_folder(client, write, tmp_path, name):
    name = name.format(tmp_path)
    files = {name: attach(client, write("w.bin", weights().tobytes()))}
    for path in write("m.onnx", with_external(name)), write("m.json", scaling(file=name)):
        for options in {}, {"files": files}:
            with refused("invalid_graph", "outside the model's folder"):
                load(client, path, **options)


def test_a_client_that_never_answers_holds_no_place(new_rig, write):
    rig = new_rig("[compile]\nlookups = 1\n")
    with refused("needs_files"):
        load(rig.client(), write("m.onnx", with_external("w.bin")))
    assert rig.status()["queued_loads"] == 0
    assert Scaler(rig.client()).loaded["cache"] == "hit"


@pytest.mark.parametrize("kind", ["write-only", "path", "folder", "pipe"])
def test_only_a_readable_regular_file_will_do(client, write, tmp_path, kind):
    path = write("m.onnx", with_external("w.bin"))
    os.mkfifo(tmp_path / "pipe")
    name, flags = {
        "write-only": (path, os.O_WRONLY),
        "path": (path, os.O_PATH),
        "folder": (tmp_path, os.O_RDONLY),
        "pipe": (tmp_path / "pipe", os.O_RDWR),
    }[kind]
    fd = os.open(name, flags)
    try:
        with refused("bad_request", "regular file"):
            client.call("load", [fd], file="m.onnx")
        with refused("bad_request", "regular file"):
            load(client, path, files={"w.bin": client.call("attach", [fd], file=True)["buffer"]})
    finally:
        os.close(fd)


def test_a_mount_that_is_closed_to_the_daemon_is_named(new_rig, write):
    rig = new_rig(env={"LD_PRELOAD": str(BUILD / "tests/libfusemount.so")})
    with refused("bad_request", "allow_other"):
        load(rig.client(), write("fuse-mount/m.onnx", scaler()))


def test_handles_reach_only_the_clients_own_bytes(rig, client, write):
    other = rig.client()
    handle = attach(other, write("w.bin", weights().tobytes()))
    path = write("m.onnx", with_external("w.bin"))
    with refused("bad_request", "not attached"):
        load(client, path, files={"w.bin": handle})
    for number in 0, -1:
        with refused("bad_request", "handle"):
            load(client, path, files={"w.bin": number})
        with refused("bad_request", "handle"):
            load(client, path, values={"x": {"shape": [SIZE], "buffer": number}})
        with refused("bad_request", "not attached"):
            client.call("load", graph=scaling(buffer=number))
    with refused("invalid_graph", "only a request can"):
        load(other, write("m.json", scaling(buffer=handle)))


@pytest.mark.parametrize("source", ["file", "graph"])
def test_outputs_and_values(client, write, source):
    document = {
        "inputs": [X, X | {"name": "w"}],
        "nodes": [*scaling()["nodes"], {"op": "Novel", "inputs": ["y"], "outputs": ["z"]}],
        "outputs": ["z"],
    }

    def cut(outputs=("y",), name="w", **value):
        options = {"outputs": outputs, "values": {name: {"shape": [SIZE], **value}}}
        if source == "graph":
            return client.call("load", graph=document, **options)
        return load(client, write("m.json", document), **options)

    Scaler(client, 3, loaded=cut(data=weights(3).tobytes(), dtype="float32")).check()
    buffer, memory = client.attach(4096)
    memory[1 : 1 + SIZE] = 5
    Scaler(client, 5, loaded=cut(buffer=buffer, offset=4)).check()
    for code, text, arguments in [
        ("bad_request", "takes float32", {"data": b"", "dtype": "int32"}),
        ("bad_request", "no input named 'v'", {"data": b"", "name": "v"}),
        ("bad_request", 'unknown key "file"', {"data": b"", "file": "w.npy"}),
        ("bad_request", "list of names", {"data": b"", "outputs": "y"}),
        ("invalid_graph", "takes 64 bytes", {"data": b""}),
        ("invalid_graph", "no tensor named 'v'", {"data": b"", "outputs": ["v"]}),
    ]:
        with refused(code, text):
            cut(**arguments)


def test_a_value_with_no_elements_asks_for_its_dtype(rig, client, write):
    failures = rig.status()["loads_failed"]
    with refused("bad_request", "the value of 'x'") as caught:
        load(client, write("m.onnx", scaler()), values={"x": {"shape": [SIZE]}})
    assert caught.value.error["model"]["inputs"] == [X]
    assert rig.status()["loads_failed"] == failures


def shrink(path):
    os.truncate(path, 100)


def rewrite(path):
    with open(path, "r+b") as file:
        file.seek(200)
        file.write(bytes(4))


@pytest.mark.parametrize(
    "size, name, change",
    [(1301, "m.onnx", shrink), (1302, "m.onnx", rewrite), (1303, "w.bin", shrink)],
)
def test_a_file_that_changes_in_mid_load_harms_no_other(rig, client, write, size, name, change):
    storage = pb.external(location="w.bin") if name == "w.bin" else None
    path = write("m.onnx", scaler(storage, size))
    files = {"w.bin": attach(client, write("w.bin", weights(size=size).tobytes()))}
    with rig.holding("build") as until_held:
        number = send(client, path, files=files)
        until_held()
        change(path.parent / name)
        Scaler(rig.client()).check()
    with refused("invalid_graph", f"{name} changed while it was being read"):
        client.result_of(number)
    Scaler(client, size=size, loaded=load(client, write("new.onnx", scaler(size=size)))).check()


def test_a_file_that_is_renamed_over_in_mid_load_still_loads(rig, client, write):
    path = write("m.onnx", scaler(size=1304))
    with rig.holding("build") as until_held:
        number = send(client, path)
        until_held()
        write("new.onnx", b"other").rename(path)
    Scaler(client, size=1304, loaded=client.result_of(number)).check()


def test_external_data_past_4_gib(client, write):
    with open(write("w.bin", b""), "wb") as file:
        file.seek(5 * GIB)
        file.write(weights(7).tobytes())
    path = write("m.onnx", scaler(pb.external(location="w.bin", offset=5 * GIB)))
    loaded = load(client, path, files={"w.bin": attach(client, path.parent / "w.bin")})
    Scaler(client, 7, loaded=loaded).check()


def with_hole(write, field, size):
    """A model that ends in a table of `size` bytes, in a field that takes no room on the disk."""
    nodes = [pb.node("Gather", ["w", "x"], ["y"])]
    head = pb.message({1: [size // 4096, 1024], 2: 1, 8: "w"})
    head += pb.varint(field << 3 | 2) + pb.varint(size)
    graph = pb.message({1: nodes, 11: pb.value("x", [1], 7), 12: pb.value("y")})
    for number, before in (5, graph), (7, pb.field(8, pb.imports(18))):
        head = before + pb.varint(number << 3 | 2) + pb.varint(len(head) + size) + head
    path = write("m.onnx", head)
    os.truncate(path, len(head) + size)
    return path


def test_memory_follows_the_structure_and_limits_are_named(new_rig, write):
    rig = new_rig("[compile]\nmemory_bytes = 512M\n[request]\ntensor_bytes = 6G\n")
    client, target = rig.client(), {"method": "explain", "target": "cpu-avx512"}
    for field in 4, 9:
        assert "Gather" in load(client, with_hole(write, field, 5 * GIB), **target)["text"]
    with refused("limit_exceeded", f"the limit is {6 * GIB}"):
        load(client, with_hole(write, 9, 7 * GIB))
    with refused("limit_exceeded", "at most 1 GiB"):
        load(client, with_hole(write, 7, 2 * GIB))
    os.truncate(path := write("m.json", b"{"), 2 * GIB)
    with refused("limit_exceeded", "at most 1 GiB"):
        load(client, path)
    with refused("limit_exceeded", "at most 4096 files"):
        load(client, write("m.onnx", with_external(*map(str, range(4097)))))


def test_the_manuals_client_loads_an_onnx_file(rig, write, tmp_path):
    blocks = (ROOT / "docs/protocol.md").read_text().split("```python")[1:3]
    program = "".join(block.split("```")[0] for block in blocks)
    write("model.onnx", scaler())
    env = {**os.environ, "OPFUSE_SOCKET": rig.daemon.socket}
    printed = subprocess.check_output([sys.executable, "-c", program], env=env, cwd=tmp_path)
    assert printed.decode().splitlines()[-1] == str([X | {"bytes": 4 * SIZE}])
