// Products of [ROWS, TAPS * CHANNELS] by [TAPS * CHANNELS, OUTPUTS]. An item computes M0 rows by N0
// columns, K0 channels at a time. A *team* is the LANES items that share their loads: a subgroup, or
// one item. Neighbouring teams take neighbouring columns. Where they would be too few, SLICES of a
// group share the channels, and add up through local memory.
//
// Where a sum in half overflows, the tile is *mended*: computed again in single, a row at a time.

#define SLICE_ITEMS (GROUP_SIZE / SLICES)
#define SLICE_TEAMS (SLICE_ITEMS / LANES)
#define SLICE_CHANNELS (CHANNELS / SLICES)
// The most terms that are summed in half.
#define RUN 32
// Rows at a fixed distance share a cursor.
#define CURSORS (ROW_PITCH ? 1 : M0)
#define IN_HALF (HALF_MATH == 2 && !mends)
#define EACH(m, rows) UNROLL for (int m = 0; m < rows; m++) if (m == 0 || !mends)

// Adds the products of K1 channels of a block, from its channel `first` on.
INLINE void OWN(multiply_part)(PARAMS, vec sums[M0], run_sums runs[M0], bool mends, left_factor left[M0][LOAD_WIDTH],
                                right_cursor *rights, int channel, int first, int count, EXCHANGE)
{
    if (first >= count)
        return;
    right_factors right[K1];
    read_right(ARGS, right, rights, channel + first, count - first);
    UNROLL for (int k = 0; k < K1; k++)
        EACH(m, M0) {
            if (first + k < count && IN_HALF)
                runs[m] = add_in_half(LEFT_AS(HELD_half, m, first + k), CONVERT(HELD_half, N0, right[k]), runs[m]);
            else if (first + k < count)
                sums[m] = mad((vec)LEFT_AS(float, m, first + k), CONVERT(float, N0, right[k]), sums[m]);
        }
}

// Adds `count` channels, and steps past them.
INLINE void OWN(multiply_block)(PARAMS, vec sums[M0], run_sums runs[M0], bool mends, left_cursor lefts[CURSORS], right_cursor *rights, int channel, int count, EXCHANGE)
{
    left_factor left[M0][LOAD_WIDTH];
    left_cursor row = lefts[0];
    EACH(m, M0) {
        read_left(ARGS, left[m], ROW_PITCH ? row : lefts[m % CURSORS], channel, count);
        NEXT_ROW(row);
    }
    EACH(m, CURSORS) {
        STEP_LEFT(lefts[m]);
    }
    PUBLISH(left, mends ? 1 : M0);
    // Intel's compiler would not unroll all of a loop, and a broadcast is free only from a constant lane.
#define PART(n) multiply_part(ARGS, sums, runs, mends, left, rights, channel, n * K1, count, exchange)
    PART(0);
#if SUBGROUP
    PART(1), PART(2), PART(3);
#endif
}

INLINE left_cursor OWN(window_at)(PARAMS, int part, uint row, uint tap, int channel)
{
    uint line = IS_ONE_LINE ? 0 : DIV(row, OUT_W);
    int y = (int)MOD(line, OUT_H) * STRIDE_H - PAD_H + tap / KERNEL_W * DILATION_H;
    int x = (int)(IS_ONE_LINE ? row : MOD(row, OUT_W)) * STRIDE_W - PAD_W + tap % KERNEL_W * DILATION_W;
    return left_at(ARGS, part, DIV(line, OUT_H), y, x, channel);
}

INLINE void OWN(add_runs)(vec sums[M0], run_sums runs[M0])
{
    UNROLL for (int m = 0; m < M0; m++) {
        sums[m] += CONVERT(float, N0, runs[m]);
        runs[m] = 0;
    }
}

INLINE void OWN(multiply_tap)(PARAMS, vec sums[M0], bool mends, int part, int first_row, int column,
                              int channel, uint tap, EXCHANGE)
{
    left_cursor lefts[CURSORS];
    EACH(m, CURSORS) {
        lefts[m] = window_at(ARGS, part, min(first_row + m, ROWS - 1), tap, channel);
    }
    right_cursor rights = right_at(ARGS, part, column, tap, channel);
    run_sums runs[M0];
    UNROLL for (int m = 0; m < M0; m++)
        runs[m] = 0;
    int remaining = TRIPS(SLICE_CHANNELS / K0);
    if (SLICE_CHANNELS >= K0) LOOP do {
        int blocks = IN_HALF ? min(remaining, RUN / K0) : remaining;
        remaining -= blocks;
        LOOP do {
            multiply_block(ARGS, sums, runs, mends, lefts, &rights, channel, K0, exchange);
            channel += K0;
        } while (--blocks);
        if (IN_HALF)
            add_runs(sums, runs);
    } while (IN_HALF && remaining);
    if (SLICE_CHANNELS % K0 == 0)
        return;
    multiply_block(ARGS, sums, runs, mends, lefts, &rights, channel, SLICE_CHANNELS % K0, exchange);
    if (IN_HALF)
        add_runs(sums, runs);
}

