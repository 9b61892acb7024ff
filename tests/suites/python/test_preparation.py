"""Loads that take a camera's frames. Cases share a model, since each load compiles."""

import json
import subprocess

import numpy as np
import opfuse
import pytest
from tools.reference import frames as reference
from tools.sweep.probe import Probe

NAN, INF = np.nan, np.inf
MEAN, SCALE = [124, 116, 104], [0.017, 0.018, 0.019]

# The model's input, and its frame. Sizes are whole multiples of the model's, and not.
CASES = {
    "thrice": ("float32", [1, 3, 16, 16], "nv12", 48, 24, {"fit": "letterbox", "fill": 114}),
    "twice": ("uint8", [1, 6, 10, 3], "i420", 20, 12, {"matrix": "bt709"}),
    "tall": ("float32", [3, 9, 11], "yuyv", 14, 31, {"fit": "letterbox", "range": "full"}),
    "grown": ("float16", ["n", 11, 19, 3], "nv12", 6, 4, {"matrix": "bt709", "range": "full"}),
    "odd": ("float32", [1, 3, 5, 9], "bgr", 27, 7, {"mean": MEAN, "scale": SCALE}),
    "signed": ("int8", [1, 4, 5, 3], "rgb", 5, 4, {"order": "bgr", "mean": 128}),
}
WHOLE = {"format": "nv12", "width": 32, "height": 20}
BOXES = [[0, 0, 32, 20], [3, 5, 9, 8], [1.25, 2.5, 30.5, 7.75], [20, 15, 4, 2]]
HOSTILE = [[-50, -9, 90, 70], [40, 30, 60, 50], [7, 7, 7, 7], [-3e38, -1e12, -1e38, -1e10]]


def model(**inputs):
    """Gives its inputs back, as y.NAME."""
    return {
        "inputs": [{"name": n, "dtype": d, "shape": shape} for n, (d, shape) in inputs.items()],
        "nodes": [{"op": "Identity", "inputs": [n], "outputs": [f"y.{n}"]} for n in inputs],
        "outputs": [f"y.{n}" for n in inputs],
    }


CLASSIFIER = model(x=("float32", ["n", 3, 6, 8]))


@pytest.fixture(scope="module")
def prepared(daemon):
    """The load's reply, the frames, and the results."""
    frames = {
        name: {"format": format, "width": width, "height": height, **more}
        for name, (_, _, format, width, height, more) in CASES.items()
    }
    feed = {name: reference.random_frame(*case[2:5]) for name, case in CASES.items()}
    document = model(**{name: case[:2] for name, case in CASES.items()})
    with opfuse.Session(document, socket=daemon.socket, frames=frames) as session:
        assert [(x.name, x.type, tuple(x.shape)) for x in session.get_inputs()] == [
            (name, "tensor(uint8)", frame.shape) for name, frame in feed.items()
        ]
        return session.info, feed, dict(zip(CASES, session.run(None, feed)))


@pytest.mark.parametrize("name", CASES)
def test_a_frame_is_within_rounding_of_the_reference(prepared, name):
    dtype, shape, format, _, _, more = CASES[name]
    _, feed, results = prepared
    assert results[name].dtype == dtype
    assert list(results[name].shape) == [1 if n == "n" else n for n in shape]
    found = results[name].reshape(shape[-3:]).astype(float)
    found = found if shape[-1] == 3 else found.transpose(1, 2, 0)
    levels = found / more.get("scale", 1 / 255 if "float" in dtype else 1) + more.get("mean", 0)
    colours = {key: more[key] for key in ("matrix", "range") if key in more}
    picture, size = reference.to_rgb(feed[name], format, **colours), found.shape[1::-1]
    if "fit" in more:
        expected = reference.letterbox(picture, *size, more.get("fill", 0))
    else:
        expected = reference.stretch(picture, *size)
    expected = expected[..., ::-1] if "order" in more else expected
    half_rounding = 255 * 2.0**-12 if dtype == "float16" else 0
    assert np.abs(levels - expected).max() <= 0.501 + half_rounding


@pytest.mark.parametrize(("matrix", "red"), [("bt601", (81, 90, 240)), ("bt709", (63, 102, 240))])
def test_the_reference_knows_the_standards_red(matrix, red):
    frame = np.array([[[red[0], red[1]], [red[0], red[2]]]], np.uint8)
    np.testing.assert_allclose(reference.to_rgb(frame, "yuyv", matrix)[0, 0], [255, 0, 0], atol=1)


def test_the_reply_maps_the_pictures_corners_to_the_frames(prepared):
    frames = prepared[0]["frames"]
    for name, corners in ("thrice", [[0, 4], [16, 12]]), ("tall", [[3, 0], [7, 9]]):
        mapped = np.array(corners) * frames[name]["box_scale"] + frames[name]["box_offset"]
        np.testing.assert_allclose(mapped, [[0, 0], CASES[name][3:5]], atol=1e-9)
    assert (frames["odd"]["box_scale"], frames["odd"]["box_offset"]) == ([3, 1.4], [0, 0])


def test_an_input_that_the_model_gives_back_is_the_prepared_one():
    frame = reference.random_frame(**WHOLE)
    with opfuse.Session({**CLASSIFIER, "outputs": ["x", "y.x"]}, frames={"x": WHOLE}) as session:
        assert [y.name for y in session.get_outputs()] == ["x.prepared", "y.x"]
        np.testing.assert_array_equal(*session.run(None, {"x": frame}))


