// A pool of PIXELS neighbouring pixels of one output row, for one vector of channels.

INLINE vec OWN(combine)(vec total, vec value)
{
#if IS_BRANCHLESS
    return IS_MAX ? select(total, value, value > total || value != value) : total + value;
#else
    return IS_MAX ? (value > total || value != value ? value : total) : total + value;
#endif
}

INLINE int OWN(taps_within)(int low, int high, int start, int size, int dilation)
{
    return taps_before(high, start, size, dilation) - taps_before(low, start, size, dilation);
}

INLINE float OWN(divisor)(PARAMS, int top, int left)
{
    int rows = taps_within(COUNTED_TOP, COUNTED_BOTTOM, top, KERNEL_H, DILATION_H);
    int columns = taps_within(COUNTED_LEFT, COUNTED_RIGHT, left, KERNEL_W, DILATION_W);
    return fmax((float)rows * columns, 1.0f);
}

// With no branch around the load, which would keep a window's loads from overlapping.
INLINE vec OWN(read_or_pad)(PARAMS, int image, int y, int x, int channel)
{
    int row = clamp(y, 0, IN_H - 1), column = clamp(x, 0, IN_W - 1);
    vec value = load_input(ARGS, image, row, column, channel);
    return (row == y) & (column == x) ? value : (vec)IDENTITY;
}

// A small window is walked whole, so that its loops unroll; a large one only where it has input.
INLINE vec OWN(pool_window)(PARAMS, int image, int top, int left, int channel)
{
    int first_y = IS_SMALL ? 0 : taps_before(0, top, KERNEL_H, DILATION_H);
    int first_x = IS_SMALL ? 0 : taps_before(0, left, KERNEL_W, DILATION_W);
    int end_y = IS_SMALL ? KERNEL_H : taps_before(IN_H, top, KERNEL_H, DILATION_H);
    int end_x = IS_SMALL ? KERNEL_W : taps_before(IN_W, left, KERNEL_W, DILATION_W);
    vec total = IDENTITY;
#pragma unroll ROW_UNROLL
    for (int ky = first_y; ky < end_y; ky++) {
        int y = top + ky * DILATION_H;
        vec line = IDENTITY;
#pragma unroll COLUMN_UNROLL
        for (int kx = first_x; kx < end_x; kx++) {
            int x = left + kx * DILATION_W;
            if (IS_BRANCHLESS && IS_SMALL && IS_PADDED)
                line = combine(line, read_or_pad(ARGS, image, y, x, channel));
            else if (!IS_SMALL || !IS_PADDED || ((uint)y < IN_H && (uint)x < IN_W))
                line = combine(line, load_input(ARGS, image, y, x, channel));
        }
        total = combine(total, line);
    }
    return total;
}

INLINE void OWN(window_tile)(PARAMS, vec *stage, int image, int y, int first_x, int channel)
{
    NO_UNROLL for (int x = first_x; x < min(first_x + PIXELS, OUT_W); x++) {
        int top = y * STRIDE_H - PAD_H, left = x * STRIDE_W - PAD_W;
        vec total = pool_window(ARGS, image, top, left, channel);
#if !IS_MAX
        total /= divisor(ARGS, top, left);
#endif
        WRITE_OUTPUT(image, y, x, channel, total);
    }
}