INLINE void OWN(multiply)(PARAMS, vec sums[M0], bool mends, int part, int first_row, int column, int channel, EXCHANGE)
{
    UNROLL for (int m = 0; m < M0; m++)
        sums[m] = 0.0f;
    NO_UNROLL for (uint tap = 0; tap < TRIPS(KERNEL_H * KERNEL_W); tap++)
        multiply_tap(ARGS, sums, mends, part, first_row, column, channel, tap, exchange);
}

// An infinity stays one, or becomes a NaN, through any sum.
INLINE bool OWN(has_overflowed)(const vec sums[M0])
{
    vec total = sums[0];
    UNROLL for (int m = 1; m < M0; m++)
        total += sums[m];
    float lanes[N0];
    UNPACK(N0, total, lanes);
    UNROLL for (int n = 1; n < N0; n++)
        lanes[0] += lanes[n];
    return (as_uint(lanes[0]) & 0x7f800000u) == 0x7f800000u;
}

// With one cursor, the last tile overlaps the one before, whose rows it leaves.
INLINE void OWN(store_row)(PARAMS, int4 tile, int m, vec sum)
{
    const uint part = tile.s0;
    const int row = tile.s1 + m, column = tile.s3 + LANE_ID;
    if (ROWS % M0 != 0 && (ROW_PITCH ? row < tile.s2 : row >= ROWS))
        return;
#if SUBGROUP
    float lanes[N0];
    UNPACK(N0, sum, lanes);
    UNROLL for (int n = 0; n < N0; n++)
        if (OUTPUTS % (N0 * K0) == 0 || column + n * K0 < OUTPUTS)
            store(ARGS, part / GROUPS, row, part % GROUPS, column + n * K0, lanes[n]);
#else
    store(ARGS, part / GROUPS, row, part % GROUPS, column, sum);
#endif
}

// A team's part, its first row, the first row that it stores, and its first column.
INLINE int4 OWN(tile_of)(PARAMS, uint team)
{
    const uint id = SLICES == 1 ? team : min(team, (uint)(TEAMS - 1)), tile = DIV(id, COLUMN_TEAMS);
    const int row = MOD(tile, ROW_TILES) * M0;
    return (int4)(DIV(tile, ROW_TILES), ROW_PITCH && ROWS % M0 != 0 ? min(row, ROWS - M0) : row, row, MOD(id, COLUMN_TEAMS) * (LANES * N0));
}

KERNEL_ATTRIBUTES KERNEL
{
    BIND_TENSORS;
    DECLARE_EXCHANGE;
    const uint in_group = TEAM_IN_GROUP;
#define SLICE (SLICES == 1 ? 0 : in_group / SLICE_TEAMS)
#define TEAM ((uint)GROUP_ID * SLICE_TEAMS + (SLICES == 1 ? in_group : in_group % SLICE_TEAMS))
#define IS_SPARE (TEAMS % SLICE_TEAMS != 0 && TEAM >= TEAMS)
    if (SLICES == 1 && IS_SPARE)
        return;
#if SLICES == 1
#define KEEP(m, sum) store_row(ARGS, tile, m, sum)
#else
    local vec parts[M0 * GROUP_SIZE];
#define PLACE (in_group * LANES + LANE_ID)
#define KEEP(m, sum) parts[m * GROUP_SIZE + PLACE] = sum
#endif

    vec sums[M0];
    int4 tile = tile_of(ARGS, TEAM);
    multiply(ARGS, sums, false, tile.s0, tile.s1, tile.s3, SLICE * SLICE_CHANNELS, exchange);
    const bool must_mend = HALF_MATH == 2 && ANY_ITEM(has_overflowed(sums));
    tile = tile_of(ARGS, UNKNOWN(TEAM));
        KEEP_ROWS;
    if (must_mend)
        NO_UNROLL for (int m = 0; m < TRIPS(M0); m++) {
            multiply(ARGS, sums, true, tile.s0, tile.s1 + m, tile.s3, SLICE * SLICE_CHANNELS, exchange);
            KEEP(m, sums[0]);
        }

#if SLICES > 1
    barrier(CLK_LOCAL_MEM_FENCE);
    NO_UNROLL for (int m = SLICE; m < M0 && !IS_SPARE; m += SLICES) {
        local const vec *own = parts + m * GROUP_SIZE + PLACE % SLICE_ITEMS;
        vec sum = own[0];
        UNROLL for (int other = 1; other < SLICES; other++)
            sum += own[other * SLICE_ITEMS];
        store_row(ARGS, tile, m, sum);
    }
#endif
}
