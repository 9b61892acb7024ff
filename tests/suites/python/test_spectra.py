"""Fourier transforms against NumPy's, in double."""

import json

import numpy as np
import pytest
from long.conformance.engines import Host
from long.conformance.examples import example
from numpy.testing import assert_allclose
from tools.support.connection import Refused

from suites.client.tools import Command, graph, node, port

from .open_runs import constant, run_in_one_plan

RNG = np.random.default_rng(0)


def noise(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def assert_spectrum(actual, expected):
    parts = np.stack([expected.real, expected.imag][: actual.shape[-1]], -1)
    assert_allclose(actual, parts, rtol=0, atol=2e-6 * np.abs(expected).max())


def as_complex(x):
    return x.astype(float) @ np.array([1, 1j][: x.shape[-1]])


# Each kind's parts, attributes and definition.
KINDS = {
    "complex": (2, {}, np.fft.fft),
    "inverse": (2, {"inverse": 1}, np.fft.ifft),
    "real": (1, {"onesided": 1}, lambda z, n: np.fft.rfft(z.real, n)),
    "to real": (2, {"onesided": 1, "inverse": 1}, np.fft.irfft),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_to_split_a_length(kind):
    parts, attributes, definition = KINDS[kind]
    with Host() as host:
        for length in [1, 2, 7, 130, 131, 512, 521, 1024, 2 * 523, 67 * 67, 6000, 8191, 131 * 137]:
            for samples in {length, length // 3 + 1, length + 5}:
                x = noise(2, samples, parts)
                (y,) = host.outcome(example("DFT", [x, np.int64(length)], [], **attributes))
                assert_spectrum(y, definition(as_complex(x), length))


@pytest.mark.parametrize("length", [1 << 16, 65537])
def test_a_long_transform_is_accurate_and_not_quadratic(length, tmp_path):
    x, command = noise(1, length, 2), Command(tmp_path)
    document = graph([port("x", x.shape)], [node("DFT", "x", "y")])
    assert_spectrum(*run_in_one_plan(document, [{"x": x}]), np.fft.fft(as_complex(x)))
    model = command.write("model.json", document)
    plan = json.loads(command("explain", model, "--target", "cpu-avx2", "--json").out)
    assert plan["flops"] < 500 * length * np.log2(length)


@pytest.mark.parametrize("kind", ["real", "to real"])
def test_an_open_length_has_a_plan_for_each_power_of_two(kind):
    parts, attributes, definition = KINDS[kind]
    document = graph([port("x", [3, "n", parts])], [node("DFT", "x", "y", **attributes)])
    feeds = [{"x": noise(3, samples, parts)} for samples in (66, 97, 128)]
    for y, feed in zip(run_in_one_plan(document, feeds), feeds):
        assert_spectrum(y, definition(as_complex(feed["x"]), None))


def test_an_open_signal_is_cut_or_padded_to_the_length():
    document = graph([port("x", ["n", 2])], [node("DFT", "x length", "y")])
    document["constants"] = [constant("length", 12)]
    feeds = [{"x": noise(samples, 2)} for samples in (5, 12, 40)]
    for y, feed in zip(run_in_one_plan(document, feeds), feeds):
        assert_spectrum(y, np.fft.fft(as_complex(feed["x"]), 12))


def short_time(wave, window, step):
    frames = np.lib.stride_tricks.sliding_window_view(wave.astype(float), len(window), axis=-1)
    return np.fft.rfft(frames[:, ::step] * window)


def spectrogram(length, step, *nodes, **constants):
    return graph(
        [port("x", [2, "n"])],
        [node("HannWindow", "length", "window"), node("STFT", "x step window", "s"), *nodes],
        "y" if nodes else "s",
        constants=[constant("length", length), constant("step", step)]
        + [constant(name, value, "float32") for name, value in constants.items()],
    )


@pytest.mark.parametrize(("length", "step"), [(400, 160), (1024, 255)])
def test_stft_of_any_signal_length(length, step):
    feeds = [{"x": noise(2, samples)} for samples in (3000, length, length + step - 1, 4095)]
    for y, feed in zip(run_in_one_plan(spectrogram(length, step), feeds), feeds):
        assert_spectrum(y, short_time(feed["x"], np.hanning(length + 1)[:-1], step))


@pytest.mark.parametrize("length", [400, 1024])
def test_a_loud_spectrogram_keeps_its_quiet_bins_in_half_precision(length):
    bands = np.kron(np.eye(length // 2 + 1), np.ones(8))[:, :: length // 4]
    bands = bands + np.roll(bands, 1, 0)
    nodes = [
        node("ReduceL2", "s", "magnitude", axes=[-1], keepdims=0),
        node("MatMul", "magnitude bands", "mel"),
        node("Log", "mel", "y"),
    ]
    document = spectrogram(length, 160, *nodes, bands=bands) | {"opset": 17}
    x = np.float32(30_000 * np.sin(np.arange(4000) * 0.0123) + 30 * noise(2, 4000))
    (y,) = run_in_one_plan(document, [{"x": x}], precision="f16")
    magnitude = np.abs(short_time(x, np.hanning(length + 1)[:-1], 160))
    assert (magnitude @ bands).max() > 65504
    assert_allclose(y, np.log(magnitude @ bands), rtol=0, atol=1e-2)


def test_a_window_of_open_size():
    nodes = [node("Size", "x", "n"), node("BlackmanWindow", "n", "y", periodic=0)]
    feeds = [{"x": noise(size)} for size in (2, 9, 400)]
    for y, feed in zip(run_in_one_plan(graph([port("x", ["n"])], nodes), feeds), feeds):
        assert_allclose(y, np.blackman(len(feed["x"])), atol=1e-6)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("DFT", [noise(4, 3)], "last axis must be 1 or 2"),
        ("DFT", [noise(4, 2), None, np.int64(-1)], "cannot be transformed"),
        ("DFT", [noise(4, 2), np.int64(0)], "'dft_length' cannot be 0"),
        ("DFT", [noise(4, 2), np.int64(2**40)], "over the limit"),
        ("STFT", [noise(1, 4, 1), np.int64(0)], "'frame_step' cannot be 0"),
        ("STFT", [noise(1, 4, 1), np.int64(1), noise(5)], "longer than the signal"),
        ("STFT", [noise(1, 9, 1), np.int64(1), noise(5), np.int64(4)], "'window' must have shape"),
        ("HannWindow", [np.int64(-1)], "'size' cannot be -1"),
    ],
)
def test_refusals(op, inputs, message):
    with Host() as host:
        refusal = host.outcome(example(op, inputs, []))
    assert isinstance(refusal, Refused)
    assert message in str(refusal)
