// Weights in an image with a row for each panel. A cursor is a texel's row and column. The texture
// unit widens halves for nothing.

typedef int2 OWN(right_cursor);
#define READ_float read_imagef
#define READ_int read_imagei
#if HALF_MATH == 2 && HAS_HALVES
typedef VEC(half, N0) OWN(right_factors);
#define READ_FACTORS read_imageh
#else
typedef vec OWN(right_factors);
#define READ_FACTORS PASTE(READ_, SUM)
#endif

INLINE right_cursor OWN(right_at)(PARAMS, int part, uint column, int tap, int channel)
{
    return (int2)(part * PANELS + column / PANEL_WIDTH,
                  (tap * PADDED_CHANNELS + channel) * (PANEL_WIDTH / 4) + column % PANEL_WIDTH / 4);
}

#define STEP_RIGHT(cursor, channels) (cursor).s1 += (channels) * (PANEL_WIDTH / 4)

// Steps past K1 channels, of which the first `count` exist. A panel has zeros for the others.
INLINE void OWN(read_right)(PARAMS, right_factors right[K1], right_cursor *cursor, int channel,
                            int count)
{
    right_cursor at = *cursor;
    STEP_RIGHT(*cursor, K1);
    UNROLL for (int k = 0; k < K1; k++) {
        int first = at.s1 + k * (PANEL_WIDTH / 4);
#if N0 == 4
        right[k] = READ_TEXEL(READ_FACTORS, at.s0, first);
#else
        right[k] = (right_factors)(READ_TEXEL(READ_FACTORS, at.s0, first),
                                   READ_TEXEL(READ_FACTORS, at.s0, first + 1));
#endif
    }
}
