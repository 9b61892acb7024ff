// N0 weights for one tap and channel, from an image with a row for each panel.
INLINE factors OWN(read_right)(PARAMS, int part, uint column, int tap, int channel)
{
    int row = part * PANELS + column / N0, first = (tap * PADDED_CHANNELS + channel) * (N0 / 4);
#if N0 == 4
    return READ_TEXEL(READ_FACTORS, row, first);
#else
    return (factors)(READ_TEXEL(READ_FACTORS, row, first),
                     READ_TEXEL(READ_FACTORS, row, first + 1));
#endif
}

