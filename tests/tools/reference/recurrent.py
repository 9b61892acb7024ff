"""RNN, GRU and LSTM with their default activations, and time first."""

import functools
from collections.abc import Callable
from typing import Optional

import numpy as np

State = tuple[np.ndarray, np.ndarray]


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def rnn_step(given: np.ndarray, own: np.ndarray, h: np.ndarray, c: np.ndarray) -> State:
    return np.tanh(given + own), c


def gru_step(given: np.ndarray, own: np.ndarray, h: np.ndarray, c: np.ndarray) -> State:
    z, r, _ = np.split(sigmoid(given + own), 3, -1)
    return (1 - z) * np.tanh(np.split(given, 3, -1)[2] + r * np.split(own, 3, -1)[2]) + z * h, c


def lstm_step(given: np.ndarray, own: np.ndarray, h: np.ndarray, c: np.ndarray) -> State:
    i, o, f, fresh = np.split(given + own, 4, -1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(fresh)
    return sigmoid(o) * np.tanh(c), c


def layer(
    step: Callable[..., State],
    x: np.ndarray,
    w: np.ndarray,
    r: np.ndarray,
    b: Optional[np.ndarray] = None,
    lengths: None = None,
    initial_h: Optional[np.ndarray] = None,
    initial_c: Optional[np.ndarray] = None,
    direction: str = "forward",
    linear_before_reset: int = 0,
) -> list[np.ndarray]:
    assert lengths is None
    assert linear_before_reset == (step is gru_step)
    shape = len(w), x.shape[1], r.shape[2]
    h, c = (np.zeros(shape) if part is None else part.copy() for part in (initial_h, initial_c))
    y = np.zeros((len(x), *shape))
    for side in range(len(w)):
        w_bias, r_bias = (0, 0) if b is None else np.split(b[side], 2)
        for time in range(len(x))[:: -1 if side or direction == "reverse" else 1]:
            given, own = x[time] @ w[side].T + w_bias, h[side] @ r[side].T + r_bias
            h[side], c[side] = step(given, own, h[side], c[side])
            y[time, side] = h[side]
    return [y, h, c] if step is lstm_step else [y, h]


STEPS = {"RNN": rnn_step, "GRU": gru_step, "LSTM": lstm_step}
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OPERATORS = {op: functools.partial(layer, step) for op, step in STEPS.items()}
