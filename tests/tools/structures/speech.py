"""Silero's detector of speech, and Piper's synthesiser."""

import numpy as np

from tools.reference.windows import conv, conv_transpose
from tools.structures.net import FLOAT, INT64, Net, Structure, port, sigmoid


class VoiceDetector(Structure):
    """An If on the sample rate picks a network: a spectrogram, convolutions and an LSTM's cell."""

    STRIDES = 1, 2, 2, 1

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.networks = {rate: self._seed(rate * 16 // 1000, width) for rate in (16000, 8000)}
        net = Net()
        high, low = (self._branch(net.branch(), **one) for one in self.networks.values())
        outputs = ["output", "stateN"]
        net.If(net.Equal("sr", 16000), then_branch=high, else_branch=low, outputs=outputs)
        inputs = [port("input", [None, None]), port("state", [2, None, width])]
        self.model = net.model(outputs, [*inputs, port("sr", [], INT64)])

    def _seed(self, window: int, width: int) -> dict:
        channels = window // 2 + 1, width, width // 2, width // 2, width
        return {
            "basis": self.weights(2 * channels[0], 1, window),
            "convs": [self.weights(b, a, 3, terms=a) for a, b in zip(channels, channels[1:])],
            "gates": [self.weights(4 * width, width) for _ in "xh"],
            "head": self.weights(1, width, 1),
        }

    def _branch(self, net: Net, basis, convs, gates, head):
        window = basis.shape[2]
        wave = net.Unsqueeze(net.Pad("input", [0, 0, 0, window // 4], mode="reflect"), [1])
        real, imaginary = net.Split(net.Conv(wave, basis, strides=[window // 2]), axis=1, outputs=2)
        x = net.Sqrt(net.Add(net.Pow(real, 2.0), net.Pow(imaginary, 2.0)))
        for weights, stride in zip(convs, self.STRIDES):
            x = net.Relu(net.Conv(x, weights, strides=[stride], pads=[1, 1]))
        hidden, cell = net.Gather("state", 0), net.Gather("state", 1)
        parts = (net.Gemm(*pair, transB=1) for pair in zip((net.Squeeze(x, [2]), hidden), gates))
        enter, forget, new, leave = net.Split(net.Add(*parts), axis=1, outputs=4)
        kept = net.Mul(net.Sigmoid(forget), cell)
        cell = net.Add(kept, net.Mul(net.Sigmoid(enter), net.Tanh(new)))
        hidden = net.Mul(net.Sigmoid(leave), net.Tanh(cell))
        odds = net.Sigmoid(net.Conv(net.Relu(net.Unsqueeze(hidden, [2])), head))
        state = net.Concat(net.Unsqueeze(hidden, [0]), net.Unsqueeze(cell, [0]), axis=0)
        return net.graph([net.ReduceMean(odds, axes=[2], keepdims=0), state])

    def reference(self, feed: dict) -> list:
        basis, convs, gates, head = self.networks[int(feed["sr"])].values()
        wave = np.pad(feed["input"], [(0, 0), (0, basis.shape[2] // 4)], "reflect")[:, None]
        x = np.hypot(*np.split(conv(wave, basis, strides=[basis.shape[2] // 2]), 2, 1))
        for weights, stride in zip(convs, self.STRIDES):
            x = conv(x, weights, strides=[stride], pads=[1, 1]).clip(0)
        hidden, cell = feed["state"]
        enter, forget, new, leave = np.split(x[..., 0] @ gates[0].T + hidden @ gates[1].T, 4, 1)
        cell = sigmoid(forget) * cell + sigmoid(enter) * np.tanh(new)
        hidden = sigmoid(leave) * np.tanh(cell)
        return [sigmoid(hidden.clip(0) @ head[0]), np.stack([hidden, cell])]


class Synthesiser(Structure):
    """Predicts each phoneme's length, repeats it so often, and raises the frames to a wave.

    The reference holds where `scales` turns the noise off.
    """

    PHONEMES, HOP = 256, 4

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.table = self.weights(self.PHONEMES, width, terms=1)
        self.timing = self.weights(1, width, 3)
        self.vocoder = self.weights(width, 1, 2 * self.HOP, terms=2 * width)
        net = Net()
        x = net.Transpose(net.Gather(self.table, "input"), perm=[0, 2, 1])
        frames = net.MatMul(x, self._alignment(net, self._lengths(net, x)))
        wave = net.ConvTranspose(
            self._noisy(net, frames, 0), self.vocoder, strides=[self.HOP], pads=[2, 2]
        )
        net.Tanh(wave, outputs=["output"])
        inputs = [port("input", ["batch", "phonemes"], INT64)]
        inputs += [port("input_lengths", ["batch"], INT64), port("scales", [3])]
        self.model = net.model(["output"], inputs)

    def _noisy(self, net: Net, x: str, scale: int) -> str:
        return net.Add(x, net.Mul(net.RandomNormalLike(x), net.Gather("scales", scale)))

    def _lengths(self, net: Net, x: str) -> str:
        """Only the values within an interval are bent, as in a spline's flow."""
        logs = self._noisy(net, net.Conv(x, self.timing, pads=[1, 1]), 2)
        inside = net.where_true(net.LessOrEqual(net.Abs(logs), 1.0))
        logs = net.ScatterND(logs, inside, net.Softplus(net.GatherND(logs, inside)))
        places = net.Range(0, net.Gather(net.Shape(x), 2), 1)
        mask = net.Cast(net.Less(places, net.Unsqueeze("input_lengths", [1, 2])), to=FLOAT)
        return net.Ceil(net.Mul(net.Mul(net.Exp(logs), mask), net.Gather("scales", 1)))

    def _alignment(self, net: Net, lengths: str) -> str:
        total = net.Cast(net.Clip(net.ReduceSum(lengths, [1, 2], keepdims=0), 1.0), to=INT64)
        frames = net.Cast(net.Range(0, net.ReduceMax(total, keepdims=0), 1), to=FLOAT)
        ends = net.Transpose(net.CumSum(lengths, -1), perm=[0, 2, 1])
        begun = net.Cast(net.Less(frames, ends), to=FLOAT)
        return net.Sub(begun, net.Slice(net.Pad(begun, [0, 1, 0, 0, 0, 0]), [0], [-1], [1]))

    def reference(self, feed: dict) -> list:
        x = np.float64(self.table)[feed["input"]].swapaxes(1, 2)
        logs = conv(x, self.timing, pads=[1, 1])[:, 0]
        logs = np.where(abs(logs) <= 1, np.logaddexp(0, logs), logs)
        lengths = np.ceil(np.exp(logs) * feed["scales"][1]).astype(int)
        lengths *= np.arange(x.shape[2]) < feed["input_lengths"][:, None]
        frames = np.zeros((*x.shape[:2], max(lengths.sum(1).max(), 1)))
        for row, phonemes, counts in zip(frames, x, lengths):
            row[:, : counts.sum()] = np.repeat(phonemes, counts, 1)
        return [np.tanh(conv_transpose(frames, self.vocoder, strides=[self.HOP], pads=[2, 2]))]
