"""Models as files, which the daemon reads, and as documents."""

import json
import os
import resource

import msgpack
import numpy as np
import onnx
import opfuse
import pytest
from numpy.testing import assert_array_equal

from suites.client import protobuf as pb

from .models import CLASSES, X, colour_classifier, doubling, save_classifier

WHITE = {"image": np.ones((1, 3, 8, 8), np.float32)}
ROW = [pb.value("x", [1, 3])]
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


@pytest.mark.parametrize("external", [False, True])
def test_an_onnx_file(tmp_path, external):
    path = save_classifier(tmp_path / "my model.ONNX", save_as_external_data=external)
    with opfuse.Session(path if external else path.read_bytes()) as session:
        assert session.get_inputs()[0].shape == ["batch", 3, 8, 8]
        assert session.get_outputs()[0].shape == ["batch", 500]
        assert_array_equal(session.run(None, WHITE)[0][0], CLASSES.sum(0))
        with pytest.raises(opfuse.BadRequest, match="channels first"):
            session.run(None, {"image": WHITE["image"].transpose(0, 2, 3, 1)})


def test_faulty_files_name_their_cause(tmp_path):
    path = save_classifier(tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    (tmp_path / "m.data").unlink()
    contents = {
        "m.data": path.read_bytes(),
        "Git LFS": LFS_POINTER,
        "m.onnx": path.read_bytes()[:40],
    }
    for message, data in contents.items():
        path.write_bytes(data)
        with pytest.raises(opfuse.InvalidGraph, match=message):
            opfuse.Session(path)
    with pytest.raises(FileNotFoundError):
        opfuse.Session(tmp_path / "none.onnx")


def test_what_is_no_regular_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(opfuse.InvalidGraph, match="a pipe or a device"):
        opfuse.Session(tmp_path / "pipe")
    with pytest.raises(IsADirectoryError):
        opfuse.Session(tmp_path)
    for data in (b"", b"\x08"):
        with pytest.raises(opfuse.InvalidGraph):
            opfuse.Session(data)


def test_open_dimensions_put_off_no_fault_of_the_files(tmp_path):
    path = save_classifier(tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    with pytest.raises(opfuse.InvalidGraph, match="'m.data'; give the model's path"):
        opfuse.Session(path.read_bytes())
    os.truncate(tmp_path / "m.data", 2000)
    with pytest.raises(opfuse.InvalidGraph, match="too few"):
        opfuse.Session(path)


def test_open_dimensions_put_off_no_fault_of_a_port(tmp_path):
    path = tmp_path / "g.json"
    path.write_text(json.dumps({"inputs": [{"name": "x", "shape": ["n"]}], "outputs": ["x"]}))
    with pytest.raises(opfuse.InvalidGraph, match="dtype"):
        opfuse.Session(path)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({"picture": [1]}, "no input 'picture'"), ({"image": [1, 8, 8, 3]}, "channels first")],
)
def test_wrong_shapes_are_named(shapes, message):
    with pytest.raises(opfuse.BadRequest, match=message):
        opfuse.Session(colour_classifier().SerializeToString(), shapes=shapes)


def test_a_file_is_cut_at_other_outputs(tmp_path):
    with opfuse.Session(save_classifier(tmp_path / "m.onnx"), outputs=["colour"]) as session:
        assert session.get_outputs() == [opfuse.NodeArg("colour", "tensor(float)", [None, None])]
        assert_array_equal(session.run(None, WHITE), [[[1, 1, 1]]])


