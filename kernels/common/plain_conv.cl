// One output of a convolution, by its definition.
INLINE void OWN(compute)(PARAMS, int pixel, int output)
{
    int image = pixel / OUT_W / OUT_H, first_channel = output / GROUP_OUTPUTS * CHANNELS;
    SUM sum = 0;
#pragma unroll 1
    for (int tap = 0; tap < SIZE_H * SIZE_W; tap++) {
        long y = TAP_Y(pixel, tap), x = TAP_X(pixel, tap);
        bool inside = y >= 0 && y < IN_H && x >= 0 && x < IN_W;
#pragma unroll 1
        for (int c = 0; c < CHANNELS; c++) {
            SUM input = inside ? load_input(ARGS, image, y, x, first_channel + c) : PADDING;
            SUM weight = load_weight(ARGS, output, c, tap);
            sum += TERM(input, weight);
        }
    }
    store(ARGS, pixel, output, sum);
}
