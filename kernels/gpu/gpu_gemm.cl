// A matrix product, or a convolution as one. A work-group computes TILE_M x TILE_N results, TILE_K
// of the depth at each step, with STAGES steps in local memory at once.
//
// To fill a large device with a small product, the depth is shared out: each step among SLICES of
// the group, and the steps among SPLITS groups, of which the last to finish adds up and stores.
// Sums are always added in one order.

// Results leave through local memory, as many strips of rows in each pass as fit.
#define STRIP_ROWS (TILE_M / STRIPS)
#define PASS_ROWS (PASS_STRIPS * STRIP_ROWS)
#define SLICE_SUMS (PASS_ROWS * SUMS_PITCH)
#define OUT_ROW ((uint)ITEM_ID / (TILE_N / CHUNK))
#define OUT_COLUMN ((uint)ITEM_ID % (TILE_N / CHUNK) * CHUNK)
#define OUT_ROWS_A_TURN (GROUP_SIZE / (TILE_N / CHUNK))
#define PASS_TURNS CEIL_DIV(PASS_ROWS, OUT_ROWS_A_TURN)

// A chunk, as aligned quarters.
typedef union {
    chunk whole;
    four quarters[CHUNK / 4];
} OWN(result);

INLINE bool OWN(has_result)(PARAMS, struct tile tile, uint row)
{
    return (M_IS_WHOLE || tile.m + row < SIZE_M) &&
           (SIZE_N % TILE_N == 0 || tile.n + OUT_COLUMN < SIZE_N);
}

#define RESULT_AT(tile, row) tile.batch / GROUPS, tile.m + (row), tile.batch % GROUPS, tile.n + OUT_COLUMN

INLINE result OWN(add_slices)(local const SUM *first)
{
    result sum;
    UNROLL for (int q = 0; q < CHUNK / 4; q++) {
        sum.quarters[q] = ((local const four *)first)[q];
#pragma unroll 8
        for (int slice = 1; slice < SLICES; slice++)
            sum.quarters[q] += ((local const four *)(first + slice * SLICE_SUMS))[q];
    }
    return sum;
}

#if SPLITS == 1
INLINE void OWN(hand_over)(PARAMS, struct tile tile, uint row, result sum, const struct early *early)
{
    store(ARGS, RESULT_AT(tile, row), sum.whole, early);
}

INLINE void OWN(join_splits)(PARAMS, struct tile tile, local int *arrived_before) {}
#else
INLINE global float *OWN(partial_at)(PARAMS, uint group, uint row)
{
    return partials + (group * TILE_M + row) * TILE_N + OUT_COLUMN;
}

INLINE void OWN(hand_over)(PARAMS, struct tile tile, uint row, result sum, const struct early *early)
{
    UNROLL for (int q = 0; q < CHUNK / 4; q++)
        publish(partial_at(ARGS, tile.group, row) + 4 * q, as_float4(sum.quarters[q]));
}

INLINE void OWN(join_splits)(PARAMS, struct tile tile, local int *arrived_before)
{
    const uint number = tile.group / SPLITS;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (ITEM_ID == 0)
        *arrived_before = count_arrival(arrivals + number);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (*arrived_before != SPLITS - 1)
        return;
    if (ITEM_ID == 0)
        atomic_xchg(arrivals + number, 0);
#pragma unroll 2
    for (uint row = OUT_ROW; row < TILE_M && has_result(ARGS, tile, row); row += OUT_ROWS_A_TURN) {
        struct early early;
        load_early(ARGS, RESULT_AT(tile, row), &early);
        result sum = {(chunk)0};
        UNROLL for (int split = 0; split < SPLITS; split++)
            UNROLL for (int q = 0; q < CHUNK / 4; q++)
                sum.quarters[q] +=
                    as_four(collect(partial_at(ARGS, number * SPLITS + split, row) + 4 * q));
        store(ARGS, RESULT_AT(tile, row), sum.whole, &early);
    }
}
#endif

