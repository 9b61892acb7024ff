// Functions that a kernel takes as it needs them, with a vector's width in place of each dollar
// sign. Each is one paragraph, and may call those before it.

INLINE float$ OWN(float_from_half$)(ushort$ bits)
{
    return vload_half$(0, (const half *)&bits);
}

INLINE ushort$ OWN(half_from_float$)(float$ x)
{
    ushort$ bits;
    vstore_half$_rte(x, 0, (half *)&bits);
    return bits;
}

INLINE ushort$ OWN(half_from_double$)(double$ x)
{
    ushort$ bits;
    vstore_half$_rte(x, 0, (half *)&bits);
    return bits;
}

// Drivers disagree on what their saturating conversions make of NaN.
INLINE int$ OWN(int_from_float$)(float$ x)
{
    float$ inside = x == x ? clamp(x, -2147483648.0f, 2147483520.0f) : (float$)0.0f;
    return x >= 2147483648.0f ? (int$)INT_MAX : convert_int$(inside);
}

INLINE long$ OWN(long_from_float$)(float$ x)
{
    float$ inside = x == x ? clamp(x, -0x1p63f, 0x1.fffffep62f) : (float$)0.0f;
    return convert_long$(x >= 0x1p63f) != 0 ? (long$)LONG_MAX : convert_long$(inside);
}

INLINE int$ OWN(int_from_double$)(double$ x)
{
    return convert_int$(x == x ? clamp(x, -2147483648.0, 2147483647.0) : (double$)0.0);
}

INLINE long$ OWN(long_from_double$)(double$ x)
{
    double$ inside = x == x ? clamp(x, -0x1p63, 0x1.fffffffffffffp62) : (double$)0.0;
    return x >= 0x1p63 ? (long$)LONG_MAX : convert_long$(inside);
}

INLINE long$ OWN(whole_power$)(long$ base, long$ exponent)
{
    ulong$ result = 1, factor = as_ulong$(base);
#pragma unroll 1
    for (int bit = 0; bit < 63; bit++, factor *= factor)
        result = (exponent >> bit & 1) != 0 ? result * factor : result;
    return exponent < 0 && base != 1 && base != -1 ? (long$)0 : as_long$(result);
}

// Only the low byte of a lane counts, of the argument and of the result. With AVX-512 the table
// is four registers, of which a lane picks a word.
INLINE int$ OWN(look_up$)(global const uchar *table, int$ bytes)
{
#if $ + 0 == 16 && defined(__AVX512F__)
    global const int16 *quarters = (global const int16 *)table;
    int16 low = __builtin_ia32_vpermi2vard512(quarters[0], bytes >> 2, quarters[1]);
    int16 high = __builtin_ia32_vpermi2vard512(quarters[2], bytes >> 2, quarters[3]);
    return ((bytes & 128) != 0 ? high : low) >> (bytes << 3);
#else
    int$ entries;
#pragma unroll
    for (int i = 0; i < sizeof bytes / sizeof(int); i++)
        ((int *)&entries)[i] = table[((int *)&bytes)[i] & 255];
    return entries;
#endif
}

// Within 1e-6, by formula 7.1.26 of Abramowitz and Stegun.
INLINE float$ OWN(quick_erf$)(float$ x)
{
    float$ t = native_recip(0.3275911f * fabs(x) + 1.0f);
    float$ p = 1.061405429f * t - 1.453152027f;
    p = p * t + 1.421413741f;
    p = p * t - 0.284496736f;
    p = p * t + 0.254829592f;
    return copysign(1.0f - p * t * native_exp2(x * x * -1.442695041f), x);
}

// The rest are for drivers that call a library for these. Each is within a few units of the last
// place. This one is e^x - 1 for |x| <= ln(2) / 2.
INLINE float$ OWN(near_expm1$)(float$ x)
{
    float$ p = 1.395048622e-03f * x + 8.368887863e-03f;
    p = p * x + 4.166620587e-02f;
    p = p * x + 1.666651885e-01f;
    p = p * x + 5.000000095e-01f;
    return p * (x * x) + x;
}

// The large constant rounds x / ln(2) and leaves an exponent in the low bits. Results that would be
// subnormal, and so slow, are zero.
INLINE float$ OWN(fast_exp$)(float$ x)
{
    x = x > 89.0f ? (float$)89.0f : x;
    float$ shifted = x * 1.442695041f + 12583038.0f;
    float$ n = shifted - 12583038.0f;
    float$ rest = n * -0.693359375f + x;
    rest = n * 2.12194440e-4f + rest;
    float$ result = (near_expm1$(rest) * 2.0f + 2.0f) * as_float$(as_uint$(shifted) << 23);
    return x < -86.6f ? (float$)0.0f : result;
}

// For a function that is too flat, where x is large, to show an error in x's last place.
INLINE float$ OWN(inner_exp$)(float$ x)
{
    return fast_exp$(x);
}

