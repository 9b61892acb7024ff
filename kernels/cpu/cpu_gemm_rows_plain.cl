// The channels of one input pixel, where they lie; padding is a run of zeros.
INLINE row_pointer OWN(find_run)(PARAMS, int part, int image, int y, int x, bool inside, vec *stage,
                                 int slot)
{
    return inside ? input_at(ARGS, part / GROUPS, image, y, x, part % GROUPS, 0) : ZEROS;
}

