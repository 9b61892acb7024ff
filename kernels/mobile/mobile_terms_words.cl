// The same as mobile_terms_floats.cl, for words. Compilers take a word apart once for a whole tile.

#if LEFT_IS_SIGNED
#define LEFT_BYTE SIGNED_BYTE
#else
#define LEFT_BYTE(word, i) ((word) >> 8 * (i) & 255)
#endif

INLINE int OWN(add_dot)(int left, int right, int sum)
{
#ifdef ADD_DOT
    return ADD_DOT(left, right, sum);
#else
    // On an Adreno, a product of 32 bits takes three instructions.
    UNROLL for (int i = 0; i < 4; i++)
        sum = mad24(LEFT_BYTE(left, i), SIGNED_BYTE(right, i), sum);
    return sum;
#endif
}

INLINE vec OWN(add_terms)(int left, vec right, vec sums)
{
    int rights[N0], lanes[N0];
    UNPACK(N0, right, rights);
    UNPACK(N0, sums, lanes);
#define SUM_LANE(n) add_dot(left, rights[n], lanes[n])
    return PACK(int, N0, SUM_LANE);
}

// Runs are floats that hold whole numbers.
#define RUN_FACTOR int
typedef VEC(float, N0) OWN(run_sums);

INLINE float OWN(add_bytes)(char4 left, char4 right, float run)
{
    run = mad((float)left.s0, (float)right.s0, run);
    run = mad((float)left.s1, (float)right.s1, run);
    run = mad((float)left.s2, (float)right.s2, run);
    return mad((float)left.s3, (float)right.s3, run);
}

INLINE run_sums OWN(add_to_run)(int left, vec right, run_sums run)
{
    int rights[N0];
    float lanes[N0];
    UNPACK(N0, right, rights);
    UNPACK(N0, run, lanes);
#define RUN_LANE(n) add_bytes(as_char4(left), as_char4(rights[n]), lanes[n])
    return PACK(float, N0, RUN_LANE);
}
