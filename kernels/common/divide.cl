// x / divisor, for x below 2^31. `inverse` is INT_MAX / divisor, which leaves the guess at most 1
// short.
INLINE uint OWN(divide)(uint x, uint divisor, uint inverse)
{
    uint guess = (ulong)x * inverse >> 31;
    return guess + (x - guess * divisor >= divisor);
}

