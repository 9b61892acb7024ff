"""silero-vad, on speech between silences, at both of its rates."""

import sys
from pathlib import Path

import numpy as np
import torch
from silero_vad import get_speech_timestamps, load_silero_vad

model, results = load_silero_vad(onnx=True), {}
for rate in 16000, 8000:
    sound = torch.from_numpy(np.load(Path(sys.argv[1], "speech.npy"))[:: 16000 // rate].copy())
    spans = get_speech_timestamps(sound, model, sampling_rate=rate)
    results[f"spans {rate}"] = [(span["start"], span["end"]) for span in spans]
    results[f"odds {rate}"] = model.audio_forward(sound, rate)
np.savez(sys.argv[2], **results)
