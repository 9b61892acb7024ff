#!/usr/bin/env python3
"""Continues a text with a decoder such as SmolLM2, whose keys and values stay on the device.

Export one with `optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M FOLDER`.
"""

from __future__ import annotations

import argparse
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import opfuse
from tokenizers import Tokenizer  # type: ignore[import-not-found,unused-ignore]


def likeliest_tokens(session: opfuse.Session, prompt: Sequence[int]) -> Iterator[int]:
    """The first run takes the whole prompt, and each later one the token before it."""
    names = [port.name for port in session.get_inputs()]
    tokens = list(prompt)
    while True:
        start, end = session.state_length, session.state_length + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end, dtype=np.int64)[None],
        }
        feed = {name: array for name, array in inputs.items() if name in names}
        (logits,) = session.run(["logits"], feed)
        tokens = [int(logits[0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with model.onnx, tokenizer.json and config.json")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add")
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_str((arguments.folder / "tokenizer.json").read_text("utf-8"))
    if hasattr(tokenizer, "compile"):  # from tokenizers 1.0, only what this returns encodes
        tokenizer = tokenizer.compile()
    ends = np.ravel(json.loads((arguments.folder / "config.json").read_bytes()).get("eos_token_id"))
    tokens = tokenizer.encode(arguments.prompt).ids
    if not tokens or arguments.tokens < 0:
        parser.error("give a prompt, and a count of tokens that is not negative")

    state = {"present.*": "past_key_values.*"}
    with opfuse.Session(arguments.folder / "model.onnx", state=state) as session:
        shown = 0
        for token in itertools.islice(likeliest_tokens(session, tokens), arguments.tokens):
            if token in ends:
                break
            tokens.append(token)
            # A token may end inside a character, which then waits for the next.
            text = tokenizer.decode(tokens).rstrip("\ufffd")
            print(text[shown:], end="", flush=True)
            shown = len(text)
    print(tokenizer.decode(tokens)[shown:])


if __name__ == "__main__":
    try:
        main()
    except (opfuse.Error, OSError) as error:
        raise SystemExit(f"generate: {error}") from None
