// Reads the left side where a tap's depth is a whole number of chunks.

INLINE chunk OWN(read_a)(PARAMS, struct row row, int first_k, int column)
{
    const struct tap tap = tap_at(ARGS, first_k, column);
    return load_or_pad(ARGS, is_inside(ARGS, row, tap), PLACE(row, tap));
}
