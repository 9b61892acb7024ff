// For a kernel that reads ahead; see writer_reads_ahead. A chain makes the call itself.
#ifdef IS_CHAINED
#define READ_AHEAD
#else
#define READ_AHEAD                                                                                 \
    struct ahead held[1];                                                                          \
    read_ahead(ARGS, GROUP_ID, held)
#endif

#define WARPS (GROUP_SIZE / WARP)
#define WARP_NUMBER ((uint)ITEM_ID / WARP)

// While a lane has several values, it gives half of them to its partner and adds up the others.
INLINE void OWN(fold_pairs)(private float *values, int count, uint mask, local slot *exchange)
{
    const bool is_upper = LANE & mask;
    UNROLL for (int i = 0; i < 8; i++) {
        if (i >= count / 2)
            continue;
        const float lower = values[i], upper = values[i + count / 2];
        values[i] = (is_upper ? upper : lower) + from_lane(is_upper ? lower : upper, mask, exchange);
    }
    if (count < 2)
        values[0] += from_lane(values[0], mask, exchange);
}

// Adds up `count` values, a power of two up to 16, over teams of lanes that lie `apart`. The lane
// at `place` in its team is left with FOLDED of the sums, from number place * count / team on.
#define FOLDED(count, team) CEIL_DIV(count, team)
INLINE void OWN(fold)(private float *values, int count, int team, int apart, local slot *exchange)
{
    UNROLL for (int step = 0; step < 5; step++)
        if (team >> step > 1)
            fold_pairs(values, count >> step, team * apart / 2 >> step, exchange);
}
