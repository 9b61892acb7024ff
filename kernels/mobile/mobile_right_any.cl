// A right side that arrives at run time. It is read along the axis on which it lies in memory: the
// keys of attention, for one, lie along the depth. A cursor is a part, a tap and a column.

typedef int4 OWN(right_cursor);
typedef vec OWN(right_factors);

INLINE right_cursor OWN(right_at)(PARAMS, int part, uint column, int tap, int channel)
{
    return (int4)(part, tap, column + LANE_ID, 0);
}

#define STEP_RIGHT(cursor, channels)
#define COLUMN(n) min(at.s2 + (n)*LANES, OUTPUTS - 1)

// Steps past K1 channels, of which the first `count` exist.
INLINE void OWN(read_right)(PARAMS, right_factors right[K1], right_cursor *cursor, int channel,
                            int count)
{
    right_cursor at = *cursor;
#if RIGHT_IS_TRANSPOSED
    SUM columns[N0][K1];
    UNROLL for (int n = 0; n < N0; n++) {
        VEC(SUM, K1) loaded = load_right(ARGS, at.s0, at.s1, channel, COLUMN(n));
        UNPACK(K1, loaded, columns[n]);
    }
#define RIGHT_LANE(n) columns[n][k]
#else
#define RIGHT_LANE(n) load_right(ARGS, at.s0, at.s1, channel + min(k, count - 1), COLUMN(n))
#endif
    UNROLL for (int k = 0; k < K1; k++)
#if RIGHT_IS_TRANSPOSED || SUBGROUP
        right[k] = PACK(SUM, N0, RIGHT_LANE);
#else
        right[k] = load_right(ARGS, at.s0, at.s1, channel + min(k, count - 1), at.s2);
#endif
}
