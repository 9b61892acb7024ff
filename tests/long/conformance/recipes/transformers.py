"""Einsum, attention, and the fused operators of transformers."""

import numpy as np

from .draw import Draw, ints, recipe

Node = tuple[list, dict]


def microsoft(names: str) -> str:
    return " ".join(f"com.microsoft.{name}" for name in names.split())


def words(values: object) -> np.ndarray:
    return np.array(values, np.int32)


def small(d: Draw, shape: list[int]) -> np.ndarray:
    """So that a softmax of products has more than one weight that counts."""
    return np.array(d.tensor(shape) / 2, d.dtype)


@recipe("Einsum")
def einsum(d: Draw) -> Node:
    extents = dict(zip("abcXY", d.ints(1, 4, 5)))
    hidden = d.pick(None, None, d.shape(0, 2))
    terms, inputs = [], []
    for _ in range(d.pick(1, 2, 2, 2, 3, 4)):
        letters = [d.pick(*extents) for _ in range(d.int(0, 3))]
        own = {x: d.pick(extent, extent, extent, 1) for x, extent in extents.items()}
        shape, at = [own[x] for x in letters], d.int(0, len(letters))
        if hidden is not None:
            letters.insert(at, "...")
            shape[at:at] = [d.pick(extent, extent, 1) for extent in hidden]
        terms.append("".join(letters))
        inputs.append(small(d, shape) if "float" in d.dtype else d.tensor(shape))
    used = sorted(set("".join(terms)) - {"."})
    output = [*d.rng.permutation(used)[: d.int(0, len(used))]]
    if hidden is not None:
        output.insert(d.int(0, len(output)), "...")
    equation = ",".join(terms)
    is_implicit = equation.islower() and terms[-1] and d.int(0, 1)  # ONNX Runtime fails on others
    return inputs, {"equation": equation if is_implicit else f"{equation} -> {''.join(output)}"}


@recipe("Attention")
def attention(d: Draw) -> Node:
    batch, groups, queries, new, depth, value_depth = d.ints(1, 3, 2) + d.ints(1, 6, 4)
    heads, past = groups * d.int(1, 3), d.pick(None, None, 0, 3)
    if past is not None:
        new = queries  # else ONNX Runtime puts the causal diagonal elsewhere than ONNX does
    keys, is_joined = new + (past or 0), d.int(0, 1)
    shapes = [(heads, queries, depth), (groups, new, depth), (groups, new, value_depth)]
    inputs = [small(d, [batch, s, n * h] if is_joined else [batch, n, s, h]) for n, s, h in shapes]
    shape = [d.pick(batch, 1), d.pick(heads, 1), queries, keys][d.int(0, 2) :]
    inputs.append(d.pick(None, d.tensor(shape), d.tensor(shape, "bool")))
    if past is not None:
        inputs += [small(d, [batch, groups, past, h]) for h in (depth, value_depth)]
    lengths = d.maybe(d.ints(1, keys, batch)) if past is None else None
    d.outputs = 1 if lengths or past is None else d.int(3, 4)
    causal = d.int(0, 1)
    return inputs, {
        "q_num_heads": heads if is_joined else None,
        "kv_num_heads": groups if is_joined else None,
        "is_causal": causal,
        "scale": d.maybe(0.3),
        "softcap": d.maybe(1.5),
        "softmax_precision": d.maybe(1),
        "qk_matmul_output_mode": d.pick(0, 1, 3),
        "left_window_size": d.maybe(d.int(0, 3)),
        "right_window_size": None if causal else d.maybe(d.int(0, 3)),
        "nonpad_kv_seqlen": lengths,
    }


@recipe("RotaryEmbedding " + microsoft("RotaryEmbedding"))
def rotary(d: Draw) -> Node:
    batch, heads, length, pairs = d.ints(1, 4, 4)
    depth = 2 * pairs + d.pick(0, 0, 4)
    x = d.tensor(d.pick([batch, heads, length, depth], [batch, length, heads * depth]))
    places = ints(d.rng.integers(0, 9, [batch, length]))
    tables = [d.tensor([9, pairs]) for _ in range(2)]
    turned = d.maybe(depth) if depth == 2 * pairs else 2 * pairs
    settings = {"interleaved": d.int(0, 1), "rotary_embedding_dim": turned, "num_heads": heads}
    if not d.schema.domain:
        return d.pick([x, *tables, places], [x, *(table[places] for table in tables)]), settings
    settings |= {"num_heads": heads if turned else d.maybe(heads), "scale": d.maybe(2.0)}
    return [x, d.pick(places, ints([d.int(0, 4)])), *tables], settings


@recipe(microsoft("Gelu FastGelu BiasGelu QuickGelu"))
def gelu(d: Draw) -> Node:
    x = d.tensor(d.shape(1))
    has_bias = "Bias" in d.op or "Fast" in d.op and d.int(0, 1)
    return [x, d.tensor(x.shape[-1:]) if has_bias else None], {"alpha": d.maybe(1.0)}


