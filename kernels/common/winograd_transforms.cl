// Winograd's transforms of floats along one axis, in place. The larger tile interpolates at 0,
// +-sqrt(1/2), +-sqrt(2) and infinity, which loses less precision than whole numbers do.

#define PATCH_PADDING 0.0f
#define AS_FACTORS(loaded) (loaded)

// Both take an array of six, of which the smaller tile uses four.
INLINE void OWN(transform_data)(vec d[6])
{
    if (TILE == 2) {
        vec d1 = d[1], d2 = d[2];
        d[0] -= d2;
        d[1] = d1 + d2;
        d[2] = d2 - d1;
        d[3] -= d1;
        return;
    }
    vec near_even = MAD((vec)-2.0f, d[2], d[4]), near_odd = MAD((vec)-2.0f, d[1], d[3]);
    vec far_even = MAD((vec)-0.5f, d[2], d[4]), far_odd = MAD((vec)-0.5f, d[1], d[3]);
    d[0] = MAD((vec)-2.5f, d[2], d[0] + d[4]);
    d[5] = MAD((vec)-2.5f, d[3], d[1] + d[5]);
    d[1] = MAD((vec)M_SQRT1_2_F, near_odd, near_even);
    d[2] = MAD((vec)-M_SQRT1_2_F, near_odd, near_even);
    d[3] = MAD((vec)M_SQRT2_F, far_odd, far_even);
    d[4] = MAD((vec)-M_SQRT2_F, far_odd, far_even);
}

INLINE void OWN(transform_products)(vec m[6])
{
    vec near_even = m[1] + m[2], near_odd = m[1] - m[2];
    if (TILE == 2) {
        m[0] += near_even;
        m[1] = near_odd + m[3];
        return;
    }
    vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
    m[0] += near_even + far_even;
    m[1] = M_SQRT1_2_F * MAD((vec)2.0f, far_odd, near_odd);
    m[2] = MAD((vec)0.5f, near_even, 2.0f * far_even);
    m[3] = MAD((vec)(0.5f * M_SQRT1_2_F), MAD((vec)8.0f, far_odd, near_odd), m[5]);
}

