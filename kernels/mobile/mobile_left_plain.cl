// Inputs whose channels are neighbours in memory. A cursor is a pointer that steps through them,
// since these compilers would otherwise work out a 64-bit address for each load. The padding is a
// pixel of its own.

typedef global const LEFT_TYPE *OWN(left_cursor);
typedef HELD(LEFT_TYPE) OWN(left_factor);

INLINE left_cursor OWN(left_at)(PARAMS, int part, int image, int y, int x, int channel)
{
    left_cursor at = input_at(ARGS, (uint)part / GROUPS, image, y, x, (uint)part % GROUPS, channel);
#if IS_PADDED
    at = ((uint)y < IN_H) & ((uint)x < IN_W) ? at : (left_cursor)padding_at(ARGS, 0);
#endif
    return at;
}

#define STEP_LEFT(cursor) cursor += K0
#define NEXT_ROW(cursor) cursor += ROW_PITCH

// LOAD_WIDTH channels, or in a subgroup this item's one, of a block that has `count`.
INLINE void OWN(read_left)(PARAMS, left_factor left[LOAD_WIDTH], left_cursor at, int channel,
                           int count)
{
#if SUBGROUP
    left[0] = count == K0 && LEFT_ALIGNMENT % 2 == 0
                  ? SPREAD(LEFT_TYPE, 1, at)
                  : LOOSE(LEFT_TYPE)(1, at + min(LANE_ID, count - 1));
#else
    if (count == K0) {
        VEC(HELD(LEFT_TYPE), K0)
        loaded = LEFT_ALIGNMENT % K0 == 0 ? ALIGNED(LEFT_TYPE)(K0, at) : LOOSE(LEFT_TYPE)(K0, at);
        UNPACK(K0, loaded, left);
    } else {
        UNROLL for (int k = 0; k < K0; k++)
            left[k] = LOOSE(LEFT_TYPE)(1, at + min(k, count - 1));
    }
#endif
}
