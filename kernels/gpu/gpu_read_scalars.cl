// Reads the left side where there are few channels, as in a first layer: a chunk spans taps.

INLINE chunk OWN(read_a)(PARAMS, struct row row, int first_k, int column)
{
    float values[CHUNK];
    UNROLL for (int i = 0; i < CHUNK; i++) {
        const struct tap tap = tap_at(ARGS, first_k, column + i);
        values[i] = is_inside(ARGS, row, tap) ? load_a(ARGS, PLACE(row, tap)) : 0.0f;
    }
    return VLOAD(CHUNK, values);
}