@recipe(microsoft("FusedMatMul"))
def fused_matmul(d: Draw) -> Node:
    rows, depth, columns = d.ints(1, 5, 3)
    batch, inputs, settings = d.shape(0, 2), [], {"alpha": d.maybe(0.3)}
    moves_batches = batch and d.int(0, 1)
    for name, matrix in ("A", [rows, depth]), ("B", [depth, columns]):
        settings["trans" + name] = d.int(0, 1)
        settings["transBatch" + name] = d.int(0, 1) if moves_batches else 0
        own = batch if moves_batches else d.narrowed(batch)
        x = d.tensor(own + (matrix[::-1] if settings["trans" + name] else matrix))
        inputs.append(np.moveaxis(x, -2, 0).copy() if settings["transBatch" + name] else x)
    return inputs, settings


@recipe("SimplifiedLayerNormalization")
def simplified_norm(d: Draw) -> Node:
    x = d.tensor(d.shape(1))
    axis = d.int(-x.ndim, x.ndim - 1)
    return [x, d.tensor(x.shape[axis:])], {"axis": axis, "epsilon": d.maybe(0.1), "stash_type": 1}


@recipe(microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization"))
def skip_norm(d: Draw) -> Node:
    shape = [*d.shape(1, 2), d.int(3, 9)]
    skip = d.tensor(d.pick(shape, shape[-2:], [1, *shape[-2:]][-len(shape) :]))
    rows = [d.maybe(d.tensor(shape[-1:])) for _ in d.schema.inputs[3:]]
    d.outputs = d.pick(1, 4)
    return [d.tensor(shape), skip, d.tensor(shape[-1:]), *rows], {"epsilon": d.maybe(0.1)}


@recipe(microsoft("EmbedLayerNormalization"))
def embed_norm(d: Draw) -> Node:
    batch, length, width = d.int(1, 3), d.int(1, 5), d.int(3, 9)

    def ids(count: int) -> np.ndarray:
        return words(d.rng.integers(0, count, [batch, length]))

    segments = d.pick((None, None), (ids(2), d.tensor([2, width])))
    tables = [d.tensor([7, width]), d.tensor([6, width]), segments[1]]
    rows, places = [d.tensor([width]), d.tensor([width])], d.pick(None, ids(6), ids(6)[:1])
    inputs = [ids(7), segments[0], *tables, *rows, d.maybe(ids(2)), places]
    return inputs, {"epsilon": d.maybe(0.1), "mask_index_type": d.maybe(1)}


def padding_mask(d: Draw, batch: int, queries: int, keys: int) -> np.ndarray | None:
    """Each query keeps its first key: the operators' finite masks round a row that has none."""
    flags = words(d.rng.integers(0, 2, [batch, queries, keys]))
    flags[..., 0] = 1
    return d.pick(None, words(d.ints(1, keys, batch)), flags[:, 0].copy(), flags)


def head_settings(d: Draw, heads: int) -> dict:
    settings = {"num_heads": heads, "scale": d.maybe(0.3), "unidirectional": d.int(0, 1)}
    return settings | {"mask_filter_value": d.maybe(-3.0)}


def score_bias(d: Draw, batch: int, heads: int, queries: int, keys: int) -> np.ndarray | None:
    return d.maybe(d.tensor([d.pick(batch, 1), d.pick(heads, 1), queries, keys]))


@recipe(microsoft("MultiHeadAttention"))
def multi_head_attention(d: Draw) -> Node:
    kind = d.pick("plain", "plain", "apart", "past", "past", "buffer", "beams")
    batch, heads, queries, depth = d.ints(1, 4, 4)
    if kind == "beams":
        batch, queries = 2 * d.int(1, 2), 1
    is_self = kind in ("buffer", "beams")
    new = queries if is_self else d.pick(queries, d.int(1, 5))
    value_depth = d.int(1, 4) if kind == "plain" else depth
    past = 0 if kind in ("plain", "apart") else d.int(is_self, 4)
    keys, widths = past + new, [heads * depth, heads * depth, heads * value_depth]
    inputs = [small(d, [batch, n, width]) for n, width in zip([queries, new, new], widths)]
    if kind == "apart":
        inputs[1:] = [small(d, [batch, heads, new, depth]) for _ in range(2)]
    inputs.append(d.maybe(small(d, [sum(widths)])))
    inputs.append(None if is_self else padding_mask(d, batch, queries, keys))
    # With beams, ONNX Runtime reads the first sequence's bias for all.
    inputs.append(score_bias(d, 1 if kind == "beams" else batch, heads, queries, keys))
    if kind not in ("plain", "apart"):
        inputs += [small(d, [batch, heads, 9 if is_self else past, depth]) for _ in range(2)]
    if is_self:
        beams = words(d.rng.integers(0, 2, [batch // 2, 2, 9])) if kind == "beams" else None
        inputs += [words([past]), beams]
    d.outputs = d.pick(1, 3, 4) if kind == "plain" else d.int(3, 4)
    settings = head_settings(d, heads)
    if d.outputs == 4:
        settings["unidirectional"] = 0  # scores near -3e38 would set the tolerance
    return inputs, settings


@recipe(microsoft("Attention"))
def projected_attention(d: Draw) -> Node:
    batch, heads, length, depth, width = d.ints(1, 4, 5)
    past = d.pick(None, None, 0, 3)
    widths = [heads * depth] * 2 + [heads * (d.int(1, 4) if past is None else depth)]
    keys = length + (past or 0)
    inputs = [
        small(d, shape) for shape in ([batch, length, width], [width, sum(widths)], [sum(widths)])
    ]
    ends_and_starts = words([keys] * batch + d.ints(0, keys - 1, batch))
    settings = head_settings(d, heads)
    mask = padding_mask(d, batch, length, keys)
    inputs.append(mask if settings["unidirectional"] else d.pick(mask, mask, ends_and_starts))
    inputs.append(None if past is None else small(d, [2, batch, heads, past, depth]))
    inputs.append(score_bias(d, batch, heads, length, keys) if past is None else None)
    d.outputs = 1 if past is None else 2
    return inputs, settings | {"qkv_hidden_sizes": widths if len(set(widths)) > 1 else None}


def quantise_cache(d: Draw, inputs: list, settings: dict) -> None:
    batch, groups, rows, depth = inputs[3].shape
    bits, kind = d.pick(4, 8) if depth == 32 else 8, d.pick("PER_TENSOR", "PER_CHANNEL")
    shape, dtype = [batch, groups, rows, depth * bits // 8], np.int8 if bits == 8 else np.uint8
    inputs[3:5] = [d.rng.integers(0, 256, shape).astype(dtype) for _ in range(2)]
    shape = [1] if kind == "PER_TENSOR" else [1, groups, 1, depth]
    inputs[12:14] = [(d.rng.uniform(2, 4, shape) / 2**bits).astype("f4") for _ in range(2)]
    settings |= {"kv_cache_bit_width": bits, "k_quant_type": kind, "v_quant_type": kind}


@recipe(microsoft("GroupQueryAttention"))
def group_query_attention(d: Draw) -> Node:
    kind = d.pick("prompt", "growing", "growing", "buffer", "shared", "chunks", "window")
    groups, length, depth = d.int(1, 2), d.pick(1, 3, 4), d.pick(16, 32)
    heads, past = groups * d.int(1, 3), 0 if kind == "prompt" else d.int(1, 9)
    batch = d.int(1, 3) if length == 1 or kind in ("prompt", "chunks") else 1
    total, window = past + length, d.maybe(d.int(1, 4))
    counts = d.ints(1, length, batch) if kind in ("prompt", "chunks") else [length] * batch
    ends = [d.pick(past, d.int(0, past)) + count for count in counts]
    rows = {"prompt": d.pick(None, 0, 6), "growing": past, "window": 5}.get(kind, total + 2)
    widths = [heads * depth] + [groups * depth] * 2
    lengths = [length] + [0 if kind == "shared" else length] * 2
    inputs = [small(d, [batch, n, width]) for n, width in zip(lengths, widths)] + [None] * 14
    if kind != "shared" and d.int(0, 1):
        inputs[:3] = np.concatenate(inputs[:3], 2), None, None
    if rows is not None:
        inputs[3:5] = [small(d, [batch, groups, rows, depth]) for _ in range(2)]
    inputs[5:7] = words(ends) - 1, words(total)
    settings = {"num_heads": heads, "kv_num_heads": groups, "scale": d.maybe(0.1)}
    settings |= {"softcap": d.maybe(1.5), "smooth_softmax": d.pick(None, None, 1)}
    settings["local_window_size"] = window or 3 if kind == "window" else window
    settings["sliding_window_cache"] = int(kind == "window")
    settings["causal"] = d.maybe(0) if not window and kind not in ("window", "chunks") else None
    if d.int(0, 1):
        pairs = d.pick(8, depth // 2)
        inputs[7:9] = [small(d, [16, pairs]) for _ in range(2)]
        inputs[9] = d.maybe(ints(d.rng.integers(0, 12, [batch, length])))
        settings |= {"do_rotary": 1, "rotary_interleaved": d.int(0, 1)}
    inputs[10] = score_bias(d, batch, heads, length, total)
    inputs[11] = d.pick(None, None, d.tensor([heads]))
    inputs[16] = words(counts) if kind == "chunks" else None
    if rows and d.dtype == "float32" and not d.int(0, 3):
        quantise_cache(d, inputs, settings)
    settings["qk_output"] = 0 if kind in ("window", "chunks") else d.int(0, 2)
    d.outputs = 3 + bool(settings["qk_output"])
    if kind == "chunks":
        d.defined_rows = [counts, ends, ends]
    elif kind == "window":
        dropped = rows - settings["local_window_size"] + 1
        resident = [end + min(rows - end, 0) // dropped * dropped for end in ends]
        d.defined_rows = [counts, resident, resident]
    return inputs, settings
