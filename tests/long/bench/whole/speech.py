"""Sentences as espeak-ng says them, and as Whisper and Piper take them."""

import json
import tempfile
import wave
from pathlib import Path

import numpy as np

from long.bench.workspace import output_of

RATE = 16000
SENTENCES = [
    "Hello world.",
    "The weather is very nice today, so we are going to walk in the park.",
    "Please turn on the light in the kitchen.",
    "My brother bought a new computer last week, and he uses it every day to write letters to "
    "his friends in other countries.",
    "What time does the next train leave?",
    "Thank you very much for your help with this important question.",
]
# English, transcribed, with no timestamps; and the token that ends the text.
WHISPER_PROMPT, WHISPER_END = [50258, 50259, 50359, 50363], 50257


def spoken(sentence: str) -> np.ndarray:
    from scipy.signal import resample_poly

    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        output_of("espeak-ng", "-v", "en-us", "-s", 150, "-w", file.name, sentence)
        with wave.open(file.name) as sound:
            samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 2**15
            return resample_poly(samples, RATE, sound.getframerate()).astype(np.float32)


def spectrogram(sentence: str) -> dict[str, np.ndarray]:
    from transformers import WhisperFeatureExtractor

    found = WhisperFeatureExtractor()(spoken(sentence), sampling_rate=RATE, return_tensors="np")
    return {"input_features": found.input_features}


def words_of(logits: np.ndarray, tokenizer: Path) -> str:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(tokenizer)).decode(logits.argmax(1).tolist()).strip()


def phonemes(sentence: str, voice: Path) -> list[int]:
    """A pad follows each, between the marks of the start and the end."""
    config = json.loads(voice.read_text())
    ids = config["phoneme_id_map"]
    sounds = output_of("espeak-ng", "-q", "--ipa", "-v", config["espeak"]["voice"], sentence)
    marks = [mark for mark in "^" + " ".join(sounds.split()) if mark in ids]
    return [number for mark in marks for number in ids[mark] + ids["_"]] + ids["$"]
