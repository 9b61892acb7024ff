// Replacements for paragraphs of helpers.cl, for a GPU whose native_exp2 has full precision.

// For x from 1 up. One of Newton's steps makes do with an estimate of 12 bits.
INLINE float$ OWN(fast_recip$)(float$ x)
{
    float$ guess = native_recip(x);
    return select((1.0f - x * guess) * guess + guess, guess, guess == 0.0f);
}

// Rounding the product costs as much as half a unit in the last place of x would.
INLINE float$ OWN(inner_exp$)(float$ x)
{
    return native_exp2(x * 1.442695041f);
}

// The high parts of x and of 1 / ln(2) have 12 bits each, so their product is exact.
INLINE float$ OWN(fast_exp$)(float$ x)
{
    float$ high = as_float$(as_uint$(x) & 0xfffff000u);
    float$ rest = (x - high) * 0x1.714p0f + x * 0x1.47652cp-12f;
    rest = select(rest, (float$)0.0f, fabs(x) > 128.0f);
    return native_exp2(high * 0x1.714p0f) * native_exp2(rest);
}

INLINE float$ OWN(one_plus_exp$)(float$ x)
{
    return 1.0f + fast_exp$(x);
}
