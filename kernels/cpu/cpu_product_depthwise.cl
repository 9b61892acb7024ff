// A 1x1 convolution and the depthwise one after it, for one panel of channels and a band of output
// rows. What passes between them lives in a ring of RING_ROWS rows, filled FILL_STEP pixels at a
// time.

INLINE void OWN(fill_ring)(PARAMS, vec *ring, int image, int first_pixel, int panel,
                           lookahead *ahead)
{
    row_pointer rows[M0];
    UNROLL for (int m = 0; m < M0; m++)
        rows[m] = input_at(ARGS, image, min(first_pixel + m, IN_H * IN_W - 1), 0);
    vec sums[M0][N0], results[M0 * N0];
    clear_tile(sums);
    multiply(sums, rows, 1, panel_at(ARGS, panel, 0), DEPTH, ahead);
    spill_tile(sums, results, N0);
    uint first_slot = MOD(first_pixel, RING_PIXELS);
#pragma unroll STORE_UNROLL
    for (int m = 0; m < M0; m++) {
        if (m >= FILL_STEP)
            break;
        uint slot = first_slot + m < RING_PIXELS ? first_slot + m : first_slot + m - RING_PIXELS;
        int pixel = min(first_pixel + m, IN_H * IN_W - 1);
        vec *to = ring + slot * N0;
        UNROLL for (int n = 0; n < N0; n++) {
            int channel = panel * PANEL_WIDTH + n * WIDTH;
            if (OUTPUTS % PANEL_WIDTH == 0 || channel < OUTPUTS)
                to[n] = between(ARGS, image, pixel, channel, results[m * N0 + n]);
        }
    }
}

KERNEL
{
    BIND_TENSORS;
    uint id = GROUP_ID;
    int panel = id % PANELS, image = id / PANELS / BAND_COUNT;
    span band = share_of(OUT_H, BAND_COUNT, id / PANELS % BAND_COUNT);
    vec ring[RING_ROWS * MOST_IN_W * N0];
    lookahead ahead = {(size_t)panel_at(ARGS, panel + 1, 0), LOOKAHEAD, MOST_LOOKAHEAD};
    int filled = 0;
    NO_UNROLL for (int y = band.first; y < band.first + band.count; y++) {
        int top = y * STRIDE_H - PAD_H, end = min(top + (KERNEL_H - 1) * DILATION_H + 1, IN_H);
        filled = max(filled, clamp(top, 0, IN_H) * IN_W);
        NO_UNROLL for (; filled < max(end, 0) * IN_W; filled += FILL_STEP)
            fill_ring(ARGS, ring, image, filled, panel, &ahead);
        NO_UNROLL for (int x = 0; x < OUT_W; x += PIXELS)
            NO_UNROLL for (int n = 0; n < N0 && (panel * N0 + n) * WIDTH < OUTPUTS; n++)
                window_tile(ARGS, ring + n, image, y, x, (panel * N0 + n) * WIDTH);
    }
}
