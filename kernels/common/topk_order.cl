// Keys are unsigned numbers in the order of the result. Both zeros share one, as do all NaNs.
#define SIGN_BIT ((KEY)1 << (8 * sizeof(KEY) - 1))

INLINE KEY OWN(key_of)(VALUE value)
{
    KEY bits = BITS_OF(value), size = bits & ~SIGN_BIT;
    KEY real = value != value ? ~(KEY)0 : bits == size ? SIGN_BIT + size : SIGN_BIT - size;
    KEY rising = IS_FLOAT ? real : bits - (KEY)LOWEST;
    return LARGEST ? ~rising : rising;
}

INLINE PAIR OWN(pair_at)(PARAMS, int line, int i)
{
    return make_pair(key_of(load_input(ARGS, (uint)line / INNER, i, (uint)line % INNER)), i);
}
