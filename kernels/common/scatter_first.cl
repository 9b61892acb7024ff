// Copies the data, and applies the first chunk of updates.
INLINE void OWN(compute)(PARAMS, int band, int column)
{
    int first = band * BAND, count = min(BAND, HEIGHT - first);
#pragma unroll 1
    for (int row = first; row < first + count; row++)
        RESULT[row * WIDTH + column] = load_data(ARGS, row, column);
    apply_updates(ARGS, band, column, 0);
}
