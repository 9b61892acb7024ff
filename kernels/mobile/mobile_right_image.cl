// N0 weights for one tap and channel, from an image with a row for each panel.
INLINE factors OWN(read_right)(PARAMS, int part, uint column, int tap, int channel)
{
    int row = part * PANELS + column / PANEL_WIDTH;
    int first = (tap * PADDED_CHANNELS + channel) * (PANEL_WIDTH / 4) +
                (N0 == PANEL_WIDTH ? 0 : column % PANEL_WIDTH / 4);
#if N0 == 4
    return READ_TEXEL(READ_FACTORS, row, first);
#else
    return (factors)(READ_TEXEL(READ_FACTORS, row, first),
                     READ_TEXEL(READ_FACTORS, row, first + 1));
#endif
}

