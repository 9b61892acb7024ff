// The terms of a mobile GPU's products, for floats. A *run* is a sum of at most RUN channels in a
// quicker arithmetic, which is then added to the whole.

#define add_terms(left, right, sums) mad((vec)(left), right, sums)

#define HAS_RUNS (HALF_MATH == 2)
#define RUN 32
#define RUN_FACTOR HELD_half
typedef VEC(HELD_half, N0) OWN(run_sums);

INLINE run_sums OWN(add_to_run)(HELD_half left, run_sums right, run_sums run)
{
#if HAS_HALVES
    return HALF_MAD((run_sums)left, right, run);
#else
    ushort rounded[N0];
    VSTORE_HALF(N0, mad((vec)left, right, run), (half *)rounded);
    return VLOAD_HALF(N0, (half *)rounded);
#endif
}
