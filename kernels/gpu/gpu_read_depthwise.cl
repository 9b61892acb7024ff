// Computes the left side of a 1x1 convolution from the input of the depthwise one before it.

INLINE chunk OWN(read_a)(PARAMS, struct row row, int first_k, int column)
{
    const int k = first_k + column;
    if (row.m >= SIZE_M || k >= SIZE_K)
        return (chunk)0;
    // Padding is read at the nearest pixel and then dropped: without branches, the loads overlap.
    chunk sum = 0;
    UNROLL for (int i = 0; i < KERNEL_H * KERNEL_W; i++) {
        const int y = row.y + i / KERNEL_W * DILATION_H, x = row.x + i % KERNEL_W * DILATION_W;
        const int near_y = clamp(y, 0, IN_H - 1), near_x = clamp(x, 0, IN_W - 1);
        const chunk pixel = load_a(ARGS, row.image, near_y, near_x, 0, k);
        const bool in_image = (y == near_y) & (x == near_x);
        const chunk more = MAD(pixel, load_taps(ARGS, i, k), sum);
        sum = in_image ? more : sum;
    }
    return load_between(ARGS, row.m, k, sum);
}
