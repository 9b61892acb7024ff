// How many of a window's taps on one axis lie before `limit`.
INLINE int OWN(taps_before)(long limit, long start, long size, long dilation)
{
    return clamp((limit - start + dilation - 1) / dilation, 0L, size);
}

// One output of a pool, by its definition. Padding may be far larger than the input, so it is
// counted and not walked.
INLINE void OWN(compute)(PARAMS, int pixel, int channel)
{
    long top = TAP_Y(pixel, 0), left = TAP_X(pixel, 0);
    int first_y = taps_before(0, top, SIZE_H, DILATION_H);
    int first_x = taps_before(0, left, SIZE_W, DILATION_W);
    int end_y = taps_before(IN_H, top, SIZE_H, DILATION_H);
    int end_x = taps_before(IN_W, left, SIZE_W, DILATION_W);
    int inside_count = (end_y - first_y) * (end_x - first_x);
    int padded_count = taps_before(PADDED_END_H, top, SIZE_H, DILATION_H) *
                       taps_before(PADDED_END_W, left, SIZE_W, DILATION_W);
    VALUE result = IDENTITY;
#pragma unroll 1
    for (int y = first_y; y < end_y && inside_count > 0; y++) {
#pragma unroll 1
        for (int x = first_x; x < end_x; x++) {
            VALUE value = load_input(ARGS, pixel / OUT_W / OUT_H, top + y * DILATION_H,
                                     left + x * DILATION_W, channel);
            result = COMBINE(result, value);
        }
    }
    if (AVERAGES)
        result /= max(COUNTS_PADDING ? padded_count : inside_count, 1);
    store(ARGS, pixel, channel, result);
}
