// N0 weights for one tap and channel, from panels. A subgroup may reach past the last of them.
INLINE factors OWN(read_right)(PARAMS, int part, uint column, int tap, int channel)
{
    if (COLUMN_ITEMS * N0 > PANELS * PANEL_WIDTH)
        column = min(column, (uint)(PANELS * PANEL_WIDTH - N0));
    return CONVERT(FACTOR, N0,
                   load_right(ARGS, part, column / PANEL_WIDTH, tap, channel,
                              N0 == PANEL_WIDTH ? 0 : column % PANEL_WIDTH));
}

