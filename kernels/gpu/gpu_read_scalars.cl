// Reads the left side where there are few channels, as in a first layer: a chunk spans taps, in
// runs of RUN channels.

INLINE chunk OWN(read_a)(PARAMS, struct row row, int first_k, int column)
{
    SUM values[CHUNK];
    UNROLL for (int i = 0; i < CHUNK; i += RUN) {
        const struct tap tap = tap_at(ARGS, first_k, column + i);
        VSTORE(RUN, load_or_pad(ARGS, is_inside(ARGS, row, tap), PLACE(row, tap)), values + i);
    }
    return VLOAD(CHUNK, values);
}