def test_crops_take_any_number_of_any_boxes():
    frame = reference.random_frame(**WHOLE)
    picture = reference.to_rgb(frame, "nv12")
    with opfuse.Session(CLASSIFIER, frames={"x": {**WHOLE, "fit": "crops", "scale": 1}}) as session:

        def crops(boxes):
            feed = {"x": frame, "x.boxes": np.array(boxes, "f4").reshape(-1, 4)}
            return session.run(None, feed)[0].transpose(0, 2, 3, 1)

        assert session.get_inputs()[1].shape == ["n", 4]
        for boxes in BOXES + HOSTILE, BOXES[1:2]:
            expected = [reference.crop(picture, box, 8, 6) for box in boxes]
            assert np.abs(crops(boxes) - expected).max() <= 0.501
        assert crops([]).shape == (0, 6, 8, 3)
        undefined = crops([[NAN] * 4, [-INF, -INF, INF, INF], [NAN, 0, 5, INF]])
        corners = picture[:: len(picture) - 1, :: picture.shape[1] - 1].reshape(4, 1, 3)
        assert np.abs(undefined.reshape(1, -1, 3) - corners).max(2).min(0).max() <= 0.501


def test_no_box_reads_outside_the_frame_in_a_gpus_kernels():
    boxes = np.array([*BOXES, *HOSTILE, [NAN] * 4, [-INF, -INF, INF, INF]], "f4")
    feed = {"frame": reference.random_frame(**WHOLE), "boxes": boxes}
    node = {"op": "PrepareFrame", "inputs": list(feed), "outputs": ["y"]}
    document = {
        "inputs": [{"name": n, "dtype": x.dtype.name, "shape": x.shape} for n, x in feed.items()],
        "nodes": [node | {"attrs": {"size": [6, 8], "channels_last": 1}}],
        "outputs": ["y"],
    }
    with Probe(oclgrind=True) as probe:
        found = probe.run(document, feed, target="mali-g610", half=True)["outputs"]["y"]
    picture = reference.to_rgb(feed["frame"], "nv12")
    assert (
        np.abs(found[:8] - [reference.crop(picture, b, 8, 6) for b in BOXES + HOSTILE]).max()
        <= 0.501
    )


def explain(build, path, *options):
    command = [build / "opfuse", "explain", path, "--json", *options]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_a_branch_reads_the_prepared_frame_and_the_first_layer_takes_it_apart(build, tmp_path):
    weights = {"name": "w", "dtype": "float32", "shape": [8, 3, 3, 3], "data": [1] * 216}
    conv = {"op": "Conv", "inputs": ["x", "w"], "outputs": ["y"]}
    document = {**model(x=("float32", [1, 3, "h", "w"])), "constants": [weights], "outputs": ["y"]}
    branch = {"nodes": [conv], "outputs": ["y"]}
    choice = {"then_branch": branch, "else_branch": branch}
    document["constants"] += [{"name": "c", "dtype": "bool", "shape": [], "data": [True]}]
    document["nodes"] = [{"op": "If", "inputs": ["c"], "outputs": ["z"], "attrs": choice}]
    path = tmp_path / "model.json"
    path.write_text(json.dumps({**document, "outputs": ["z"]}))
    frame = "x=nv12:1920x1080,fit=letterbox,mean=1:2:3,model_width=640,model_height=640"
    for target in "cpu-avx2", "nvidia", "mali-g610":
        assert len(explain(build, path, "--frame", frame, "--target", target)["launches"]) == 2


def test_a_precompiled_frame_is_recalled_only_with_its_own_settings(build, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(model(x=("uint8", [1, 2, 2, 3]))))
    (tmp_path / "model.json.options").write_text("--frame rgb:2x2,mean=1")
    subprocess.run([build / "opfuse", "precompile", path], capture_output=True, check=True)
    settings = {"format": "rgb", "width": 2, "height": 2, "mean": [1.0] * 3}
    with opfuse.Session(path, frames={"x": settings}, cache_only=True) as session:
        assert (session.run(None, {"x": np.full((2, 2, 3), 9, "u1")})[0] == 8).all()
        with pytest.raises(opfuse.NotCached):
            opfuse.Session(path, frames={"x": {**settings, "mean": 2}}, cache_only=True)


@pytest.mark.parametrize(
    ("shape", "change", "message"),
    [
        ([1, 3, 8, 8], {"format": "p010"}, 'not "p010"'),
        ([1, 3, 8, 8], {"matrix": "bt2020"}, 'not "bt2020"'),
        ([1, 3, 8, 8], {"rotate": 90}, 'unknown key "rotate"'),
        ([1, 3, 8, 8], {"width": 33}, "nv12 needs an even width"),
        ([1, 3, 8, 8], {"height": 21}, "nv12 needs an even height"),
        ([1, 3, 8, 8], {"width": 2**40}, '"width" must be given as an integer from 1 to 16384'),
        ([1, 3, 8, 8], {"fill": 256}, '"fill"'),
        ([1, 3, 8, 8], {"mean": [1, 2]}, '"mean" must be a finite number'),
        ([1, 3, 8, 8], {"scale": NAN}, '"scale" must be a finite number'),
        ([1, 3, 8, 8], {"model_width": 9}, "fixed at 8"),
        ([1, 3, "h", "w"], {}, 'give "model_width" and "model_height"'),
        ([1, 1, 8, 8], {}, "3 channels"),
        ([2, 3, 8, 8], {}, "a batch of 2"),
    ],
)
def test_refusals(shape, change, message):
    with pytest.raises(opfuse.Error, match=f"the frame for 'x': .*{message}"):
        opfuse.Session(model(x=("float32", shape)), frames={"": WHOLE | change})


def test_a_frame_for_no_input_is_refused():
    with pytest.raises(opfuse.BadRequest, match="'z', which is not an input"):
        opfuse.Session(CLASSIFIER, frames={"z": WHOLE})