def test_metadata_is_as_onnx_runtime_gives_it():
    model = colour_classifier()
    with opfuse.Session(model.SerializeToString()) as session:
        assert session.get_modelmeta().version == 2**63 - 1
    model.producer_name, model.producer_version, model.domain = "maker", "2.1", "org.example"
    model.doc_string, model.graph.doc_string, model.model_version = "wh\0le", "part", 7
    onnx.helper.set_model_props(model, {"character": "a\n\u4e2d\0\n" * 9000})
    with opfuse.Session(model.SerializeToString()) as session:
        assert vars(session.get_modelmeta()) == {
            "producer_name": "maker",
            "producer_version": "2.1",
            "graph_name": "colours",
            "domain": "org.example",
            "description": "wh\0le",
            "graph_description": "part",
            "version": 7,
            "custom_metadata_map": {"character": "a\n\u4e2d\0\n" * 9000},
        }
    with opfuse.Session(doubling()) as session:
        assert session.get_modelmeta().custom_metadata_map == {}


def result_of_file(path, content, **feed):
    path.write_bytes(content)
    with opfuse.Session(path) as session:
        return session.run(None, feed or {"x": X})[0]


def with_external_weight(**entries):
    weight = pb.tensor(X, "w", pb.external(**entries))
    return pb.model([pb.node("Add", ["x", "w"], ["y"])], ROW, ["y"], [weight])


def with_constant_file(name):
    return json.dumps({"constants": [{"name": "w", "file": name}], "outputs": ["w"]}).encode()


def test_local_functions_are_inlined(tmp_path):
    twice = pb.function("Twice", ["a"], ["b"], [pb.node("Add", ["a", "a"], ["b"])])
    model = pb.model([pb.node("Twice", ["x"], ["y"], domain="local")], ROW, ["y"], [], [twice])
    assert_array_equal(result_of_file(tmp_path / "m.onnx", model), X + X)
    with opfuse.Session(model) as session:
        assert_array_equal(session.run(None, {"x": X})[0], X + X)


def test_a_file_that_names_no_opset_is_of_the_first(tmp_path):
    """There, Softmax runs over all axes from the second. The attribute has no type, either."""
    node = pb.node("Softmax", ["x"], ["y"]) + pb.field(5, pb.message({1: "axis", 3: 1}))
    graph = pb.message({1: node, 11: pb.value("x", [1, 2, 2]), 12: pb.value("y")})
    zeros = np.zeros((1, 2, 2), np.float32)
    result = result_of_file(tmp_path / "m.onnx", pb.message({1: 2, 7: graph}), x=zeros)
    assert_array_equal(result, zeros + 0.25)


def test_dimensions_named_by_a_question_mark_may_differ(tmp_path):
    model = pb.model([pb.node("Add", ["x", "x"], ["y"])], [pb.value("x", ["?", "?"])], ["y"])
    assert_array_equal(result_of_file(tmp_path / "m.onnx", model), X + X)


