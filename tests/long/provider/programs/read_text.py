"""RapidOCR, on pages of several sizes."""

import sys

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidocr import RapidOCR

LINES = ["Platform 9 closes at 17:45", "Invoice 2048, total 371.60", "Keep the door shut"]

engine, results = RapidOCR(), {}
for number, size in enumerate([(640, 300), (900, 420)]):
    page = Image.new("RGB", size, "white")
    for row, line in enumerate(LINES):
        font = ImageFont.load_default(30 + 6 * number + 4 * row)
        ImageDraw.Draw(page).text((30, 30 + 85 * row), line, "black", font)
    found = engine(np.array(page))
    results[f"texts {number}"] = found.txts
    results[f"boxes {number}"] = found.boxes
    results[f"scores {number}"] = found.scores
np.savez(sys.argv[2], **results)
