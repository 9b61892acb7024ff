// An item owns one column of a band of rows, so updates apply in order with no race.
INLINE void OWN(apply_updates)(PARAMS, int band, int column, int first_update)
{
    int first = band * BAND, count = min(BAND, HEIGHT - first);
#pragma unroll 1
    for (int i = first_update; i < first_update + min(CHUNK, UPDATES - first_update); i++) {
        int row = load_row(ARGS, i);
        if (row < first || row >= first + count)
            continue;
        VALUE old = RESULT[row * WIDTH + column], update = load_update(ARGS, i, column);
        RESULT[row * WIDTH + column] = COMBINE(old, update);
    }
}
