// The terms of either core, for words of bytes. A slot holds eight pairs, or four words of four.

#define pack_eight(pairs) as_float4(as_uint4((pairs).even) | as_uint4((pairs).odd) << 16)
#define as_four(bits) as_int4(bits)

INLINE int OWN(add_dot)(int left, int right, int sum)
{
#if HAS_DP4A
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(left), "r"(right));
    return sum;
#else
    return sum + PORTABLE_DOT(left, right);
#endif
}

INLINE int4 OWN(add_terms)(int left, int4 right, int4 sums)
{
    return (int4)(add_dot(left, right.x, sums.x), add_dot(left, right.y, sums.y),
                  add_dot(left, right.z, sums.z), add_dot(left, right.w, sums.w));
}
