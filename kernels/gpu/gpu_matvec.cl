// ROWS rows by a strip of a panel, down the whole depth. LANES items lie across the strip, a vector
// each, and in a turn each of the SLICES takes a RUN of its lines.

#define SLICES (GROUP_SIZE / LANES)
#define SLICE ((uint)ITEM_ID / LANES)
#define STRIP (LANES * WIDTH)
#define STRIPS CEIL_DIV(COLUMNS, STRIP)
#define RUNS (DEPTH / RUN)
#define TURNS CEIL_DIV(RUNS, SLICES)
#define HELD_TURNS SMALLER(TURNS, MOST_HELD)
#define TEAM (WARP / LANES)

typedef VEC(float, WIDTH) OWN(vec);

struct OWN(ahead) {
    vec weights[HELD_TURNS][RUN];
};

struct OWN(totals) {
    vec sums[ROWS];
    float squares[ROWS];
};

// A run past the end is read as the last and then dropped: without branches, the loads overlap.
#define IS_INSIDE(turn) (RUNS % SLICES == 0 || (turn) < TURNS - 1 || SLICE < RUNS % SLICES)
#define LINE_OF(turn) ((IS_INSIDE(turn) ? (turn)*SLICES + SLICE : RUNS - 1) * RUN)

INLINE void OWN(read_run)(PARAMS, int group, int turn, private vec *weights)
{
    const uint batch = (uint)group / STRIPS;
    const uint column = (uint)group % STRIPS * STRIP + (uint)ITEM_ID % LANES * WIDTH;
    UNROLL for (int i = 0; i < RUN; i++)
        weights[i] = load_weights(ARGS, batch * CEIL_DIV(COLUMNS, PANEL) + column / PANEL,
                                  LINE_OF(turn) + i, column % PANEL);
}

INLINE void OWN(read_ahead)(PARAMS, int group, private struct ahead *held)
{
    UNROLL for (int turn = 0; turn < HELD_TURNS; turn++)
        read_run(ARGS, group, turn, held->weights[turn]);
}

INLINE void OWN(add_run)(PARAMS, private struct totals *totals, int batch, int turn,
                         private const vec *weights)
{
    UNROLL for (int m = 0; m < ROWS; m++) {
        const VEC(float, RUN) x = load_left(ARGS, batch, m, LINE_OF(turn));
        float terms[RUN], values[RUN];
        VSTORE(RUN, x * GAIN(batch, m, LINE_OF(turn)), terms);
        VSTORE(RUN, x, values);
        UNROLL for (int i = 0; i < RUN; i++) {
            const vec sums = MAD((vec)terms[i], weights[i], totals->sums[m]);
            totals->sums[m] = IS_INSIDE(turn) ? sums : totals->sums[m];
            totals->squares[m] += IS_INSIDE(turn) ? values[i] * values[i] : 0.0f;
        }
    }
}

// A warp's sum for each column, and after those its sum of squares.
INLINE void OWN(leave_sums)(local float *to, vec own, float squares, local slot *exchange)
{
    float sums[WIDTH];
    VSTORE(WIDTH, own, sums);
    fold(sums, WIDTH, TEAM, LANES, exchange);
    if (IS_SCALED)
        fold(&squares, 1, TEAM, LANES, exchange);
    const uint place = LANE / LANES;
    if (place * WIDTH % TEAM == 0)
        UNROLL for (int i = 0; i < FOLDED(WIDTH, TEAM); i++)
            to[LANE % LANES * WIDTH + place * WIDTH / TEAM + i] = sums[i];
    if (IS_SCALED && LANE == 0)
        to[STRIP] = squares;
}

INLINE float OWN(sum_of_warps)(local const float *first)
{
    float sum = first[0];
    UNROLL for (int warp = 1; warp < WARPS; warp++)
        sum += first[warp * (STRIP + 1)];
    return sum;
}

KERNEL
{
    BIND_TENSORS;
    local float partials[ROWS][WARPS * (STRIP + 1)];
    local slot exchange[EXCHANGE_SLOTS * GROUP_SIZE / 4 + 1];
    READ_AHEAD;
    // Of the result that this item stores, if any.
    const uint row = (uint)ITEM_ID / STRIP, place = (uint)ITEM_ID % STRIP;
    const int batch = (uint)GROUP_ID / STRIPS, column = (uint)GROUP_ID % STRIPS * STRIP + place;
    struct early early;
    load_early(ARGS, batch, min(row, ROWS - 1u), min(column, COLUMNS - 1), &early);
    struct totals totals;
    UNROLL for (int m = 0; m < ROWS; m++) {
        totals.sums[m] = 0.0f;
        totals.squares[m] = 0.0f;
    }
    UNROLL for (int turn = 0; turn < HELD_TURNS; turn++)
        add_run(ARGS, &totals, batch, turn, held->weights[turn]);
#pragma unroll 4
    for (int turn = HELD_TURNS; turn < TURNS; turn++) {
        vec weights[RUN];
        read_run(ARGS, GROUP_ID, turn, weights);
        add_run(ARGS, &totals, batch, turn, weights);
    }
    UNROLL for (int m = 0; m < ROWS; m++)
        leave_sums(partials[m] + WARP_NUMBER * (STRIP + 1), totals.sums[m], totals.squares[m],
                   exchange);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row >= ROWS || column >= COLUMNS)
        return;
    const float scale = SCALE(batch, row, sum_of_warps(partials[row] + STRIP));
    store(ARGS, batch, row, column, sum_of_warps(partials[row] + place) * scale, &early);
}
