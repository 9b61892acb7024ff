"""How callers drive such models. The session may be opfuse's, ONNX Runtime's or a reference."""

from typing import Any

import numpy as np


def stream(wave: np.ndarray, session: Any, rate: int = 16000, width: int = 128) -> list[np.ndarray]:
    """Silero's odds of speech in each 32 ms, with the 4 ms before them, and then its last state."""
    chunk, context = rate * 32 // 1000, rate * 4 // 1000
    wave, odds = np.pad(wave, [(0, 0), (context, 0)]), []
    feed = {"sr": np.array(rate), "state": np.zeros((2, len(wave), width), np.float32)}
    for end in range(context + chunk, wave.shape[1] + 1, chunk):
        feed["input"] = wave[:, end - chunk - context : end]
        found, feed["state"] = session.run(None, feed)
        odds.append(found)
    return [np.concatenate(odds, 1), feed["state"]]


def decode(
    states: np.ndarray, session: Any, prompt: list[int], most: int, end: int = -1, heads: int = 6
) -> np.ndarray:
    """The logits from which Whisper's merged decoder picks each token, greedily."""
    caches = [one.name for one in session.get_inputs() if one.name.startswith("past_key_values.")]
    feed = dict.fromkeys(caches, np.zeros((1, heads, 0, states.shape[2] // heads), np.float32))
    feed |= {"encoder_hidden_states": states, "input_ids": np.int64([prompt])}
    results: list[np.ndarray] = []
    while len(results) < most and feed["input_ids"][0, 0] != end:
        feed["use_cache_branch"] = np.array([bool(results)])
        logits, *presents = session.run(None, feed)
        # After the prompt, the encoder's keys come out empty.
        feed |= {n: x for n, x in zip(caches, presents) if ".decoder." in n or not results}
        feed["input_ids"] = logits[:, -1:].argmax(2)
        results.append(logits[0, -1])
    return np.stack(results)


def phoneme_feed(ids: list[int] | np.ndarray) -> dict[str, np.ndarray]:
    """For Piper, with no noise."""
    lengths, scales = np.int64([len(ids)]), np.float32([0, 1, 0])
    return {"input": np.int64([ids]), "input_lengths": lengths, "scales": scales}
