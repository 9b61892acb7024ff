// The two products of gpu_attention.cl on tensor cores.

#define CHUNK 8
typedef float8 OWN(chunk);
#define to_slot(values) pack_halves(values)

#define WEIGHTS_SLOTS 0
#define spill_sums spill_pairs

// The total is of the weights as they are rounded, so that they still add up to 1.
INLINE float8 OWN(as_multiplied)(float8 weights)
{
    const slot packed = pack_halves(weights);
    return vload_half8(0, (const half *)&packed);
}

INLINE void OWN(score)(float8 scores[KEY_PIECES], local const slot *queries, local const slot *keys)
{
    UNROLL for (int d = 0; d < KEY_PITCH - 1; d += 2) {
        const fragment left = load_left(queries, KEY_PITCH, 0, d);
        UNROLL for (int j = 0; j < KEY_PIECES; j++)
            scores[j] = multiply_fragments(left, load_right_transposed(keys, KEY_PITCH, j * 16, d),
                                           scores[j]);
    }
}

INLINE void OWN(weigh)(float8 sums[VALUE_PIECES], const float8 weights[KEY_PIECES],
                       local const slot *values, local slot *shared, local slot *exchange)
{
    UNROLL for (int k = 0; k < KEY_PIECES; k++) {
        const fragment left = left_from_sums(weights[k], exchange);
        UNROLL for (int j = 0; j < VALUE_PIECES; j++)
            sums[j] =
                multiply_fragments(left, load_right(values, VALUE_PITCH, k * 16, j * 2), sums[j]);
    }
}
