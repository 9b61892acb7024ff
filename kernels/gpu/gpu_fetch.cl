// Brings one step's tiles into local memory. An operand that lies in memory just as the core wants
// it is copied in the background. Any other is loaded into registers before the current step's
// arithmetic, and deposited after it.

#define STEPS (PADDED_K / TILE_K / SPLITS)

struct OWN(tile) {
    uint group, batch, m, n;
    SUM padding;
};

INLINE struct tile OWN(tile_of)(PARAMS, uint group)
{
    const uint number = group / SPLITS, line = DIV(number, TILES_N);
    const struct tile tile = {
        .group = group,
        .batch = BATCHES == 1 ? 0 : DIV(line, TILES_M),
        .m = MOD(line, TILES_M) * TILE_M, // even for one batch, so that the compiler knows a bound
        .n = MOD(number, TILES_N) * TILE_N,
        .padding = PADDING,
    };
    return tile;
}

INLINE void OWN(clear_sums)(piece sums[STRIPS][PIECES])
{
    UNROLL for (int i = 0; i < STRIPS; i++)
        UNROLL for (int j = 0; j < PIECES; j++)
            sums[i][j] = 0;
}

// In each turn the group covers some whole rows of a tile, an item taking one slot. Either core's
// layout repeats after eight rows.
#define A_COLUMN ((uint)ITEM_ID % (TILE_K / CHUNK))
#define A_ROWS_A_TURN (GROUP_SIZE / (TILE_K / CHUNK))
#define A_ROW(turn) ((uint)ITEM_ID / (TILE_K / CHUNK) + (turn)*A_ROWS_A_TURN)
#define A_TURNS CEIL_DIV(TILE_M, A_ROWS_A_TURN)
#define A_HAS_TURN(turn) ((turn + 1) * A_ROWS_A_TURN <= TILE_M || A_ROW(turn) < TILE_M)

#define B_COLUMN ((uint)ITEM_ID % (TILE_N / CHUNK))
#define B_ROWS_A_TURN (GROUP_SIZE / (TILE_N / CHUNK))
// An item that decodes weights takes runs of B_RUN rows, which share their words and scales.
#define B_RUN_OF(turn) ((uint)ITEM_ID / (TILE_N / CHUNK) + (turn) / B_RUN * B_ROWS_A_TURN)
#define B_ROW(turn) (B_RUN_OF(turn) * B_RUN + (turn) % B_RUN)
#define B_TURNS CEIL_DIV(TILE_K, B_ROWS_A_TURN)
#define B_HAS_TURN(turn) ((turn + 1) * B_ROWS_A_TURN <= TILE_K || B_ROW(turn) < TILE_K)

// With gpu_steps_halo.cl, the left side lies after the stages.
#define A_SLOTS (HALO_SLOTS ? 0 : TILE_M * A_PITCH)
#define STAGE_SLOTS (A_SLOTS + TILE_K * TILE_N / CHUNK)
#define STEP_SLOTS (BUFFERS * STAGE_SLOTS + HALO_SLOTS)

struct OWN(held) {
    chunk a[A_TURNS], b[B_TURNS];
};

INLINE void OWN(fetch_a)(PARAMS, local slot *stage, struct held *held, struct tile tile,
                         int first_k)
{
    UNROLL for (int turn = 0; turn < A_TURNS; turn++) {
        if (!A_HAS_TURN(turn))
            continue;
        const struct row row = row_at(ARGS, tile.batch, tile.m, A_ROW(turn));
#if A_IS_COPIED
        const struct tap tap = tap_at(ARGS, first_k, A_COLUMN * CHUNK);
        const int rows = turn * A_ROWS_A_TURN;
        local slot *to = stage + a_slot(A_ROW(0) + rows % 8, A_COLUMN);
        global const void *from = address_a(ARGS, PLACE(row, tap));
        if (HAS_WORDS && IS_PADDED)
            copy_or_fill(to, a_slot(rows / 8 * 8, 0), from, is_inside(ARGS, row, tap),
                         as_uint(to_slot((chunk)tile.padding).x));
        else
            copy_slot(to, a_slot(rows / 8 * 8, 0), from, is_inside(ARGS, row, tap));
#else
        held->a[turn] = read_a(ARGS, row, first_k, A_COLUMN * CHUNK);
#endif
    }
}

// The right side lies in panels of PANEL_N columns, whatever the tile's size.

INLINE void OWN(fetch_b)(PARAMS, local slot *stage, struct held *held, struct tile tile,
                         int first_k)
{
    const uint column = tile.n + B_COLUMN * CHUNK;
    const int panel = tile.batch * PANELS_N + (PANELS_N == 1 ? 0 : column / PANEL_N);
    const int n = PANELS_N == 1 ? column : column % PANEL_N;
    const bool has_column = PANELS_N * PANEL_N % TILE_N == 0 || column < SIZE_N;
    UNROLL for (int turn = 0; turn < B_TURNS; turn++) {
        if (!B_HAS_TURN(turn))
            continue;
        const int run = (uint)first_k / B_RUN + B_RUN_OF(turn);
        const bool exists = (SIZE_K == PADDED_K || run < SIZE_K / B_RUN) & has_column;
#if B_IS_COPIED
        const int rows = turn * B_ROWS_A_TURN;
        copy_slot(stage + b_slot(B_ROW(0) + rows % 8, B_COLUMN), A_SLOTS + b_slot(rows / 8 * 8, 0),
                  B_IS_DENSE ? address_b(ARGS, panel, run - rows, 0, n) + rows * PANEL_N
                             : address_b(ARGS, panel, run, 0, n),
                  exists);
#else
        held->b[turn] = exists ? load_b(ARGS, panel, run, turn % B_RUN, n) : (chunk)0;
#endif
    }
}

INLINE void OWN(deposit)(local slot *stage, const struct held *held)
{
    UNROLL for (int turn = 0; turn < A_TURNS; turn++)
        if (!A_IS_COPIED && A_HAS_TURN(turn))
            stage[a_slot(A_ROW(turn), A_COLUMN)] = to_slot(held->a[turn]);
    UNROLL for (int turn = 0; turn < B_TURNS; turn++)
        if (!B_IS_COPIED && B_HAS_TURN(turn))
            stage[A_SLOTS + b_slot(B_ROW(turn), B_COLUMN)] = to_slot(held->b[turn]);
}
