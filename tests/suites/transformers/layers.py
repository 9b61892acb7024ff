"""One layer of a decoder in each spelling, and what it should give."""

import numpy as np

from suites.client.tools import graph, node, port

HEADS, GROUPS, DEPTH = 9, 3, 64
CACHES = {"present_k": "past_k", "present_v": "past_v"}


def operator(op, inputs, outputs, **attrs):
    names = [name.strip("-") for name in inputs.split()]
    return {"op": op, "inputs": names, "outputs": outputs.split(), "attrs": attrs}


def decoder(spelling, dtype="float32", **attrs):
    groups = groups_of(spelling)
    widths = {"q": HEADS * DEPTH, "k": groups * DEPTH, "v": groups * DEPTH}
    inputs = [port(name, ["batch", "new", width], dtype) for name, width in widths.items()]
    inputs += [port(name, ["batch", groups, "old", DEPTH], dtype) for name in CACHES.values()]
    outputs = "y present_k present_v"
    if spelling == "Attention":
        attrs |= {"q_num_heads": HEADS, "kv_num_heads": groups, "is_causal": 1}
        nodes = [operator(spelling, "q k v - past_k past_v", outputs, **attrs)]
    elif spelling == "MultiHeadAttention":
        attrs |= {"num_heads": HEADS, "unidirectional": 1}
        names = "q k v - - - past_k past_v"
        nodes = [operator(f"com.microsoft.{spelling}", names, outputs, **attrs)]
    else:
        attrs |= {"num_heads": HEADS, "kv_num_heads": groups}
        inputs += [port("last", ["batch"], "int32"), port("mask", ["batch", "all"], "int32")]
        names = "q k v past_k past_v last total"
        nodes = [node("Shape", "mask", "length", start=1), node("Cast", "length", "total", to=6)]
        nodes.append(operator(f"com.microsoft.{spelling}", names, outputs, **attrs))
    return graph(inputs, nodes, outputs, opset=25)


def groups_of(spelling):
    return HEADS if spelling == "MultiHeadAttention" else GROUPS


def feeds_for(spelling, batch, new, old):
    rng, groups = np.random.default_rng([batch, new, old]), groups_of(spelling)
    shapes = {"q": (batch, new, HEADS * DEPTH)} | dict.fromkeys("kv", (batch, new, groups * DEPTH))
    shapes |= dict.fromkeys(CACHES.values(), (batch, groups, old, DEPTH))
    feeds = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    if spelling == "GroupQueryAttention":
        feeds["last"] = np.full(batch, old + new - 1, np.int32)
        feeds["mask"] = np.ones((batch, old + new), np.int32)
    return feeds


def heads_of(x):
    return x.reshape(*x.shape[:2], -1, DEPTH).swapaxes(1, 2)


def expected(feeds):
    caches = [np.concatenate([feeds[f"past_{x}"], heads_of(feeds[x])], 2) for x in "kv"]
    keys, values = (np.repeat(x, HEADS // x.shape[1], 1).astype(float) for x in caches)
    scores = heads_of(feeds["q"]) @ keys.swapaxes(2, 3) / np.sqrt(DEPTH)
    powers = np.exp(scores) * np.tri(*scores.shape[2:], feeds["past_k"].shape[2])
    y = (powers @ values / powers.sum(-1, keepdims=True)).swapaxes(1, 2).reshape(feeds["q"].shape)
    return dict(zip(["y", *CACHES], [y, *caches]))


def families(plan):
    return [launch["schedule"].split()[0] for launch in plan["launches"] if launch["schedule"]]


def sizes_for(spelling, batch, new, old):
    sizes = {"batch": batch, "new": new, "old": old}
    return sizes | ({"all": old + new} if spelling == "GroupQueryAttention" else {})
