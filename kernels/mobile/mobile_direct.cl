// A convolution with no local memory. An item computes M0 neighbouring pixels of one row by N0
// outputs. The window's columns are taken KX0 at a time, so that the pixels share the loads of the
// columns that they have in common.

#define SHIFT (STRIDE_W < KX0 ? STRIDE_W : KX0)
#define TILE_COLUMNS ((M0 - 1) * SHIFT + KX0)

// With runs, all of a sum is one.
#if HAS_RUNS
#define TOTALS run_sums
#define ADD_TO_TOTALS add_to_run
#else
#define TOTALS vec
#define ADD_TO_TOTALS add_terms
#endif

// `count` channels of the KX0 taps from `tap` on, whose first pixel is at `y` and `x`.
INLINE void OWN(multiply_columns)(PARAMS, TOTALS sums[M0], int group, int image, int y, int x,
                                  int column, int tap, int channel, int count)
{
    left_factor left[TILE_COLUMNS][K0];
    UNROLL for (int j = 0; j < TILE_COLUMNS; j++) {
        int at = x + j / SHIFT * STRIDE_W + j % SHIFT;
        // Past the last window, a column only feeds sums that are dropped.
        at = IS_PADDED ? at : min(at, IN_W - 1);
        read_left(ARGS, left[j], left_at(ARGS, group, image, y, at, 0), channel, count);
    }
    right_cursor rights = right_at(ARGS, group, column, tap, channel);
    EACH_TAP(i, {
        right_factors right[K0];
        read_right(ARGS, right, &rights, channel, count);
        if (IS_PACKED)
            STEP_RIGHT(rights, PADDED_CHANNELS - K0);
        else
            rights = right_at(ARGS, group, column, tap + i + 1, channel);
        UNROLL for (int k = 0; k < K0; k++)
            UNROLL for (int m = 0; m < M0; m++)
                if (k < count)
                    sums[m] =
                        ADD_TO_TOTALS(left[m * SHIFT + i][k], CONVERT(SUM, N0, right[k]), sums[m]);
    });
}

INLINE void OWN(multiply_taps)(PARAMS, TOTALS sums[M0], int group, int image, int y, int x,
                               int column, int tap)
{
    NO_UNROLL for (int block = 0; block < TRIPS(CHANNELS / K0); block++)
        multiply_columns(ARGS, sums, group, image, y, x, column, tap, block * K0, K0);
    if (CHANNELS % K0 != 0)
        multiply_columns(ARGS, sums, group, image, y, x, column, tap, CHANNELS / K0 * K0,
                         CHANNELS % K0);
}

KERNEL
{
    BIND_TENSORS;
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID;
    if (id >= TEAMS)
        return;
    int column = id % COLUMN_TEAMS * N0;
    id /= COLUMN_TEAMS;
    int x = MOD(id, ROW_TILES) * M0;
    id = DIV(id, ROW_TILES);
    int y = MOD(id, OUT_H);
    id = DIV(id, OUT_H);
    int image = MOD(id, IMAGES), group = DIV(id, IMAGES);
    TOTALS sums[M0];
    UNROLL for (int m = 0; m < M0; m++)
        sums[m] = 0;
    NO_UNROLL for (int ky = 0; ky < TRIPS(KERNEL_H); ky++)
        NO_UNROLL for (int kx = 0; kx < TRIPS(KERNEL_W / KX0) * KX0; kx += KX0)
            multiply_taps(ARGS, sums, group, image, y * STRIDE_H - PAD_H + ky * DILATION_H,
                          x * STRIDE_W - PAD_W + kx * DILATION_W, column, ky * KERNEL_W + kx);
#define KEEP(m, sum)                                                                               \
    if (OUT_W % M0 == 0 || x + m < OUT_W)                                                          \
    store(ARGS, image, y, x + m, group, column, CONVERT(SUM, N0, sum))
    KEEP_ROWS;
}
