// Attention with an online softmax. A work-group takes TILE_M queries, 16 to a warp, and goes
// through the keys TILE_N at a time. SLICES warps share out the keys for the same queries, and
// merge their results at the end. A float2 holds something of each of a lane's two rows.

#define WARP_ID ((uint)ITEM_ID / WARP)
#define WARP_ROW (WARP_ID / SLICES * 16)
#define SLICE (WARP_ID % SLICES)
#define FIRST_KEY (SLICE * KEY_PIECES * 16)

#define STEPS CEIL_DIV(KEYS, TILE_N)
#define STAGE_SLOTS (TILE_N * (KEY_PITCH + VALUE_PITCH))
#define TILES_SLOTS (TILE_M * KEY_PITCH + BUFFERS * STAGE_SLOTS)
// A spilled row has its sums, then its peak and its total.
#define SUMS_PITCH (VALUE_PIECES * 16 + 8)

struct OWN(running) {
    float2 peak, total;
    float8 sums[VALUE_PIECES];
};

// What to subtract from scores. It is not the peak while every score so far is masked out.
#define BASE_OF(peak) ((peak) == -INFINITY ? 0.0f : (peak))

INLINE float2 OWN(finish_pair)(PARAMS, int batch, int query, int key, float2 products)
{
    const int last_pair = (KEYS - 1) / 2 * 2;
    const float2 pair =
        load_scores(ARGS, batch, min(query, QUERIES - 1), min(key, last_pair), products);
    if (KEYS % TILE_N == 0)
        return pair;
    return (float2)(key < KEYS ? pair.x : -INFINITY, key + 1 < KEYS ? pair.y : -INFINITY);
}

INLINE float8 OWN(finish_scores)(PARAMS, int batch, int query, int key, float8 products)
{
    return (float8)(finish_pair(ARGS, batch, query, key, products.s01),
                    finish_pair(ARGS, batch, query + 8, key, products.s23),
                    finish_pair(ARGS, batch, query, key + 8, products.s45),
                    finish_pair(ARGS, batch, query + 8, key + 8, products.s67));
}

INLINE float2 OWN(pair_from_lane)(float2 pair, uint mask, local slot *exchange)
{
    const float x = from_lane(pair.x, mask, exchange);
    return (float2)(x, from_lane(pair.y, mask, exchange));
}

INLINE float2 OWN(weights_of)(float2 pair)
{
    return (float2)(exp_of_negative(pair.x), exp_of_negative(pair.y));
}

// Turns scores into weights, and rescales what has been summed to the new peak.
INLINE void OWN(soften)(struct running *running, float8 scores[KEY_PIECES], local slot *exchange)
{
    float2 peak = running->peak;
    UNROLL for (int j = 0; j < KEY_PIECES; j++)
        peak = fmax(peak, fmax(fmax(scores[j].s02, scores[j].s13),
                               fmax(scores[j].s46, scores[j].s57)));
    peak = fmax(peak, pair_from_lane(peak, 1, exchange));
    peak = fmax(peak, pair_from_lane(peak, 2, exchange));
    const float2 base = (float2)(BASE_OF(peak.x), BASE_OF(peak.y));
    const float2 scale = weights_of(running->peak - base);
    running->peak = peak;
    running->total *= scale;
    UNROLL for (int j = 0; j < KEY_PIECES; j++) {
        const float8 x = scores[j] - base.s00110011;
        scores[j] =
            (float8)(weights_of(x.s01), weights_of(x.s23), weights_of(x.s45), weights_of(x.s67));
        const float8 weights = as_multiplied(scores[j]);
        running->total += weights.s02 + weights.s13 + (weights.s46 + weights.s57);
    }
    UNROLL for (int j = 0; j < VALUE_PIECES; j++)
        running->sums[j] *= scale.s00110011;
}

