// PIXELS neighbouring pixels of one output row, for one vector of channels. The window's columns
// are taken KX0 at a time, so that the pixels share the loads of the columns they have in common.

#define SHIFT (STRIDE_W < KX0 ? STRIDE_W : KX0)
#define TILE_COLUMNS ((PIXELS - 1) * SHIFT + KX0)
#define LAST_LEFT ((OUT_W - 1) / PIXELS * PIXELS * STRIDE_W - PAD_W)

// Settled at compile time for all but the columns at a tile's ends.
INLINE bool OWN(is_inside_row)(PARAMS, int left, int offset)
{
    return (offset >= PAD_W || left + offset >= 0) &&
           (LAST_LEFT + offset < IN_W || left + offset < IN_W);
}

INLINE void OWN(add_columns)(PARAMS, vec *stage, vec sums[PIXELS], int image, int row, int left,
                             int ky, int kx, int channel)
{
    vec weights[KX0];
    UNROLL for (int i = 0; i < KX0; i++)
        weights[i] = READ_WEIGHTS(ky * KERNEL_W + kx + i, channel);
    UNROLL for (int j = 0; j < TILE_COLUMNS; j++) {
        int offset = kx * DILATION_W + j / SHIFT * STRIDE_W + j % SHIFT;
        vec value = 0.0f;
        if (is_inside_row(ARGS, left, offset))
            value = READ_INPUT(image, row, left + offset, channel);
        UNROLL for (int i = 0; i < KX0; i++)
            if (j >= i && (j - i) % SHIFT == 0 && (j - i) / SHIFT < PIXELS)
                sums[(j - i) / SHIFT] = MAD(value, weights[i], sums[(j - i) / SHIFT]);
    }
}

INLINE void OWN(window_tile)(PARAMS, vec *stage, int image, int y, int x, int channel)
{
    vec sums[PIXELS];
    UNROLL for (int m = 0; m < PIXELS; m++)
        sums[m] = 0.0f;
    int left = x * STRIDE_W - PAD_W;
#pragma unroll ROW_UNROLL
    for (int ky = 0; ky < KERNEL_H; ky++) {
        int row = y * STRIDE_H - PAD_H + ky * DILATION_H;
        if ((uint)row >= IN_H)
            continue;
        NO_UNROLL for (int kx = 0; kx < KERNEL_W; kx += KX0)
            add_columns(ARGS, stage, sums, image, row, left, ky, kx, channel);
    }
    UNROLL for (int m = 0; m < PIXELS; m++)
        if (m <= (OUT_W - 1) % PIXELS || x + m < OUT_W)
            WRITE_OUTPUT(image, y, x + m, channel, sums[m]);
}

