// A depthwise convolution or a pool and the 1x1 convolution after it, for a band of rows.
// What passes between them lives in private memory, RUN_PITCH vectors for each pixel.

INLINE void OWN(compute_tile)(PARAMS, const vec *stage, int image, int first_pixel, int at,
                              int count, int panel)
{
    lookahead none = {0};
    row_pointer rows[M0];
    UNROLL for (int m = 0; m < M0; m++)
        rows[m] = (row_pointer)(stage + min(at + m, count - 1) * RUN_PITCH);
    int ahead = at + M0 < count ? at + M0 : 0, column_ahead = (panel + !ahead) * PANEL_WIDTH;
    UNROLL for (int m = 0; m < M0; m++)
        EACH_LINE_OF_PANEL(n)
            prefetch_store(ARGS, image, first_pixel + ahead + m, column_ahead + n);
    vec sums[M0][N0], results[M0 * N0];
    clear_tile(sums);
    multiply(sums, rows, 1, panel_at(ARGS, panel, 0), CHANNELS, &none);
    spill_tile(sums, results, N0);
#pragma unroll STORE_UNROLL
    for (int m = 0; m < M0; m++) {
        UNROLL for (int n = 0; n < N0; n++) {
            int column = panel * PANEL_WIDTH + n * WIDTH;
            if (at + m < count && (COLUMNS % PANEL_WIDTH == 0 || column < COLUMNS))
                store(ARGS, image, first_pixel + at + m, column, results[m * N0 + n]);
        }
    }
}

KERNEL
{
    BIND_TENSORS;
    int image = (uint)GROUP_ID / BAND_COUNT;
    span band = share_of(OUT_H, BAND_COUNT, (uint)GROUP_ID % BAND_COUNT);
    vec stage[MOST_PIXELS * RUN_PITCH];
    NO_UNROLL for (int y = 0; y < band.count; y++)
        NO_UNROLL for (int x = 0; x < OUT_W; x += PIXELS)
            NO_UNROLL for (int c = 0; c < RUN_PITCH; c++)
                window_tile(ARGS, stage + y * OUT_W * RUN_PITCH + c, image, band.first + y, x,
                            c * WIDTH);
    NO_UNROLL for (int panel = 0; panel < PANELS; panel++)
        NO_UNROLL for (int at = 0; at < band.count * OUT_W; at += M0)
            compute_tile(ARGS, stage, image, band.first * OUT_W, at, band.count * OUT_W, panel);
}
