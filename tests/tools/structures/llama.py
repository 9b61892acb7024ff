"""A decoder of Llama's structure, with the ports that Optimum gives it."""

import numpy as np

from tools.structures.net import FLOAT, INT64, Net, Structure, port, sigmoid, softmax

STATE = {"present.*": "past_key_values.*"}
WORDS, EPSILON = 40, 1e-5


class Llama(Structure):
    """Its heads share one cache."""

    def __init__(self, layers: int, heads: int = 2, depth: int = 8) -> None:
        super().__init__()
        self.layers, self.heads, self.depth, width = layers, heads, depth, heads * depth
        self.rates = np.float32(100 ** -np.linspace(0, 1, depth // 2))
        self.w = {"words": self.weights(WORDS, width, terms=1)}
        shapes = {"q": (width, width), "k": (width, depth), "v": (width, depth)}
        shapes |= {"o": (width, width), "gate": (width, 24), "up": (width, 24), "down": (24, width)}
        for layer in range(layers):
            self.w |= {f"{layer}.{n}": self.weights(*s, terms=s[0]) for n, s in shapes.items()}
        self.w["head"] = self.weights(width, WORDS, terms=width)
        self.gains = 1 + self.weights(2 * layers + 1, width)
        self.caches = [f"{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
        inputs = [port(name, [1, "length"], INT64) for name in ("input_ids", "position_ids")]
        inputs += [port("attention_mask", [1, "all"], INT64)]
        inputs += [port(f"past_key_values.{name}", [1, 1, "past", depth]) for name in self.caches]
        outputs = ["logits", *(f"present.{name}" for name in self.caches)]
        self.model = self._graph(Net()).model(outputs, inputs)

    def _norm(self, net: Net, x: str, number: int) -> str:
        mean = net.ReduceMean(net.Pow(x, 2.0), axes=[-1])
        inverse = net.Div(1.0, net.Sqrt(net.Add(mean, EPSILON)))
        return net.Mul(self.gains[number], net.Mul(x, inverse))

    def _heads(self, net: Net, x: str, name: str) -> str:
        x = net.Reshape(net.MatMul(x, self.w[name]), [0, 0, -1, self.depth])
        return net.Transpose(x, perm=[0, 2, 1, 3])

    def _graph(self, net: Net) -> Net:
        places = net.Unsqueeze(net.Cast("position_ids", to=FLOAT), [2])
        angles = net.MatMul(places, self.rates[None])
        angles = net.Concat(angles, angles, axis=2)
        cos, sin = net.Cos(angles), net.Sin(angles)
        order = net.Range(0, net.Squeeze(net.size("attention_mask", 1)), 1)
        is_past = net.LessOrEqual(order, net.Unsqueeze("position_ids", [2]))
        mask = net.Where(net.And(is_past, net.Greater("attention_mask", 0)), 0.0, -np.inf)

        def rotated(x: str) -> str:
            low, high = net.Split(x, axis=3, outputs=2)
            return net.Add(net.Mul(x, cos), net.Mul(net.Concat(net.Neg(high), low, axis=3), sin))

        x = net.Gather(self.w["words"], "input_ids")
        for layer in range(self.layers):
            normal = self._norm(net, x, 2 * layer)
            q, k, v = (self._heads(net, normal, f"{layer}.{m}") for m in "qkv")
            keys, values = (
                net.Concat(f"past_key_values.{name}", new, axis=2, outputs=[f"present.{name}"])
                for name, new in zip(self.caches[2 * layer :], (rotated(k), v))
            )
            scores = net.MatMul(rotated(q), net.Transpose(keys, perm=[0, 1, 3, 2]))
            found = net.MatMul(net.Softmax(net.Add(scores, mask)), values)
            found = net.Reshape(net.Transpose(found, perm=[0, 2, 1, 3]), [0, 0, -1])
            x = net.Add(x, net.MatMul(found, self.w[f"{layer}.o"]))
            normal = self._norm(net, x, 2 * layer + 1)
            gate, up = (net.MatMul(normal, self.w[f"{layer}.{m}"]) for m in ("gate", "up"))
            gated = net.Mul(net.Mul(gate, net.Sigmoid(gate)), up)
            x = net.Add(x, net.MatMul(gated, self.w[f"{layer}.down"]))
        net.MatMul(self._norm(net, x, -1), self.w["head"], outputs=["logits"])
        return net

    def reference(self, feed: dict) -> list:
        (ids,), (places,), (attended,) = (
            feed[name] for name in ("input_ids", "position_ids", "attention_mask")
        )
        angles = np.tile(places[:, None] * np.float64(self.rates), 2)
        is_seen = (np.arange(len(attended)) <= places[:, None]) & (attended > 0)

        def norm(x: np.ndarray, number: int) -> np.ndarray:
            return self.gains[number] * x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON)

        def rotated(x: np.ndarray) -> np.ndarray:
            low, high = np.split(x, 2, -1)
            return x * np.cos(angles) + np.concatenate([-high, low], -1) * np.sin(angles)

        x, presents = np.float64(self.w["words"][ids]), []
        for layer in range(self.layers):
            w = {
                name.split(".")[1]: w for name, w in self.w.items() if name.startswith(f"{layer}.")
            }
            normal = norm(x, 2 * layer)
            q, k, v = (
                (normal @ w[m]).reshape(len(x), -1, self.depth).swapaxes(0, 1) for m in "qkv"
            )
            keys, values = (
                np.concatenate([feed[f"past_key_values.{name}"], new[None]], 2)
                for name, new in zip(self.caches[2 * layer :], (rotated(k), v))
            )
            presents += [keys, values]
            shares = softmax(np.where(is_seen, rotated(q) @ keys[0, 0].T, -np.inf))
            x = x + (shares @ values[0, 0]).swapaxes(0, 1).reshape(x.shape) @ w["o"]
            gate, up = (norm(x, 2 * layer + 1) @ w[m] for m in ("gate", "up"))
            x = x + (gate * sigmoid(gate) * up) @ w["down"]
        return [(norm(x, -1) @ self.w["head"])[None], *presents]
