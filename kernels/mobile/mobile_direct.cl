// A convolution with no local memory. An item computes M0 neighbouring pixels of one row by N0
// outputs. The window's columns are taken KX0 at a time, so that the pixels share the loads of the
// columns that they have in common.

#define SHIFT (STRIDE_W < KX0 ? STRIDE_W : KX0)
#define TILE_COLUMNS ((M0 - 1) * SHIFT + KX0)

INLINE void OWN(multiply_columns)(PARAMS, vec sums[M0], pixel first, int column, int tap,
                                  int channel)
{
    factor left[TILE_COLUMNS][K0];
    UNROLL for (int j = 0; j < TILE_COLUMNS; j++) {
        pixel at = first;
        at.x += j / SHIFT * STRIDE_W + j % SHIFT;
        // Past the last window, a column only feeds sums that are dropped.
        if (!IS_PADDED)
            at.x = min(at.x, IN_W - 1);
        read_left(ARGS, left[j], at, channel);
    }
    UNROLL for (int i = 0; i < KX0; i++) {
        UNROLL for (int k = 0; k < K0 && k < CHANNELS; k++) {
            factors right = read_right(ARGS, first.part, column, tap + i, channel + k);
            UNROLL for (int m = 0; m < M0; m++)
                sums[m] = multiply_add(left[m * SHIFT + i][k], right, sums[m]);
        }
    }
}

KERNEL
{
    BIND_TENSORS;
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID;
    if (id >= ITEMS)
        return;
    int column = id % COLUMN_ITEMS * N0;
    id /= COLUMN_ITEMS;
    int x = MOD(id, ROW_TILES) * M0;
    id = DIV(id, ROW_TILES);
    int y = MOD(id, OUT_H);
    id = DIV(id, OUT_H);
    int image = MOD(id, IMAGES), group = DIV(id, IMAGES);
    vec sums[M0];
    UNROLL for (int m = 0; m < M0; m++)
        sums[m] = 0.0f;
    NO_UNROLL for (int ky = 0; ky < KERNEL_H; ky++) {
        NO_UNROLL for (int kx = 0; kx < KERNEL_W; kx += KX0) {
            pixel first = {group, image, y * STRIDE_H - PAD_H + ky * DILATION_H,
                           x * STRIDE_W - PAD_W + kx * DILATION_W};
            NO_UNROLL for (int channel = 0; channel < CHANNELS; channel += K0)
                multiply_columns(ARGS, sums, first, column, ky * KERNEL_W + kx, channel);
        }
    }
    UNROLL for (int m = 0; m < M0; m++)
        if (OUT_W % M0 == 0 || x + m < OUT_W)
            store(ARGS, image, y, x + m, group, column, sums[m]);
}
