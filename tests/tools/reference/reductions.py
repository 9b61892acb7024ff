"""Operators that combine the elements along axes."""

import numpy as np

from tools.reference.pointwise import along


def reduction(function):
    def reduce(x, axes=None, keepdims=1):
        axis = None if axes is None or not len(axes) else tuple(axes)
        return np.asarray(function(x, axis=axis, keepdims=bool(keepdims))).astype(x.dtype)

    return reduce


def position(function):
    def find(x, axis=0, keepdims=1, select_last_index=0):
        if select_last_index:
            return x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims)
        return function(x, axis=axis, keepdims=bool(keepdims)).astype(np.int64)

    return find


def log_softmax(x, axis=-1):
    x = x - x.max(axis, keepdims=True, initial=-np.inf)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def standardize(x, first_axis, epsilon):
    axes = tuple(range(first_axis % x.ndim, x.ndim))
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def layer_norm(x, scale, bias=0, axis=-1, epsilon=1e-5):
    return standardize(x, axis, epsilon) * scale + bias


def group_norm(x, scale, bias, num_groups, epsilon=1e-5):
    normal = standardize(x.reshape(len(x), num_groups, -1), 2, epsilon).reshape(x.shape)
    return normal * along(scale, 1, x.ndim) + along(bias, 1, x.ndim)


def cumsum(x, axis, exclusive=0, reverse=0):
    axis = int(axis)
    if reverse:
        return np.flip(cumsum(np.flip(x, axis), axis, exclusive), axis)
    sums = np.cumsum(x, axis, dtype=x.dtype)
    return sums - x if exclusive else sums


def top_k(x, k, axis=-1, largest=1):
    keys = x.astype(np.float64)
    order = np.lexsort((-keys, ~np.isnan(keys)) if largest else (keys,), axis)  # NaN is the largest
    best = np.take(order, np.arange(k[0]), axis)
    return [np.take_along_axis(x, best, axis), best.astype(np.int64)]


def gemm(a, b, c=0, alpha=1.0, beta=1.0, transA=0, transB=0):
    return alpha * ((a.T if transA else a) @ (b.T if transB else b)) + beta * c


OPERATORS = {
    "ReduceSum": reduction(np.sum),
    "ReduceMean": reduction(np.mean),
    "ReduceMax": reduction(np.max),
    "ReduceMin": reduction(np.min),
    "ReduceProd": reduction(np.prod),
    "ReduceL1": reduction(lambda x, **how: np.sum(np.abs(x), **how)),
    "ReduceL2": reduction(lambda x, **how: np.sqrt(np.sum(x * x, **how))),
    "ReduceSumSquare": reduction(lambda x, **how: np.sum(x * x, **how)),
    "ReduceLogSumExp": reduction(lambda x, **how: np.log(np.sum(np.exp(x), **how))),
    "ArgMax": position(np.argmax),
    "ArgMin": position(np.argmin),
    "Softmax": lambda x, axis=-1: np.exp(log_softmax(x, axis)),
    "LogSoftmax": log_softmax,
    "LayerNormalization": layer_norm,
    "GroupNormalization": group_norm,
    "InstanceNormalization": lambda x, scale, bias: group_norm(x, scale, bias, x.shape[1]),
    "CumSum": cumsum,
    "TopK": top_k,
    "MatMul": np.matmul,
    "Gemm": gemm,
}
