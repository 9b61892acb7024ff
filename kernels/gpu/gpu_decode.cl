// Attention for one query. LANES items lie along a key and its value, a vector each, and in a pass
// each of the SLICES takes TURNS keys. Each warp has an online softmax of its own. The OLD_KEYS are
// followed by a few NEW_KEYS, which alone depend on the stage before.

#define SLICES (GROUP_SIZE / LANES)
#define SLICE ((uint)ITEM_ID / LANES)
#define PLACE ((uint)ITEM_ID % LANES)
#define TURNS SMALLER(LANES, 16)
#define TEAM (WARP / LANES)

// An item or a key past the end reads another's, and then drops it: so the loads overlap.
#define IS_WITHIN(depth) (depth > 4 * (LANES - 1) || 4 * PLACE < depth)
#define START_IN(depth) (IS_WITHIN(depth) ? 4 * PLACE : 0)
#define KEY_OF(turn) (first + (int)((turn)*SLICES + SLICE))

// What to subtract from scores. It is not the peak while every score so far is masked out.
#define BASE_OF(peak) ((peak) == -INFINITY ? 0.0f : (peak))

struct OWN(ahead) {
    float4 keys[TURNS], values[TURNS];
};

struct OWN(running) {
    float peak, total;
    float4 sum;
};

INLINE void OWN(read_pass)(PARAMS, int batch, int first, private struct ahead *held)
{
    UNROLL for (int turn = 0; turn < TURNS; turn++) {
        const int key = min(KEY_OF(turn), OLD_KEYS - 1);
        held->keys[turn] = load_old_keys(ARGS, batch, START_IN(DEPTH), key);
        held->values[turn] = load_old_values(ARGS, batch, key, START_IN(VALUE_DEPTH));
    }
}

INLINE void OWN(read_ahead)(PARAMS, int group, private struct ahead *held)
{
    if (OLD_ARE_SETTLED)
        read_pass(ARGS, (uint)group / QUERIES, 0, held);
}

INLINE float OWN(part_of_score)(float4 a, float4 b)
{
    return IS_WITHIN(DEPTH) ? MAD(a.w, b.w, MAD(a.z, b.z, MAD(a.y, b.y, a.x * b.x))) : 0.0f;
}

// Returns the score's weight.
INLINE float OWN(raise_peak)(private struct running *row, float score, local slot *exchange)
{
    float peak = fmax(row->peak, score);
    UNROLL for (uint mask = WARP / 2; mask > 0; mask /= 2)
        peak = fmax(peak, from_lane(peak, mask, exchange));
    const float scale = exp_of_negative(row->peak - BASE_OF(peak));
    row->peak = peak;
    row->total *= scale;
    row->sum *= scale;
    return exp_of_negative(score - BASE_OF(peak));
}

// The first slices start from a new key each, with a peak of their own until the first pass.
INLINE struct running OWN(start_row)(PARAMS, int batch, int query, float4 asked,
                                     local slot *exchange)
{
    struct running row = {-INFINITY, 0.0f, (float4)0.0f};
#if NEW_KEYS
    const int key = min((int)SLICE, NEW_KEYS - 1);
    const float4 value = load_new_values(ARGS, batch, key, START_IN(VALUE_DEPTH));
    float score = part_of_score(asked, load_new_keys(ARGS, batch, START_IN(DEPTH), key));
    fold(&score, 1, LANES, 1, exchange);
    score = load_scores(ARGS, batch, query, OLD_KEYS + key, score);
    if (SLICE < NEW_KEYS) {
        row.peak = fmax(score, -INFINITY);
        row.total = exp_of_negative(score - BASE_OF(row.peak));
        row.sum = row.total * value;
    }
#endif
    return row;
}

INLINE void OWN(add_pass)(PARAMS, private struct running *row, int batch, int query, int first,
                          float4 asked, private const struct ahead *held, local slot *exchange)
{
    float scores[TURNS];
    UNROLL for (int turn = 0; turn < TURNS; turn++)
        scores[turn] = part_of_score(asked, held->keys[turn]);
    fold(scores, TURNS, LANES, 1, exchange);
    const int key = KEY_OF(PLACE * TURNS / LANES);
    const float score = load_scores(ARGS, batch, query, min(key, OLD_KEYS - 1), scores[0]);
    const float own = raise_peak(row, key < OLD_KEYS ? score : -INFINITY, exchange);
    UNROLL for (int turn = 0; turn < TURNS; turn++) {
        const float weight = from_lane(own, PLACE ^ (turn * LANES / TURNS), exchange);
        row->total += weight;
        row->sum =
            KEY_OF(turn) < OLD_KEYS ? MAD((float4)weight, held->values[turn], row->sum) : row->sum;
    }
}

INLINE void OWN(leave_sums)(local float *to, local float2 *end, struct running row,
                            local slot *exchange)
{
    float sums[4];
    vstore4(row.sum, 0, sums);
    fold(sums, 4, TEAM, LANES, exchange);
    fold(&row.total, 1, TEAM, LANES, exchange);
    const uint place = LANE / LANES;
    if (place * 4 % TEAM == 0)
        UNROLL for (int i = 0; i < FOLDED(4, TEAM); i++)
            to[PLACE * 4 + place * 4 / TEAM + i] = sums[i];
    if (LANE == 0)
        *end = (float2)(row.peak, row.total);
}

INLINE float OWN(merge_warps)(local const float *sums, local const float2 *ends)
{
    float peak = -INFINITY, total = 0.0f, sum = 0.0f;
    UNROLL for (int warp = 0; warp < WARPS; warp++)
        peak = fmax(peak, ends[warp].x);
    UNROLL for (int warp = 0; warp < WARPS; warp++) {
        const float scale = exp_of_negative(ends[warp].x - BASE_OF(peak));
        total = MAD(scale, ends[warp].y, total);
        sum = MAD(scale, sums[warp * LANES * 4], sum);
    }
    return ZEROES_NAN_ROWS && !(total > 0.0f) ? 0.0f : sum / total;
}

KERNEL
{
    BIND_TENSORS;
    local float sums[WARPS * LANES * 4];
    local float2 ends[WARPS];
    local slot exchange[EXCHANGE_SLOTS * GROUP_SIZE / 4 + 1];
    READ_AHEAD;
    const int batch = (uint)GROUP_ID / QUERIES, query = (uint)GROUP_ID % QUERIES;
    if (!OLD_ARE_SETTLED)
        read_pass(ARGS, batch, 0, held);
    const float4 asked = load_queries(ARGS, batch, query, START_IN(DEPTH));
    struct running row = start_row(ARGS, batch, query, asked, exchange);
    add_pass(ARGS, &row, batch, query, 0, asked, held, exchange);
    NO_UNROLL for (int first = TURNS * SLICES; first < OLD_KEYS; first += TURNS * SLICES) {
        read_pass(ARGS, batch, first, held);
        add_pass(ARGS, &row, batch, query, first, asked, held, exchange);
    }
    leave_sums(sums + WARP_NUMBER * LANES * 4, ends + WARP_NUMBER, row, exchange);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM_ID < VALUE_DEPTH)
        store(ARGS, batch, query, ITEM_ID, merge_warps(sums + ITEM_ID, ends));
}
