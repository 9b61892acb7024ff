// RUN channels of the left side, or padding. Loads behind branches wait for each other, which a
// chain has no other work-groups to hide. So there, padding reads the first element and drops it.

INLINE VEC(SUM, RUN) OWN(load_or_pad)(PARAMS, bool is_inside, int image, int y, int x, int group,
                                      int channel)
{
    const VEC(SUM, RUN) padding = PADDING;
#if defined(IS_CHAINED) && RUN > 1
    const int kept = is_inside ? -1 : 0;
    const VEC(SUM, RUN) values = load_a(ARGS, image & kept, y & kept, x & kept, group, channel & kept);
    return is_inside ? values : padding;
#else
    return is_inside ? load_a(ARGS, image, y, x, group, channel) : padding;
#endif
}
