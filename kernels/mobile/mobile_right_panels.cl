// Weights in panels. A cursor is a pointer that steps down one.

typedef global const RIGHT_TYPE *OWN(right_cursor);
typedef VEC(HELD(RIGHT_TYPE), N0) OWN(right_factors);

INLINE right_cursor OWN(right_at)(PARAMS, int part, uint column, int tap, int channel)
{

    return weights_at(ARGS, part, column / PANEL_WIDTH, tap, channel, column % PANEL_WIDTH);
}

#define STEP_RIGHT(cursor, channels) cursor += (channels)*PANEL_WIDTH

// Steps past K1 channels, of which the first `count` exist. A panel has zeros for the others.
INLINE void OWN(read_right)(PARAMS, right_factors right[K1], right_cursor *cursor, int channel,
                            int count)
{
#if SUBGROUP && N0 == 2
    VEC(HELD(RIGHT_TYPE), 8) rows = SPREAD(RIGHT_TYPE, 8, *cursor);
    right[0] = rows.s01, right[1] = rows.s23, right[2] = rows.s45, right[3] = rows.s67;
    STEP_RIGHT(*cursor, K1);
#else
    UNROLL for (int k = 0; k < K1; k++) {
#if SUBGROUP
        right[k] = SPREAD(RIGHT_TYPE, 1, *cursor);
#else
        right[k] = ALIGNED(RIGHT_TYPE)(N0, *cursor);
#endif
        STEP_RIGHT(*cursor, 1);
    }
#endif
}
