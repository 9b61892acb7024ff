"""Piper, with its noise turned off, since no two engines draw the same numbers."""

import sys
from pathlib import Path

import numpy as np
from piper import PiperVoice, SynthesisConfig

TEXT = "Hello world. The weather is very nice today, so we are going to walk in the park."

voice = PiperVoice.load(Path(sys.argv[1], "piper.onnx"))
sentences = voice.synthesize(TEXT, SynthesisConfig(noise_scale=0, noise_w_scale=0))
np.savez(sys.argv[2], *(sentence.audio_float_array for sentence in sentences))
