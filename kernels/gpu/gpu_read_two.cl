// A left side whose channels lie in two tensors, FIRST_CHANNELS of them in the first.

#if A_IS_COPIED
#define READ_TWO global const void *OWN(address_a)
#else
#define READ_TWO chunk OWN(load_a)
#endif

INLINE READ_TWO(PARAMS, int image, int y, int x, int group, int channel)
{
    if (channel < FIRST_CHANNELS)
        return first_a(ARGS, image, y, x, group, channel);
    return second_a(ARGS, image, y, x, group, channel - FIRST_CHANNELS);
}
