// A panel of the packed weights.
INLINE const PANEL *OWN(find_panel)(PARAMS, int part, int index, vec *stage)
{
    return panel_at(ARGS, part * PANELS + index, 0);
}

