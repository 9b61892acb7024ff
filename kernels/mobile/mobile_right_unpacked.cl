// N0 values of a right-hand side that arrives at run time, for one tap and channel.
INLINE factors OWN(read_right)(PARAMS, int part, uint column, int tap, int channel)
{
    if ((CHANNELS != PADDED_CHANNELS && channel >= CHANNELS) || column >= OUTPUTS)
        return 0;
    return CONVERT(FACTOR, N0, load_right(ARGS, part, tap, channel, column));
}

