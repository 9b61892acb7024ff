// Inputs that are computed as they are read. A cursor is a pixel: its part, image, row and column.

typedef int4 OWN(left_cursor);
typedef SUM OWN(left_factor);

INLINE left_cursor OWN(left_at)(PARAMS, int part, int image, int y, int x, int channel)
{
    return (int4)(part, image, y, x);
}

#define STEP_LEFT(cursor)
#define NEXT_ROW(cursor)

// LOAD_WIDTH channels, or in a subgroup this item's one, of a block that has `count`. Without a
// branch for the padding, loads can start early.
INLINE void OWN(read_left)(PARAMS, left_factor left[LOAD_WIDTH], left_cursor at, int channel,
                           int count)
{
    const int y = IS_PADDED ? min((uint)at.s2, (uint)(IN_H - 1)) : at.s2;
    const int x = IS_PADDED ? min((uint)at.s3, (uint)(IN_W - 1)) : at.s3;
    channel += SUBGROUP ? min(LANE_ID, count - 1) : 0;
    VEC(SUM, LOAD_WIDTH)
    loaded = load_input(ARGS, (uint)at.s0 / GROUPS, at.s1, y, x, (uint)at.s0 % GROUPS, channel);
    UNPACK(LOAD_WIDTH, loaded, left);
    UNROLL for (int k = 0; k < LOAD_WIDTH; k++)
        left[k] = (y == at.s2) & (x == at.s3) ? left[k] : PADDING;
}