// As fast_exp, with fewer steps that wait for each other: a layer's sigmoid can take as long as its
// sums.
INLINE float$ OWN(one_plus_exp$)(float$ x)
{
    x = x > 89.0f ? (float$)89.0f : x;
    x = x < -80.0f ? (float$)-80.0f : x;
    float$ shifted = x * 1.442695041f + 12583038.0f;
    float$ n = shifted - 12583038.0f;
    float$ rest = n * -0.693359375f + x;
    rest = n * 2.12194440e-4f + rest;
    float$ low = 1.999999404f * rest + 2.0f, middle = 3.333527744e-01f * rest + 9.999829531e-01f;
    float$ high = 1.658055559e-02f * rest + 8.379629254e-02f, square = rest * rest;
    return ((high * square + middle) * square + low) * as_float$(as_uint$(shifted) << 23) + 1.0f;
}

INLINE float$ OWN(fast_expm1$)(float$ x)
{
    return fabs(x) <= 0.3466f ? near_expm1$(x) : fast_exp$(x) - 1.0f;
}

INLINE float$ OWN(fast_recip$)(float$ x)
{
    return 1.0f / x;
}

INLINE float$ OWN(fast_tanh$)(float$ x)
{
    float$ s = x * x;
    float$ p = -5.717036548e-03f * s + 2.065057899e-02f;
    p = p * s - 5.374349526e-02f;
    p = p * s + 1.333149125e-01f;
    p = p * s - 3.333328392e-01f;
    float$ far = 1.0f - 2.0f * fast_recip$(inner_exp$(2.0f * fabs(x)) + 1.0f);
    far = as_float$(as_uint$(far) | (as_uint$(x) & 0x80000000u));
    return fabs(x) <= 0.625f ? p * s * x + x : far;
}

// Past 1, the second polynomial is the eighth root of 1 - erf(x).
INLINE float$ OWN(fast_erf$)(float$ x)
{
    float$ s = x * x, a = fabs(x) > 4.0f ? (float$)4.0f : fabs(x);
    float$ p = 7.889119524e-05f * s - 8.020841278e-04f;
    p = p * s + 5.189535339e-03f;
    p = p * s - 2.685444459e-02f;
    p = p * s + 1.128360018e-01f;
    p = p * s - 3.761262714e-01f;
    p = p * s + 1.128379166e+00f;
    float$ q = 1.498433412e-04f * a - 2.469668863e-03f;
    q = q * a + 1.292559784e-02f;
    q = q * a - 1.137297042e-02f;
    q = q * a - 6.142706424e-02f;
    q = q * a - 1.450601369e-01f;
    q = q * a + 1.000834584e+00f;
    q *= q;
    q *= q;
    float$ far = as_float$(as_uint$(1.0f - q * q) | (as_uint$(x) & 0x80000000u));
    return a <= 1.0f ? p * x : far;
}

// Past 1, it is pi / 2 - atan(1 / x).
INLINE float$ OWN(fast_atan$)(float$ x)
{
    float$ a = fabs(x), r = a > 1.0f ? 1.0f / a : a, s = r * r;
    float$ p = 2.920669620e-03f * s - 1.636784281e-02f;
    p = p * s + 4.321173171e-02f;
    p = p * s - 7.552204245e-02f;
    p = p * s + 1.066600041e-01f;
    p = p * s - 1.421105437e-01f;
    p = p * s + 1.999377274e-01f;
    p = p * s - 3.333315273e-01f;
    float$ y = p * s * r + r;
    y = a > 1.0f ? 1.570796327f - y : y;
    return as_float$(as_uint$(y) | (as_uint$(x) & 0x80000000u));
}

// sin(x + quarters * pi / 2), for |x| < 2^17. The three parts of pi / 2 are all positive, which
// keeps the sign of a zero.
INLINE float$ OWN(near_sine$)(float$ x, uint quarters)
{
    float$ shifted = fma(x, (float$)0.636619772f, (float$)12582912.0f);
    float$ n = shifted - 12582912.0f;
    float$ r = fma(n, (float$)-0x1.921fb4p0f, x);
    r = fma(n, (float$)-0x1.4442dp-24f, r);
    r = fma(n, (float$)-0x1.846988p-48f, r);
    float$ s = r * r;
    float$ odd = (-1.949911590e-04f * s + 8.332050481e-03f) * s - 1.666665311e-01f;
    float$ even = (2.441432960e-05f * s - 1.388715743e-03f) * s + 4.166664260e-02f;
    uint$ quadrant = as_uint$(shifted) + quarters;
    float$ y = (quadrant & 1) != 0 ? (even * s - 0.5f) * s + 1.0f : (odd * s + 1.0f) * r;
    return as_float$(as_uint$(y) ^ (quadrant & 2) << 30);
}

// Larger arguments go to the driver one at a time. Given a vector that holds one, PoCL 3.1 gets the
// small ones beside it wrong.
INLINE float$ OWN(fast_sine$)(float$ x, uint quarters)
{
    float$ y = near_sine$(x, quarters);
    int$ is_far = !(fabs(x) < 0x1p17f);
    int some_are = 0, lanes = sizeof x / sizeof(float);
#pragma unroll
    for (int i = 0; i < lanes; i++)
        some_are |= ((int *)&is_far)[i];
    if (!some_are)
        return y;
    float$ from = x, to;
#pragma unroll 1
    for (int i = 0; i < lanes; i++)
        ((float *)&to)[i] = quarters ? cos(((float *)&from)[i]) : sin(((float *)&from)[i]);
    return is_far ? to : y;
}
