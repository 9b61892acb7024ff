// Products of [ROWS, TAPS * CHANNELS] by [TAPS * CHANNELS, OUTPUTS], with no local memory.
// An item computes M0 rows by N0 columns; neighbouring items take neighbouring columns.

KERNEL_ATTRIBUTES KERNEL
{
    BIND_TENSORS;
    EXCHANGE_SPACE float exchange[M0 * K0];
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID;
    if (ITEMS % GROUP_SIZE != 0 && id >= ITEMS)
        return;
    uint tile = DIV(id, COLUMN_ITEMS);
    int column = MOD(id, COLUMN_ITEMS) * N0, first_row = MOD(tile, ROW_TILES) * M0;
    int part = DIV(tile, ROW_TILES);

    pixel corners[M0];
    vec sums[M0];
    UNROLL for (int m = 0; m < M0; m++) {
        uint row = min(first_row + m, ROWS - 1), line = IS_ONE_LINE ? 0 : DIV(row, OUT_W);
        pixel corner = {part, DIV(line, OUT_H), (int)MOD(line, OUT_H) * STRIDE_H - PAD_H,
                        (int)(IS_ONE_LINE ? row : MOD(row, OUT_W)) * STRIDE_W - PAD_W};
        corners[m] = corner;
        sums[m] = 0.0f;
    }

    NO_UNROLL for (uint tap = 0; tap < KERNEL_H * KERNEL_W; tap++) {
        pixel pixels[M0];
        UNROLL for (int m = 0; m < M0; m++) {
            pixels[m] = corners[m];
            pixels[m].y += tap / KERNEL_W * DILATION_H;
            pixels[m].x += tap % KERNEL_W * DILATION_W;
        }
        NO_UNROLL for (int channel = 0; channel < CHANNELS; channel += K0)
            multiply_block(ARGS, sums, pixels, column, tap, channel, exchange);
    }

    UNROLL for (int m = 0; m < M0; m++)
        if ((ROWS % M0 == 0 || first_row + m < ROWS) && (INTERLEAVE == 1 || column < OUTPUTS))
            store(ARGS, part / GROUPS, first_row + m, part % GROUPS, column, sums[m]);
}