// The remaining strips move up, since registers cannot be indexed by the pass.
INLINE void OWN(spill_pass)(local SUM *spilled, piece sums[STRIPS][PIECES])
{
    UNROLL for (int i = 0; i < PASS_STRIPS; i++)
        spill_strip(spilled + i * STRIP_ROWS * SUMS_PITCH, sums[i]);
    UNROLL for (int i = PASS_STRIPS; i < STRIPS; i++)
        UNROLL for (int j = 0; j < PIECES; j++)
            sums[i - PASS_STRIPS][j] = sums[i][j];
}

#define TURN_ROW(turn) (OUT_ROW + (turn) * OUT_ROWS_A_TURN)

INLINE bool OWN(has_turn)(PARAMS, struct tile tile, uint first_row, int turn)
{
    return (PASS_ROWS % OUT_ROWS_A_TURN == 0 || TURN_ROW(turn) < PASS_ROWS) &&
           (TILE_M % PASS_ROWS == 0 || first_row + TURN_ROW(turn) < TILE_M) &&
           has_result(ARGS, tile, first_row + TURN_ROW(turn));
}

INLINE void OWN(finish_turns)(PARAMS, local const SUM *spilled, struct tile tile, uint first_row,
                              const struct early early[PASS_TURNS], bool has_all)
{
#if LOADS_EARLY
#pragma unroll
#else
#pragma unroll 4
#endif
    for (int turn = 0; turn < PASS_TURNS; turn++)
        if (has_all || has_turn(ARGS, tile, first_row, turn))
            hand_over(ARGS, tile, first_row + TURN_ROW(turn),
                      add_slices(spilled + TURN_ROW(turn) * SUMS_PITCH + OUT_COLUMN), early + turn);
}

// Turns overlap only where no test lies between them.
INLINE void OWN(finish_pass)(PARAMS, local SUM *spilled, piece sums[STRIPS][PIECES], struct tile tile,
                             uint first_row)
{
    struct early early[PASS_TURNS];
    UNROLL for (int turn = 0; LOADS_EARLY && turn < PASS_TURNS; turn++)
        if (has_turn(ARGS, tile, first_row, turn))
            load_early(ARGS, RESULT_AT(tile, first_row + TURN_ROW(turn)), early + turn);
    barrier(CLK_LOCAL_MEM_FENCE);
    spill_pass(spilled + SLICE * SLICE_SUMS, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (M_IS_MOSTLY_WHOLE && has_turn(ARGS, tile, first_row, PASS_TURNS - 1))
        finish_turns(ARGS, spilled, tile, first_row, early, true);
    else
        finish_turns(ARGS, spilled, tile, first_row, early, false);
}

// Groups walk the depth in step, so each of its steps would wait for memory.
INLINE void OWN(request_weights)(PARAMS, uint group)
{
#if B_IS_COPIED && REQUESTERS
    global const slot *weights = (global const slot *)address_b(ARGS, 0, 0, 0, 0);
    for (uint i = ITEM_ID * REQUESTERS + group; group < REQUESTERS && i < WEIGHT_LINES;
         i += GROUP_SIZE * REQUESTERS)
        request_line(weights + 8 * i);
#endif
}

KERNEL
{
    BIND_TENSORS;
    local slot memory[LARGER(STEP_SLOTS, SLICES * SLICE_SUMS / 4)] ON_A_LINE;
    const struct tile tile = tile_of(ARGS, GROUP_ID);
    request_weights(ARGS, tile.group);
    piece sums[STRIPS][PIECES];
    clear_sums(sums);
    sum_steps(ARGS, sums, memory, tile, tile.group % SPLITS * STEPS);

    NO_UNROLL for (int pass = 0; pass < CEIL_DIV(STRIPS, PASS_STRIPS); pass++)
        finish_pass(ARGS, (local SUM *)memory, sums, tile, pass * PASS_ROWS);
    join_splits(ARGS, tile, (local int *)memory);
}
