"""Image inputs, against Pillow."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from .tools import graph, node, port

WIDTH, HEIGHT, ORIENTATION = 12, 8, 0x112
FIRST, LAST = [1, 3, HEIGHT, WIDTH], [1, HEIGHT, WIDTH, 3]


def photograph(width=WIDTH, height=HEIGHT):
    return Image.fromarray(np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8))


def write_graph(opfuse, shape, dtype):
    return opfuse.write("m.json", graph([port("x", shape, dtype)], [node("Identity", "x", "y")]))


def fed(opfuse, name, *options, shape=LAST, dtype="uint8"):
    process = opfuse("run", write_graph(opfuse, shape, dtype), "-i", name, "-o", "y.npy", *options)
    assert "mean" in process.err and "scale" in process.err
    return opfuse.read("y.npy")[0]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_png(opfuse, mode):
    image = photograph().convert(mode)
    image.save(opfuse.folder / "a b.PNG", "PNG")
    np.testing.assert_array_equal(fed(opfuse, "a b.PNG"), image.convert("RGB"))


def test_sixteen_bit_png(opfuse):
    grey = np.asarray(photograph().convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(opfuse.folder / "a.png")
    np.testing.assert_array_equal(fed(opfuse, "a.png")[..., 1], grey)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_jpeg_is_turned_upright(opfuse, orientation):
    exif = Image.Exif()
    exif[ORIENTATION], exif.endian = orientation, "<>"[orientation % 2]
    stored = photograph(HEIGHT, WIDTH) if orientation > 4 else photograph()
    stored.save(opfuse.folder / "a.jpg", exif=exif, progressive=orientation == 1)
    with Image.open(opfuse.folder / "a.jpg") as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(fed(opfuse, "a.jpg", shape=[1, -1, -1, 3]), upright)


def resized(image, box=None):
    planes = [plane.convert("F") for plane in image.split()]
    return np.stack([plane.resize((WIDTH, HEIGHT), Image.BILINEAR, box) for plane in planes])


@pytest.mark.parametrize("size", [(50, 41), (5, 3)])
def test_size_mean_and_scale(opfuse, size):
    photograph(*size).save(opfuse.folder / "a.png")
    options = ["--size", "12x8", "--mean", "10,20,30", "--scale", "1/50", "--bgr"]
    result = fed(opfuse, "a.png", *options, shape=["n", 3, "h", "w"], dtype="float32")
    expected = (resized(photograph(*size))[::-1] - np.reshape([10, 20, 30], (3, 1, 1))) / 50
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_crop_keeps_proportions(opfuse):
    photograph(60, 80).save(opfuse.folder / "a.png")
    result = fed(opfuse, "a.png", "--crop", "0.5", shape=FIRST, dtype="float32")
    np.testing.assert_allclose(
        result, resized(photograph(60, 80), (15, 30, 45, 50)) / 255, atol=1e-6
    )


def test_one_channel_is_luma(opfuse):
    photograph().save(opfuse.folder / "a.png")
    result = fed(opfuse, "a.png", shape=[1, 1, HEIGHT, WIDTH])
    np.testing.assert_array_equal(result[0], photograph().convert("L"))


@pytest.mark.parametrize(
    "words, shape, cause",
    [
        ("short.png", LAST, "PNG is damaged"),
        ("short.jpg", LAST, "cannot read this JPEG"),
        ("text.jpg", LAST, "neither a PNG nor a JPEG"),
        ("a.png", [1, 5, 4, 4], "1 or 3 channels"),
        ("a.png --size 4x4", LAST, "the input 'x' takes 1x8x12x3"),
        ("a.png --mean 1,2", LAST, "each of the 3 channels"),
        ("a.png --mean 128", LAST, "check --mean and --scale"),
    ],
)
def test_bad_images(opfuse, words, shape, cause):
    for kind in ("png", "jpg"):
        photograph(64, 64).save(opfuse.folder / f"a.{kind}")
        opfuse.write(f"short.{kind}", (opfuse.folder / f"a.{kind}").read_bytes()[:-500])
    opfuse.write("text.jpg", "not found")
    assert cause in opfuse.refusal("run", write_graph(opfuse, shape, "uint8"), "-i", *words.split())
