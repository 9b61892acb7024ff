"""Small models that are built as published ones are, run whole."""

import numpy as np
import opfuse
import pytest
from tools.structures import callers, decoder, speech, vision


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def session_of(structure):
    return opfuse.Session(structure.model.SerializeToString())


def assert_agree(actual, expected):
    assert [x.shape for x in actual] == [x.shape for x in expected]
    for ours, right in zip(actual, expected):
        np.testing.assert_allclose(ours, right, rtol=1e-4, atol=1e-4)


def run_all(structure, feeds):
    """Checks each run of one session, and returns the results."""
    with session_of(structure) as session:
        results = [session.run(None, feed) for feed in feeds]
    for feed, result in zip(feeds, results):
        assert_agree(result, structure.run(None, feed))
    return results


def test_a_voice_detector_streams_at_either_rate():
    detector = speech.VoiceDetector(width=16)
    with session_of(detector) as session:
        for rate, batch in (16000, 1), (8000, 1), (16000, 3):
            wave = noise(batch, rate // 4)
            assert_agree(*(callers.stream(wave, one, rate, 16) for one in (session, detector)))


def test_a_merged_decoder_grows_its_cache_from_nothing():
    model = decoder.MergedDecoder(width=32, heads=2, layers=2, words=300)
    with session_of(model) as session:
        for frames, prompt in (50, [5, 6, 7, 8]), (37, [9]):
            states = noise(1, frames, 32)
            ours, right = (
                callers.decode(states, one, prompt, 9, heads=2) for one in (session, model)
            )
            assert_agree([ours], [right])


def test_a_synthesiser_predicts_the_length_of_its_wave():
    rng = np.random.default_rng(0)
    feeds = [callers.phoneme_feed(rng.integers(0, 256, count)) for count in (12, 12, 31, 1)]
    feeds.append({**feeds[0], "scales": np.float32([0, 1.7, 0])})
    feeds.append(
        {**feeds[0], "input": rng.integers(0, 256, (2, 9)), "input_lengths": np.int64([4, 9])}
    )
    lengths = [wave.shape[2] for (wave,) in run_all(speech.Synthesiser(), feeds)]
    assert len(set(lengths)) == len(feeds)


def test_a_synthesisers_noise_differs_from_run_to_run():
    feed = {**callers.phoneme_feed(np.arange(12)), "scales": np.float32([0.667, 1, 0])}
    with session_of(speech.Synthesiser()) as session:
        (first,), (second,) = session.run(None, feed), session.run(None, feed)
    assert first.shape == second.shape and abs(first - second).mean() > 0.1


@pytest.mark.parametrize("detector", [vision.Yolo, vision.Ssd])
def test_a_detector_finds_many_boxes_or_few_or_none(detector):
    contrasts = 1, 0.6, 0, 2
    feeds = [{"images": gain * noise(1, 3, 64, 64, seed=i)} for i, gain in enumerate(contrasts)]
    counts = [result[0].any(-1).sum() for result in run_all(detector(), feeds)]
    assert counts[2] == 0 < counts[1] < counts[0]


def test_queries_sample_a_map():
    run_all(vision.Deformable(), [{"images": noise(1, 3, 64, 64, seed=i)} for i in range(2)])


def test_positions_are_resized_to_any_image():
    shapes = (1, 3, 56, 56), (1, 3, 96, 40), (2, 3, 27, 130)
    run_all(vision.Positions(), [{"images": noise(*shape)} for shape in shapes])
