// N0 weights for one tap and channel, from panels of INTERLEAVE items' columns.
INLINE factors OWN(read_right)(PARAMS, int part, uint column, int tap, int channel)
{
    return CONVERT(FACTOR, N0,
                   load_right(ARGS, part, column / (INTERLEAVE * N0), tap, channel,
                              column % (INTERLEAVE * N0)));
}

