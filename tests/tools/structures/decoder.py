"""Whisper's decoder, as Optimum merges the one for a prompt with the one for a cache."""

import numpy as np

from tools.structures.net import BOOL, INT64, Net, Structure, port, softmax

KINDS = "decoder.key", "decoder.value", "encoder.key", "encoder.value"
POSITIONS = 448


def standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


class MergedDecoder(Structure):
    """The branches share their weights. With a cache, the encoder's keys come out empty."""

    def __init__(self, width: int = 384, heads: int = 6, layers: int = 4, words: int = 51865):
        super().__init__()
        self.width, self.heads, self.depth, self.layers = width, heads, width // heads, layers
        self.w = {"words": self.weights(words, width), "places": self.weights(POSITIONS, width)}
        for layer in range(layers):
            squares = [f"{layer}.{s}.{m}" for s in ("decoder", "encoder") for m in "qkvo"]
            self.w |= {name: self.weights(width, width) for name in squares}
            self.w[f"{layer}.up"] = self.weights(width, 4 * width, terms=width)
            self.w[f"{layer}.down"] = self.weights(4 * width, width, terms=4 * width)
        net, caches = Net(), [f"{layer}.{kind}" for layer in range(layers) for kind in KINDS]
        self.names = {name: net.name_of(weights) for name, weights in self.w.items()}
        outputs = ["logits", *(f"present.{name}" for name in caches)]
        cached, fresh = (self._branch(net.branch(), has_past) for has_past in (True, False))
        net.If("use_cache_branch", then_branch=cached, else_branch=fresh, outputs=outputs)
        inputs = [port("input_ids", ["batch", "length"], INT64)]
        inputs += [port("encoder_hidden_states", ["batch", "frames", width])]
        for name in caches:
            shape = ["batch", heads, f"past_{name.split('.')[1]}_length", self.depth]
            inputs.append(port(f"past_key_values.{name}", shape))
        self.model = net.model(outputs, [*inputs, port("use_cache_branch", [1], BOOL)])

    def _heads(self, net: Net, x: str, weights: str) -> str:
        shape = net.Concat(net.size(x, 0), [-1, self.heads, self.depth], axis=0)
        x = net.Reshape(net.MatMul(x, self.names[weights]), shape)
        return net.Transpose(x, perm=[0, 2, 1, 3])

    def _attend(self, net: Net, x: str, name: str, cache: list[str], mask: str = "") -> str:
        queries = net.Mul(self._heads(net, self._norm(net, x), f"{name}.q"), self.depth**-0.5)
        scores = net.MatMul(queries, net.Transpose(cache[0], perm=[0, 1, 3, 2]))
        mixed = net.MatMul(net.Softmax(net.Add(scores, mask) if mask else scores), cache[1])
        mixed = net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), net.Shape(x))
        return net.Add(x, net.MatMul(mixed, self.names[f"{name}.o"]))

    def _norm(self, net: Net, x: str) -> str:
        return net.LayerNormalization(x, np.ones(self.width))

    def _branch(self, net: Net, has_past: bool):
        start = net.size("past_key_values.0.decoder.key", 2) if has_past else [0]
        end = net.Add(start, net.size("input_ids", 1))
        places = net.Slice(self.names["places"], start, end)
        x, presents = net.Add(net.Gather(self.names["words"], "input_ids"), places), []
        order = net.Range(0, net.Squeeze(end), 1)
        mask = "" if has_past else net.Where(net.Less(net.Unsqueeze(order, [1]), order), -1e30, 0.0)
        for layer in range(self.layers):
            past = [f"past_key_values.{layer}.{kind}" for kind in KINDS]
            own = [self._heads(net, self._norm(net, x), f"{layer}.decoder.{m}") for m in "kv"]
            if has_past:
                own = [net.Concat(old, new, axis=2) for old, new in zip(past, own)]
                heard, empty = past[2:], np.zeros((0, self.heads, 1, self.depth))
                presents += [*own, net.Identity(empty), net.Identity(empty)]
            else:
                names = (f"{layer}.encoder.{m}" for m in "kv")
                heard = [self._heads(net, "encoder_hidden_states", name) for name in names]
                presents += own + heard
            x = self._attend(net, x, f"{layer}.decoder", own, mask)
            x = self._attend(net, x, f"{layer}.encoder", heard)
            wide = net.Relu(net.MatMul(self._norm(net, x), self.names[f"{layer}.up"]))
            x = net.Add(x, net.MatMul(wide, self.names[f"{layer}.down"]))
        logits = net.MatMul(self._norm(net, x), net.Transpose(self.names["words"]))
        return net.graph([logits, *presents])

    def _split(self, x: np.ndarray, weights: str) -> np.ndarray:
        return (x @ self.w[weights]).reshape(len(x), -1, self.heads, self.depth).swapaxes(1, 2)

    def _attention(self, x: np.ndarray, name: str, keys, values, mask=0) -> np.ndarray:
        scores = self._split(standardised(x), f"{name}.q") @ keys.swapaxes(2, 3)
        mixed = softmax(scores / np.sqrt(self.depth) + mask) @ values
        return x + mixed.swapaxes(1, 2).reshape(x.shape) @ self.w[f"{name}.o"]

    def reference(self, feed: dict) -> list:
        (has_past,), ids, presents = feed["use_cache_branch"], feed["input_ids"], []
        start, length = has_past * feed["past_key_values.0.decoder.key"].shape[2], ids.shape[1]
        x = np.float64(self.w["words"][ids]) + self.w["places"][start : start + length]
        mask = 0 if has_past else np.triu(np.full((length, length), -np.inf), 1)
        for layer in range(self.layers):
            past = [feed[f"past_key_values.{layer}.{kind}"] for kind in KINDS]
            own = [self._split(standardised(x), f"{layer}.decoder.{m}") for m in "kv"]
            if has_past:
                own, heard = [np.concatenate(pair, 2) for pair in zip(past, own)], past[2:]
                presents += own + [np.zeros((0, self.heads, 1, self.depth))] * 2
            else:
                states = feed["encoder_hidden_states"]
                heard = [self._split(states, f"{layer}.encoder.{m}") for m in "kv"]
                presents += own + heard
            x = self._attention(x, f"{layer}.decoder", *own, mask)
            x = self._attention(x, f"{layer}.encoder", *heard)
            x = x + (standardised(x) @ self.w[f"{layer}.up"]).clip(0) @ self.w[f"{layer}.down"]
        return [standardised(x) @ self.w["words"].T, *presents]
