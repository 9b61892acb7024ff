// The channels of one input pixel, computed into a slot of private memory.
INLINE row_pointer OWN(find_run)(PARAMS, int part, int image, int y, int x, bool inside, vec *stage,
                                 int slot)
{
    vec *run = stage + slot * RUN_PITCH;
    NO_UNROLL for (int c = 0; c < CHANNELS; c += WIDTH)
        run[c / WIDTH] =
            widened(inside ? load_input(ARGS, part / GROUPS, image, y, x, part % GROUPS, c) : (vec)PADDING);
    return (row_pointer)run;
}