// NVIDIA's compiler needs to be told `private`, to pass on an array within.
INLINE void OWN(attend)(PARAMS, private struct running *running, local slot *memory,
                        local slot *exchange, int batch, int first_query, int step)
{
    local const slot *stage = memory + TILE_M * KEY_PITCH + (uint)step % STAGES * STAGE_SLOTS;
    const int query = first_query + WARP_ROW + LANE / 4;
    const int key = step * TILE_N + FIRST_KEY + LANE % 4 * 2;
    float8 scores[KEY_PIECES];
    UNROLL for (int j = 0; j < KEY_PIECES; j++)
        scores[j] = 0.0f;
    score(scores, memory + WARP_ROW * KEY_PITCH, stage + FIRST_KEY * KEY_PITCH);
    UNROLL for (int j = 0; j < KEY_PIECES; j++)
        scores[j] = finish_scores(ARGS, batch, query, key + j * 16, scores[j]);
    soften(running, scores, exchange);
    weigh(running->sums, scores, stage + TILE_N * KEY_PITCH + FIRST_KEY * VALUE_PITCH,
          memory + TILES_SLOTS + WARP_ID * WEIGHTS_SLOTS, exchange);
}

INLINE void OWN(fetch_step)(PARAMS, local slot *memory, int batch, uint step)
{
    if (step < STEPS)
        fetch_keys_and_values(ARGS, memory + TILE_M * KEY_PITCH + step % STAGES * STAGE_SLOTS,
                              batch, step * TILE_N);
    commit_copies();
}

INLINE void OWN(spill)(local float *spilled, const struct running *running, local slot *exchange)
{
    float2 total = running->total + pair_from_lane(running->total, 1, exchange);
    total += pair_from_lane(total, 2, exchange);
    local float *row = spilled + (SLICE * TILE_M + WARP_ROW + LANE / 4) * SUMS_PITCH;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int j = 0; j < VALUE_PIECES; j++)
        spill_sums(row + j * 16, SUMS_PITCH, running->sums[j]);
    if (LANE % 4 == 0) {
        local float2 *end = (local float2 *)(row + VALUE_PIECES * 16);
        end[0] = (float2)(running->peak.x, total.x);
        end[4 * SUMS_PITCH] = (float2)(running->peak.y, total.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE float4 OWN(merge_slices)(local const float *row, uint column)
{
    float peak = -INFINITY, total = 0.0f;
    UNROLL for (int slice = 0; slice < SLICES; slice++)
        peak = fmax(peak, row[slice * TILE_M * SUMS_PITCH + VALUE_PIECES * 16]);
    float4 sum = 0.0f;
    UNROLL for (int slice = 0; slice < SLICES; slice++, row += TILE_M * SUMS_PITCH) {
        const float2 end = *(local const float2 *)(row + VALUE_PIECES * 16);
        const float scale = SLICES == 1 ? 1.0f : exp_of_negative(end.x - BASE_OF(peak));
        total += scale * end.y;
        sum += scale * *(local const float4 *)(row + column);
    }
    return ZEROES_NAN_ROWS && !(total > 0.0f) ? (float4)0.0f : sum * (1.0f / total);
}

KERNEL
{
    BIND_TENSORS;
    local slot memory[LARGER(TILES_SLOTS + GROUP_SIZE / WARP * WEIGHTS_SLOTS,
                             SLICES * TILE_M * SUMS_PITCH / 4)] ON_A_LINE;
    local slot exchange[LARGER(GROUP_SIZE * EXCHANGE_SLOTS, 1)];
    const int batch = DIV(GROUP_ID, QUERY_TILES);
    const int first_query = MOD(GROUP_ID, QUERY_TILES) * TILE_M;

    struct running running = {.peak = -INFINITY};
    fetch_queries(ARGS, memory, batch, first_query);
    NO_UNROLL for (int step = 0; step < STAGES - 1; step++)
        fetch_step(ARGS, memory, batch, step);
    NO_UNROLL for (int step = 0; step < STEPS; step++) {
        await_copies(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch_step(ARGS, memory, batch, step + STAGES - 1);
        attend(ARGS, &running, memory, exchange, batch, first_query, step);
    }

    spill((local float *)memory, &running, exchange);
#pragma unroll 2
    for (uint i = ITEM_ID; i < TILE_M * CEIL_DIV(VALUE_DEPTH, 4); i += GROUP_SIZE) {
        const int row = i / CEIL_DIV(VALUE_DEPTH, 4), column = i % CEIL_DIV(VALUE_DEPTH, 4) * 4;
        if (first_query + row < QUERIES)
            store(ARGS, batch, first_query + row, column,
                  merge_slices((local const float *)memory + row * SUMS_PITCH, column));
    }
}
