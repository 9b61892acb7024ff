// A row by WIDTH columns, each of which lies along the depth. Vectors do too, so nothing is packed.

typedef VEC(float, WIDTH) OWN(vec);

INLINE void OWN(compute)(PARAMS, int row, int step)
{
    int batch = (uint)row / LEFT_ROWS;
    vec left[DEPTH_VECTORS], results;
    UNROLL for (int d = 0; d < DEPTH_VECTORS; d++)
        left[d] = load_left(ARGS, batch, (uint)row % LEFT_ROWS, d * WIDTH);
    NO_UNROLL for (int lane = 0; lane < WIDTH; lane++) {
        int column = min(step * WIDTH + lane, COLUMNS - 1);
        vec sum = 0.0f;
        UNROLL for (int d = 0; d < DEPTH_VECTORS; d++)
            sum = fma(left[d], load_right(ARGS, batch, d * WIDTH, column), sum);
        ((float *)&results)[lane] = sum_of_lanes(sum);
    }
    store(ARGS, batch, (uint)row % LEFT_ROWS, step * WIDTH, results);
}