def test_external_data_without_a_length_and_as_a_model_hub_links_it(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    (blobs / "2").write_bytes(bytes(5) + X.tobytes() + bytes(7))
    (snapshot / "m.onnx").symlink_to("../blobs/1")
    (snapshot / "w.bin").symlink_to("../blobs/2")
    model = with_external_weight(location="w.bin", offset=5)
    assert_array_equal(result_of_file(snapshot / "m.onnx", model), X + X)


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("m.onnx", with_external_weight(location="gone.bin"), "belongs in the model's folder"),
        ("m.onnx", with_external_weight(location="../outside.bin"), "outside the model's folder"),
        ("m.onnx", with_external_weight(location="link.bin"), "outside the model's folder"),
        ("m.onnx", with_external_weight(location="pointer.bin"), "git lfs pull"),
        ("m.onnx", with_external_weight(location="w.bin", offset=1), "too few"),
        ("m.onnx", with_external_weight(location="w.bin", offset=-1), "an offset"),
        ("m.onnx", with_external_weight(location="w.bin", length=4), "a length of 12"),
        ("m.onnx", b"<!DOCTYPE html><html>", "web page"),
        ("m.onnx", b"", "empty"),
        ("m.pt", b"PK\3\4" + bytes(30), "export the model to ONNX"),
        ("no extension", b'{"nodes": [], "nodes": []}', "duplicate object key.*nodes"),
        ("m.json", with_constant_file("link.bin"), "outside the model's"),
        ("m.json", with_constant_file("pointer.bin"), "git lfs pull"),
        ("m.json", with_constant_file("w.bin"), "not an .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "outside.bin").write_bytes(X.tobytes())
    (folder / "w.bin").write_bytes(X.tobytes())
    (folder / "pointer.bin").write_bytes(LFS_POINTER)
    (folder / "link.bin").symlink_to("../outside.bin")
    with pytest.raises(opfuse.InvalidGraph, match=f"{name}: .*{cause}"):
        result_of_file(folder / name, content)


def adding(**constant):
    document = {**doubling(), "constants": [{"name": "w", **constant}]}
    document["nodes"][0]["inputs"] = ["x", "w"]
    return document


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "msgpack"])
def test_a_graph_with_its_weights_beside_it(tmp_path, encoding):
    np.save(tmp_path / "w.npy", np.array([1, 2, 3], ">f8"))
    document = adding(dtype="float32", shape=[3], file="w.npy")
    path = tmp_path / ("g.msgpack" if encoding == "msgpack" else "g.JSON")
    path.write_bytes(
        msgpack.packb(document) if encoding == "msgpack" else json.dumps(document).encode(encoding)
    )
    with opfuse.Session(path) as session:
        assert_array_equal(session.run(["y"], {"x": X})[0], X + [1, 2, 3])


def test_a_document_may_hold_arrays_and_is_left_alone():
    weights = np.array([1, 2, 3], np.float32)
    document = adding(data=weights)
    with opfuse.Session(document) as session:
        assert document["constants"][0].keys() == {"name", "data"}
        weights[:] = 0
        assert_array_equal(session.run(["y"], {"x": X})[0], X + [1, 2, 3])
    with pytest.raises(opfuse.InvalidGraph, match="do not fit int8"):
        opfuse.Session(adding(dtype="int8", data=np.array([300])))
    with pytest.raises(opfuse.InvalidGraph, match="do not fit float32"):
        opfuse.Session(adding(dtype="float32", data=np.array([1e39])))
    with pytest.raises(opfuse.InvalidGraph, match="not real numbers"):
        opfuse.Session(adding(dtype="float32", data=np.array([1j])))
    with pytest.raises(opfuse.InvalidGraph, match="'data' has 5000"):
        opfuse.Session(adding(dtype="float32", shape=[3], data=bytes(5000)))


def test_a_large_array_of_a_document_may_be_any_view():
    weights = np.asfortranarray(CLASSES, ">f4")
    document = adding(data=weights)
    document["nodes"][0]["op"] = "MatMul"
    with opfuse.Session(document) as session:
        weights[:] = 0
        assert_array_equal(session.run(["y"], {"x": X})[0], X @ CLASSES)


def test_a_model_may_have_more_files_than_a_process_may_open(tmp_path):
    count = 1100
    names = ["x", *(f"h{place}" for place in range(count))]
    for place in range(count):
        np.save(tmp_path / f"{place}.npy", np.ones(2, np.float32))
    document = {
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["n", 2]}],
        "constants": [{"name": f"w{place}", "file": f"{place}.npy"} for place in range(count)],
        "nodes": [
            {"op": "Add", "inputs": [names[place], f"w{place}"], "outputs": [names[place + 1]]}
            for place in range(count)
        ],
        "outputs": [names[-1]],
    }
    (tmp_path / "many.json").write_text(json.dumps(document))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        with opfuse.Session(tmp_path / "many.json") as session:
            assert_array_equal(session.run(None, {"x": np.zeros((1, 2), np.float32)})[0], count)
            np.save(tmp_path / "1000.npy", np.zeros(2, np.float32))
            with pytest.raises(opfuse.InvalidGraph, match="1000.npy: the file has changed"):
                session.bind(shapes={"x": [2, 2]})
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
