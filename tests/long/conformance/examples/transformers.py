"""Attention, and the fused operators of transformers."""

import numpy as np

from ..case import Case
from ._example import INF, NAN, bools, example, f16, i8, i32, i64, ramp, u8

LN3 = np.log(3)  # a score that outweighs a zero by three to one


def microsoft(op: str, inputs: list, expected: object, **attrs: object) -> Case:
    return example(f"com.microsoft.{op}", inputs, expected, **attrs)


def rows(*values: float) -> np.ndarray:
    """One sequence of one head of depth 1, as a cache holds it."""
    return np.array(values, np.float32).reshape(1, 1, -1, 1)


def tokens(*values: float) -> np.ndarray:
    return rows(*values)[0]


def grouped(inputs: list, expected: object, **attrs: object) -> Case:
    attrs = {"num_heads": 1, "kv_num_heads": 1, **attrs}
    return microsoft("GroupQueryAttention", inputs, expected, **attrs)


NEW = [tokens(0, 0), tokens(5, 6), tokens(4, 8)]  # with no queries, all keys weigh the same
QUARTER_TURN = [[[1], [0]], [[0], [1]]]  # the tables for positions 0 and 1

# fmt: off
EXAMPLES = [
    example("Attention", [rows(LN3), rows(0, 1), rows(4, 8)], rows(7)),
    example("Attention", [rows(5), rows(0, 1), rows(4, 8)], rows(6), scale=0.0),
    example("Attention", [rows(99), rows(0, 1), rows(4, 8)], rows(7), softcap=LN3),
    example("Attention", [f16(rows(300)), f16(rows(300, 301)), f16(rows(4, 8))], f16(rows(8)),
            scale=0.5),
    example("Attention", [[[[0, LN3]]], tokens(0, 1), tokens(4, 8)], [[[6, 7]]],
            q_num_heads=2, kv_num_heads=1),
    example("Attention", [rows(0, 0), rows(5, 6), rows(4, 8), None, rows(7), rows(0)],
            (rows(2, 4), rows(7, 5, 6), rows(0, 4, 8), [[[[0, 0, -INF], [0, 0, 0]]]]),
            is_causal=1, qk_matmul_output_mode=2),
    # A query that sees no key gives zeros, but a NaN stays one.
    example("Attention", [rows(0, 0, NAN), rows(0, 1), rows(4, 8), bools([[0, 0], [0, 1], [1, 1]])],
            rows(0, 8, NAN)),
    example("Attention", [rows(0, 0), rows(0, 1, 2), rows(4, 8, 99), [[-INF, -INF], [0, LN3]]],
            rows(0, 7), opset=24),
    example("Attention", [rows(0, 0, 0), rows(0, 1, 2), rows(4, 8, 99), None, None, None, i64([2])],
            rows(0, 4, 6), opset=24, is_causal=1),
    example("Attention", [rows(0, 0, 0), rows(0, 1, 2), rows(2, 4, 8)], rows(3, 6, 8), opset=25,
            left_window_size=0, right_window_size=1),

    example("RotaryEmbedding", [[[[1, 2, 3], [4, 5, 6]]], *QUARTER_TURN, i64([[1, 0]])],
            [[[-2, 1, 3], [4, 5, 6]]], num_heads=1, rotary_embedding_dim=2),
    example("RotaryEmbedding", [[[[[1, 2, 3, 4]]]], [[[0, 1]]], [[[1, 0]]]], [[[[-3, 2, 1, 4]]]]),
    example("RotaryEmbedding", [[[[[1, 2, 3, 4]]]], [[[0, 1]]], [[[1, 0]]]], [[[[-2, 1, 3, 4]]]],
            interleaved=1),
    microsoft("RotaryEmbedding", [[[[1, 2, 3, 4], [5, 6, 7, 8]]], i64([0]), *QUARTER_TURN],
              [[[1, 2, 3, 4], [-6, 5, -8, 7]]]),

    microsoft("Gelu", [[-1, 0, 2]], [-0.15865526, 0, 1.9544997]),
    microsoft("BiasGelu", [[[0, 1]], [-1, 1]], [[-0.15865526, 1.9544997]]),
    microsoft("FastGelu", [[[-4, 0]], [-1, 1]], [[-2.2917962e-7, 0.841192]]),
    microsoft("QuickGelu", [[-1, 1]], [-0.25, 0.75], alpha=LN3),
    microsoft("FusedMatMul", [ramp(2, 1, 2), ramp(1, 3, 2)], [[[1, 3, 5], [1.5, 5.5, 9.5]]],
              alpha=0.5, transA=1, transB=1, transBatchA=1),
    example("SimplifiedLayerNormalization", [[1, 7], [2, 1]], ([0.4, 1.4], [0.2]), epsilon=0.0),
    microsoft("SkipLayerNormalization", [[[1, 2]], [[0, 2]], [2, 3], [1, 1], [0, 1]],
              ([[-1, 4]], [[3]], [[0.5]], [[1, 5]])),
    microsoft("SkipSimplifiedLayerNormalization", [f16([[100, 300]]), f16([[0, 400]]), f16([2, 1])],
              (f16([[0.4, 1.4]]), [[0]], [[0.002]], f16([[100, 700]]))),
    microsoft("EmbedLayerNormalization",
              [i32([[1, 0]]), i32([[0, 0]]), [[0, 1], [9, 0]], [[0, 2], [0, 4]], [[1, 0]], [2, 3],
               [1, 1],
               i32([[1, 0]])], ([[[3, -2], [-1, 4]]], i32([1]), [[[10, 2], [1, 5]]])),

    microsoft("MultiHeadAttention", [*NEW, [0, 1, 2], None, None, rows(7), rows(0)],
              (tokens(3, 16 / 3), rows(7, 6, 7), rows(0, 6, 10)), num_heads=1, unidirectional=1),
    microsoft("MultiHeadAttention", [*NEW, None, i32([[1, 0]])], tokens(5, 5), num_heads=1,
              mask_filter_value=-LN3),
    microsoft("MultiHeadAttention", [np.reshape(np.float32([LN3, 0, 4, 0, 1, 8]), (1, 2, 1, 3, 1))],
              tokens(7, 6), num_heads=1),
    microsoft("MultiHeadAttention", [tokens(LN3),
               np.reshape(np.float32([0, 4, 1, 8]), (1, 2, 1, 2, 1))],
              tokens(7), num_heads=1),
    microsoft("MultiHeadAttention", [*NEW, None, None, None, rows(1, 2, 3, 4), rows(0, 9, 9, 9),
               i32([1])],
              (tokens(4, 4), rows(1, 5, 6, 4), rows(0, 4, 8, 9)), num_heads=1),
    microsoft("Attention", [tokens(0, 1), [[0, 1, 4]], [LN3, 0, 4], i32([2])],
              (tokens(7, 7), np.stack([rows(0, 1), rows(4, 8)])), num_heads=1),

    # A cache that grows, a buffer with room to spare, and one that holds a window.
    grouped([*NEW, rows(7), rows(0), i32([2]), i32(3)],
            (tokens(2, 4), rows(7, 5, 6), rows(0, 4, 8))),
    grouped([*NEW, rows(7, 9, 9, 9), rows(0, NAN, NAN, NAN), i32([2]), i32(3)],
            (tokens(2, 4), rows(7, 5, 6, 0), rows(0, 4, 8, 0))),
    grouped([*NEW, rows(1, 2), rows(9, 0), i32([6]), i32(7)],
            (tokens(2, 6), rows(5, 6), rows(4, 8)),
            local_window_size=2, sliding_window_cache=1),
    grouped([[[[0, 0, 5, 4]], [[0, 0, 6, 8]]], None, None, [[[[1]]], [[[2]]]], [[[[2]]], [[[9]]]],
             i32([1, 0]), i32(2)], ([[[3, 3]], [[8, 8]]], [[[[1], [5]]], [[[6], [0]]]]),
            num_heads=2),
    grouped([*NEW, None, None, i32([1]), i32(2)], tokens(2, 4), smooth_softmax=1),
    grouped([*NEW, None, None, i32([1]), i32(2), None, None, None, None, [LN3]], tokens(1, 2.4)),
    grouped([*NEW, None, None, i32([1]), i32(2)], tokens(6, 6), causal=0),
    grouped([[[[0, 0]]], [[[1, 7]]], [[[4, 8]]], [[[[1, 2]]]], [[[[0, 0]]]], i32([1]), i32(2),
             *QUARTER_TURN,
             *[None] * 5, [1, 1], [2, 1]], ([[[2, 4]]], [[[[1, 2], [-1.4, 0.4]]]]), do_rotary=1),
    grouped([[[[0, 0]]], [[[1, 99]]], [[[-1, 2]]], u8([[[[0]]]]), u8([[[[0x98]]]]), i32([1]),
             i32(2),
             *[None] * 5, [0.5], [0.5]], ([[[-0.5, 1.25]]], u8([[[[0], [0xFA]]]]),
             u8([[[[0x98], [0xC6]]]])),
            kv_cache_bit_width=4, k_quant_type="PER_TENSOR", v_quant_type="PER_TENSOR"),
    grouped([*NEW, i8(rows(7)), i8(rows(0)), i32([2]), i32(3), *[None] * 5, [0.5], [2]],
            (tokens(2, 4), i8(rows(7, 10, 12)), i8(rows(0, 2, 4))),
            kv_cache_bit_width=8, k_quant_type="PER_CHANNEL", v_quant_type="PER_CHANNEL"),
]
# fmt: on
