// Products of [ROWS, TAPS * CHANNELS] by [TAPS * CHANNELS, OUTPUTS]. An item computes M0 rows by N0
// columns. A *team* is the LANES items that share their loads: a subgroup, or
// one item. Neighbouring teams take neighbouring columns. Where they would be too few, SLICES of a
// group share the channels, and add up through local memory.
//
// Where a sum in half overflows, the tile is *mended*: computed again in single, a row at a time.

#define SLICE_ITEMS (GROUP_SIZE / SLICES)
#define SLICE_TEAMS (SLICE_ITEMS / LANES)

// An infinity stays one, or becomes a NaN, through any sum.
INLINE bool OWN(has_overflowed)(const vec sums[M0])
{
    vec total = sums[0];
    UNROLL for (int m = 1; m < M0; m++)
        total += sums[m];
    SUM lanes[N0];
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
    SUM lanes[N0];
    UNPACK(N0, sum, lanes);
    UNROLL for (int n = 0; n < N0; n++)
        if (OUTPUTS % (N0 * K0) == 0 || column + n * K0 < OUTPUTS)
            store(ARGS, part / GROUPS, row, part % GROUPS, column + n * K0, lanes[n]);
#elif STORE_WIDTH < N0
    NO_UNROLL for (int n = 0; n < UNKNOWN(N0) && column + n < OUTPUTS; n += N0 / 2) {
        store(ARGS, part / GROUPS, row, part % GROUPS, column + n, sum.lo);
        sum.lo = sum.hi;
    }
#else
    store(ARGS, part / GROUPS, row, part % GROUPS, column, sum);
#endif
}

// A team's part, its first row, the first row that it stores, and its first column.
INLINE int4 OWN(tile_of)(PARAMS, uint team)
{
    const uint id = SLICES == 1 ? team : min(team, (uint)(TEAMS - 1)), tile = DIV(id, COLUMN_TEAMS);
    const int row = MOD(tile, ROW_TILES) * M0;
    return (int4)(DIV(tile, ROW_TILES), ROW_PITCH && ROWS % M0 != 0 ? min(row, ROWS - M0) : row,
                  row, MOD(id, COLUMN_TEAMS) * (LANES * N0));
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
            multiply(ARGS, sums, true, tile.s0, tile.s1 + m, tile.s3, SLICE * SLICE_CHANNELS,
                     exchange);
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
