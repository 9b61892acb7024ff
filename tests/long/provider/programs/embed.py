"""fastembed, in batches of several lengths."""

import sys
from pathlib import Path

import numpy as np
from fastembed import TextEmbedding

TEXTS = [
    "Hello world.",
    "The weather is very nice today, so we are going to walk in the park.",
    "Please turn on the light in the kitchen.",
    "What time does the next train leave?",
    "Thank you very much for your help with this important question. " * 6,
]

folder = str(Path(sys.argv[1], "fastembed"))
model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
np.savez(sys.argv[2], vectors=list(model.embed(TEXTS, batch_size=2)))
