// The tile of depthwise.cl for Mali, Adreno and Intel. It has no branch around a load, which would
// keep the loads from overlapping: the loop takes only the rows that exist, and a column outside
// the image is read at the edge and then dropped.

// A family may hand READ_INPUT something else than a private stage.
#ifndef STAGE_PARAMS
#define STAGE_PARAMS vec *stage
#define STAGE_ARGS stage
#endif

// Only the columns before SAFE_FROM, and from SAFE_TO on, can be outside.
INLINE vec OWN(read_column)(PARAMS, STAGE_PARAMS, int image, int row, int left, int offset,
                            int channel)
{
    int column = left + offset, nearest = column;
    if (KX0 < KERNEL_W || offset >= SAFE_TO)
        nearest = min(nearest, IN_W - 1);
    if (KX0 < KERNEL_W || offset < SAFE_FROM)
        nearest = max(nearest, 0);
    vec value = READ_INPUT(image, row, nearest, channel);
    return nearest == column ? value : (vec)0.0f;
}

INLINE void OWN(add_column)(vec sums[PIXELS], const vec weights[KX0], int j, vec value)
{
    EACH_TAP(i, if (j >= i && (j - i) % SHIFT == 0 && (j - i) / SHIFT < PIXELS)
                    sums[(j - i) / SHIFT] = MAD(value, weights[i], sums[(j - i) / SHIFT]));
}

INLINE void OWN(window_tile)(PARAMS, STAGE_PARAMS, int image, int y, int x, int channel)
{
    vec sums[PIXELS], weights[KX0];
    EACH_PIXEL(m, sums[m] = 0.0f);
    const int top = y * STRIDE_H - PAD_H, left = x * STRIDE_W - PAD_W;
    const int end = taps_before(IN_H, top, KERNEL_H, DILATION_H);
    NO_UNROLL for (int ky = taps_before(0, top, KERNEL_H, DILATION_H); ky < end; ky++) {
        NO_UNROLL for (int kx = 0; kx < KERNEL_W; kx += KX0) {
            EACH_TAP(i, weights[i] = READ_WEIGHTS(ky * KERNEL_W + kx + i, channel));
            EACH_COLUMN(j, {
                int offset = kx * DILATION_W + j / SHIFT * STRIDE_W + j % SHIFT;
                int row = top + ky * DILATION_H;
                add_column(sums, weights, j,
                           read_column(ARGS, STAGE_ARGS, image, row, left, offset, channel));
            });
        }
    }
    EACH_PIXEL(m, if (m <= (OUT_W - 1) % PIXELS || x + m < OUT_W)
                      WRITE_OUTPUT(image, y, x + m, channel, sums[m]));
}

