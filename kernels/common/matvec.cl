// ROWS rows by weights that are decoded as they are loaded. An item takes WIDTH columns, and every
// SLICES-th run of the depth. A run has RUN terms, in words of WORD, and one scale for each column.

typedef VEC(float, WIDTH) OWN(vec);

// A CPU needs several sums in flight to hide a multiply-add's latency.
#define CHAINS (IS_CPU && ROWS <= 2 ? 4 / ROWS : 1)

INLINE void OWN(add_run)(PARAMS, vec sums[ROWS], int batch, int run, int column)
{
    vec parts[ROWS][CHAINS];
    EACH_ROW(m, UNROLL for (int i = 0; i < CHAINS; i++) parts[m][i] = 0.0f);
    UNROLL for (int word = 0; word < RUN / WORD; word++) {
        EACH_FIELD(field, {
            const vec codes = load_codes(ARGS, batch, run, word, field, column);
            EACH_ROW(m, parts[m][field % CHAINS] =
                            MAD((vec)load_left(ARGS, batch, m, run, word, field), codes,
                                parts[m][field % CHAINS]));
        });
    }
    const vec scales = load_scales(ARGS, batch, HAS_BLOCKS ? run : 0, column);
    EACH_ROW(m, {
        UNROLL for (int i = 1; i < CHAINS; i++)
            parts[m][0] += parts[m][i];
        sums[m] = MAD(parts[m][0], scales, sums[m]);
    });
}

KERNEL
{
    BIND_TENSORS;
    const int batch = (uint)GROUP_ID / PIECES, first = (uint)GROUP_ID % PIECES * SPAN;
    const int lane = (uint)ITEM_ID % LANES, slice = (uint)ITEM_ID / LANES;
#if SLICES > 1
    local vec shared[ROWS][GROUP_SIZE];
#endif
    NO_UNROLL for (int step = first; step < first + SPAN; step++) {
        const int column = (step * LANES + lane) * WIDTH;
        vec sums[ROWS];
        EACH_ROW(m, sums[m] = 0.0f);
        if (column < COLUMNS)
            NO_UNROLL for (int run = slice; run < RUNS + UNSEEN_ZERO; run += SLICES)
                add_run(ARGS, sums, batch, run, column);
#if SLICES > 1
        EACH_ROW(m, shared[m][ITEM_ID] = sums[m]);
        UNROLL for (int apart = SLICES / 2; apart > 0; apart /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (slice < apart)
                EACH_ROW(m, shared[m][ITEM_ID] = sums[m] += shared[m][ITEM_ID + apart * LANES]);
        }
#endif
        if (column < COLUMNS && slice == 0)
            EACH_ROW(m, store(ARGS, batch, m, column, sums[m]));
    }
}
