// How many of a window's taps lie before `limit`.
INLINE int OWN(taps_before)(int limit, int start, int size, int dilation)
{
    return limit <= start ? 0 : min((int)((uint)(limit - start - 1) / dilation) + 1, size);
}

