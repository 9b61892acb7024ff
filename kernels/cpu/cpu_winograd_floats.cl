// The weights of cpu_winograd.cl, where they were transformed at load.

#define WEIGHT_STAGE 1

INLINE const PANEL *OWN(find_position)(PARAMS, int panel, int position, vec *stage)
{
    return panel_at(ARGS, panel * POSITIONS + position, 0);
}

INLINE size_t OWN(next_weights)(PARAMS, int panel, int position)
{
    return (size_t)(find_position(ARGS, panel, position, 0) + CHANNELS * PANEL_WIDTH);
}
