"""A seeded decoder of one attention head, with the ports that optimum exports."""

import numpy as np

from suites.client import protobuf as pb

WORDS, WIDTH, POSITIONS = 26, 8, 32
_random = np.random.default_rng(3)
WEIGHTS = {
    name: _random.standard_normal(shape).astype(np.float32)
    for name, shape in {
        "words": (WORDS, WIDTH),
        "places": (POSITIONS, WIDTH),
        "keys": (WIDTH, WIDTH),
        "head": (WIDTH, WORDS),
    }.items()
}


def model():
    constants = {**WEIGHTS, "one": np.array([1]), "three": np.array([3]), "far": np.float32(-1e9)}
    nodes = [
        pb.node("Gather", ["words", "input_ids"], ["word"]),
        pb.node("Gather", ["places", "position_ids"], ["place"]),
        pb.node("Add", ["word", "place"], ["rows"]),
        pb.node("Unsqueeze", ["rows", "one"], ["x"]),
        pb.node("MatMul", ["x", "keys"], ["key"]),
        pb.node("Concat", ["past_key_values.0.key", "key"], ["present.0.key"], axis=-2),
        pb.node("Concat", ["past_key_values.0.value", "x"], ["present.0.value"], axis=-2),
        pb.node("Transpose", ["present.0.key"], ["columns"], perm=[0, 1, 3, 2]),
        pb.node("MatMul", ["x", "columns"], ["scores"]),
        pb.node("Constant", [], ["axis"], value_int=1),
        pb.node("CumSum", ["attention_mask", "axis"], ["before"], exclusive=1),
        pb.node("Unsqueeze", ["position_ids", "one"], ["row"]),
        pb.node("Unsqueeze", ["row", "three"], ["own"]),
        pb.node("Greater", ["before", "own"], ["is_later"]),
        pb.node("Where", ["is_later", "far", "scores"], ["masked"]),
        pb.node("Softmax", ["masked"], ["shares"], axis=-1),
        pb.node("MatMul", ["shares", "present.0.value"], ["mixed"]),
        pb.node("Squeeze", ["mixed", "one"], ["attended"]),
        pb.node("Add", ["attended", "rows"], ["hidden"]),
        pb.node("MatMul", ["hidden", "head"], ["logits"]),
    ]
    inputs = [
        pb.value("input_ids", [1, "sequence_length"], pb.DTYPES["int64"]),
        pb.value("attention_mask", [1, "total_length"], pb.DTYPES["int64"]),
        pb.value("position_ids", [1, "sequence_length"], pb.DTYPES["int64"]),
        pb.value("past_key_values.0.key", [1, 1, "past_sequence_length", WIDTH]),
        pb.value("past_key_values.0.value", [1, 1, "past_sequence_length", WIDTH]),
    ]
    tensors = [pb.tensor(np.asarray(array), name) for name, array in constants.items()]
    return pb.model(nodes, inputs, ["logits", "present.0.key", "present.0.value"], tensors)


def next_token(tokens):
    """From the whole text, with no cache."""
    x = WEIGHTS["words"][tokens] + WEIGHTS["places"][: len(tokens)].astype(float)
    scores = x @ WEIGHTS["keys"] @ x[-1]
    shares = np.exp(scores - scores.max())
    return int(((shares @ x / shares.sum() + x[-1]) @ WEIGHTS["head"]).argmax())
