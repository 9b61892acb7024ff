"""What each model is given to do. A seeded one gets noise, and needs no espeak-ng."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tools.structures import callers

from long.bench import models, peers
from long.bench.sizes import work
from long.bench.sizes.setting import TOLERANCE, Setting, error_of
from long.bench.whole import agreement, seeded, speech
from long.bench.whole.guided import Guided

MOST_TOKENS = 64


@dataclass(frozen=True)
class Task:
    job: Callable[[Any], list]  # takes a session
    error_of: Callable[[list, list], float] = error_of
    tolerance: float = TOLERANCE
    chunks: int = 0  # of a stream, which is judged by the time of one


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def some(setting: Setting, items: list) -> list:
    return items[: setting.count(len(items))]


def stream_of(wave: np.ndarray) -> Task:
    return Task(partial(callers.stream, wave[None]), chunks=len(wave) // 512)


def silero(setting: Setting) -> Task:
    pause = 0.003 * noise(speech.RATE)
    parts = [part for one in speech.SENTENCES for part in (speech.spoken(one), pause)]
    return stream_of(np.tile(np.concatenate(parts), setting.count(3)))


def silero_seeded(setting: Setting) -> Task:
    return stream_of(noise(512 * setting.count(3000)))


def encode(feeds: list[dict], session: Any) -> list[np.ndarray]:
    return [session.run(["last_hidden_state"], feed)[0] for feed in feeds]


def spectrograms(setting: Setting) -> list[dict]:
    return [speech.spectrogram(one) for one in some(setting, speech.SENTENCES)]


def whisper_encoder(setting: Setting) -> Task:
    return Task(partial(encode, spectrograms(setting)))


def whisper_encoder_seeded(setting: Setting) -> Task:
    return Task(partial(encode, [{"input_features": noise(1, 80, 3000)}] * setting.count(4)))


def decode(states: list[np.ndarray], session: Any) -> list[np.ndarray]:
    options = speech.WHISPER_PROMPT, MOST_TOKENS, speech.WHISPER_END
    return [callers.decode(one, session, *options) for one in states]


def whisper_decoder(setting: Setting) -> Task:
    encoder = peers.onnx_runtime_session(setting.model("whisper_encoder.onnx"))
    return Task(partial(decode, encode(spectrograms(setting), encoder)))


def whisper_decoder_seeded(setting: Setting) -> Task:
    return Task(partial(decode, some(setting, list(noise(2, 1, 1500, 384)))))


def follow(states: list[np.ndarray], texts: list[np.ndarray], session: Any) -> list[np.ndarray]:
    return [
        callers.decode(one, Guided(session, tokens), speech.WHISPER_PROMPT, len(tokens))
        for one, tokens in zip(states, texts)
    ]


def following(states: list[np.ndarray], decoder: Path) -> Task:
    texts = [logits.argmax(1) for logits in decode(states, peers.plain_session(decoder))]
    return Task(partial(follow, states, texts))


def whisper_decoder_int8(setting: Setting) -> Task:
    encoder = peers.plain_session(setting.model("whisper_encoder_int8.onnx"))
    states = encode(spectrograms(setting), encoder)
    return following(states, setting.model("whisper_decoder_int8.onnx"))


def whisper_decoder_seeded_int8(setting: Setting) -> Task:
    states = some(setting, list(noise(2, 1, 1500, 384)))
    return following(states, setting.model("whisper_decoder_seeded_int8.onnx"))


def transcribe(setting: Setting, open_session: Callable[[Path], Any], ending: str) -> list[str]:
    paths = (setting.model(f"whisper_{part}{ending}.onnx") for part in ("encoder", "decoder"))
    encoder, decoder = map(open_session, paths)
    tokenizer = setting.model("whisper_tokenizer.json")
    texts = decode(encode(spectrograms(setting), encoder), decoder)
    return [speech.words_of(logits, tokenizer) for logits in texts]


def sentences(setting: Setting) -> Task:
    return Task(partial(work.run_each, work.sentences(setting.count(20))))


def story(setting: Setting, decoder: Path) -> tuple[list[int], list[int], list[np.ndarray]]:
    """A prompt, the tokens that ONNX Runtime goes on with, and the logits of each step."""
    is_seeded = "seeded" in decoder.name
    prompt = list(range(1000, 1026)) if is_seeded else work.prompt_for(decoder)
    logits = work.generate(prompt, setting.count(MOST_TOKENS), peers.plain_session(decoder))
    return prompt, [one.argmax() for one in logits[:-1]], logits


def retelling(model: str, setting: Setting) -> Task:
    prompt, tokens, _ = story(setting, setting.model_called(model))
    return Task(lambda session: work.generate(prompt, len(tokens), Guided(session, tokens)))


def speaking(texts: list) -> Task:
    feeds = [callers.phoneme_feed(ids) for ids in texts]
    return Task(partial(work.run_each, feeds), agreement.wave_error, 1e-2)


def piper(setting: Setting) -> Task:
    voice = setting.model("piper.onnx.json")
    return speaking([speech.phonemes(one, voice) for one in some(setting, speech.SENTENCES)])


def piper_seeded(setting: Setting) -> Task:
    rng = np.random.default_rng(0)
    return speaking([rng.integers(0, 256, n) for n in some(setting, [29, 141, 83, 247, 75, 127])])


def dinov2(setting: Setting) -> Task:
    sides = some(setting, [(224, 224), (224, 308), (336, 252), (182, 420), (280, 280), (518, 392)])
    images = (seeded.pictures(1, *pair) for pair in sides)
    mean, deviation = models.MEAN[:, None, None], models.DEVIATION[:, None, None]
    return Task(partial(work.run_each, [{"pixel_values": (x - mean) / deviation} for x in images]))


def detect(images: np.ndarray, session: Any) -> list[list]:
    return [session.run(None, {"images": image[None]}) for image in images]


def detector(count: int, side: int, setting: Setting) -> Task:
    images = seeded.pictures(setting.count(count), side, side)
    return Task(partial(detect, images), agreement.box_error)
