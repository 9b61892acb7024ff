// The two products of gpu_attention.cl in single precision.

#define CHUNK 4
typedef float4 OWN(chunk);
#define to_slot(values) (values)
#define as_multiplied(weights) (weights)

// A warp passes its weights between lanes through 16 rows of local memory.
#define WEIGHTS_PITCH (KEY_PIECES * 4 + 1)
#define WEIGHTS_SLOTS (16 * WEIGHTS_PITCH)

INLINE void OWN(score)(float8 scores[KEY_PIECES], local const slot *queries, local const slot *keys)
{
    queries += LANE / 4 * KEY_PITCH;
    keys += LANE % 4 * 2 * KEY_PITCH;
#pragma unroll 4
    for (int d = 0; d < CEIL_DIV(DEPTH, 4); d++) {
        const float8 q = (float8)(queries[d], queries[d + 8 * KEY_PITCH]);
        UNROLL for (int j = 0; j < KEY_PIECES; j++) {
            local const slot *key = keys + j * 16 * KEY_PITCH + d;
            const float8 near = (float8)(key[0], key[KEY_PITCH]);
            const float8 far = (float8)(key[8 * KEY_PITCH], key[9 * KEY_PITCH]);
            scores[j] = MAD(q.s00440044, (float8)(near.s0404, far.s0404), scores[j]);
            scores[j] = MAD(q.s11551155, (float8)(near.s1515, far.s1515), scores[j]);
            scores[j] = MAD(q.s22662266, (float8)(near.s2626, far.s2626), scores[j]);
            scores[j] = MAD(q.s33773377, (float8)(near.s3737, far.s3737), scores[j]);
        }
    }
}

// In each piece of the sums a lane has one slot of columns.
INLINE void OWN(weigh)(float8 sums[VALUE_PIECES], const float8 weights[KEY_PIECES],
                       local const slot *values, local slot *shared, local slot *exchange)
{
    local slot *upper = shared + LANE / 4 * WEIGHTS_PITCH, *lower = upper + 8 * WEIGHTS_PITCH;
    UNROLL for (int j = 0; j < KEY_PIECES; j++)
        spill_pairs((local float *)(upper + j * 4), WEIGHTS_PITCH * 4, weights[j]);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
    for (int k = 0; k < KEY_PIECES * 4; k++) {
        const float8 w = (float8)(upper[k], lower[k]);
        UNROLL for (int j = 0; j < VALUE_PIECES; j++) {
            local const slot *value = values + k * 4 * VALUE_PITCH + j * 4 + LANE % 4;
            sums[j] = MAD(w.s00440044, value[0].s01012323, sums[j]);
            sums[j] = MAD(w.s11551155, value[VALUE_PITCH].s01012323, sums[j]);
            sums[j] = MAD(w.s22662266, value[2 * VALUE_PITCH].s01012323, sums[j]);
            sums[j] = MAD(w.s33773377, value[3 * VALUE_PITCH].s01012323, sums[j]);
        }
    }
}

INLINE void OWN(spill_sums)(local float *row, uint pitch, float8 sums)
{
    ((local float4 *)row)[LANE % 4] = sums.s0145;
    ((local float4 *)(row + 8 * pitch))[LANE % 4] = sums.s2367;
}
