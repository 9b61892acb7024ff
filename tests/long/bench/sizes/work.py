"""What callers do with a session. The same code drives opfuse's and ONNX Runtime's."""

import itertools
import math

import numpy as np

from long.bench import models

STATE = {"present.*": "past_key_values.*"}
PROMPT = "Explain in a few sentences why the sky is blue by day and red at sunset."
WORDS = PROMPT.split()


def run_each(feeds, session):
    return [session.run(None, feed)[0] for feed in feeds]


def tokens(rng, batch, length):
    ids = rng.integers(1000, 30000, (batch, length))
    return dict(zip(models.MINILM_INPUTS, (ids, np.ones_like(ids), np.zeros_like(ids))))


def sentences(count):
    """Lengths are log-normal, as those of prose are."""
    rng = np.random.default_rng(0)
    return [tokens(rng, 1, round(n)) for n in rng.lognormal(math.log(20), 0.5, count)]


def prompt_for(model):
    from tokenizers import Tokenizer

    text = f"<|im_start|>user\n{PROMPT}<|im_end|>\n<|im_start|>assistant\n"
    return Tokenizer.from_file(str(model.with_name("tokenizer.json"))).encode(text).ids


def generate(prompt, count, session):
    """Greedily. Returns the last position's logits from the prompt, and from each token after it.

    A session with state has no caches among its ports, so the same loop serves it.
    """
    caches = [one for one in session.get_inputs() if one.name.startswith("past_key_values.")]
    past = {one.name: np.zeros((1, one.shape[1], 0, one.shape[3]), np.float32) for one in caches}
    wanted = ["logits", *(name.replace("past_key_values", "present") for name in past)]
    ids, seen, results = prompt, 0, []
    for _ in range(1 + count):
        feed = {
            "input_ids": np.int64([ids]),
            "position_ids": np.int64([seen + np.arange(len(ids))]),
        }
        seen += len(ids)
        feed["attention_mask"] = np.ones((1, seen), np.int64)
        logits, *present = session.run(wanted, feed | past)
        past, ids = dict(zip(past, present)), [logits[0, -1].argmax()]
        results.append(logits[0, -1])
    return results


def writing(rng, batch, _channels, height, width):
    """Lines of text, scaled as RapidOCR scales them."""
    from PIL import Image, ImageDraw, ImageFont

    def page():
        image = Image.new("RGB", (width, height), "white")
        lines = (" ".join(rng.choice(WORDS, width // 60)) for _ in range(height // 48))
        font = ImageFont.load_default(32)
        ImageDraw.Draw(image).text((4, 4), "\n".join(lines), "black", font, spacing=40)
        return np.float32(image).transpose(2, 0, 1) / 127.5 - 1

    return {"x": np.stack([page() for _ in range(batch)]).copy(order="C")}


def pixels(rng, *shape):
    return {"images": rng.random(shape, np.float32)}


def shapes(batches, heights, widths):
    return list(itertools.product(batches, [3], heights, widths))


# How each model's input is made, and its shapes: for text, those that RapidOCR makes.
LONG_SIDES, SIDES = range(768, 1281, 32), range(320, 641, 32)
IMAGES = {
    "ocr_det": (writing, shapes([1], [736], LONG_SIDES) + shapes([1], LONG_SIDES, [736])),
    "ocr_cls": (writing, shapes(range(1, 7), [48], range(128, 257, 16))),
    "ocr_rec": (writing, shapes(range(1, 7), [48], range(320, 801))),
    "yolov8n_dynamic": (pixels, shapes([1], SIDES, SIDES)),
}


def images(name, count):
    """No two have the same shape."""
    rng, (make, every) = np.random.default_rng(0), IMAGES[name]
    return [make(rng, *shape) for shape in rng.permutation(every)[:count].tolist()]
