// LANES items of a work-group lie across the columns, a vector each. Each of its SLICES takes every
// so-manyth run, and they add up through local memory.

KERNEL
{
    BIND_TENSORS;
    local vec shared[ROWS][GROUP_SIZE];
    const int batch = (uint)GROUP_ID / PIECES, slice = (uint)ITEM_ID / LANES;
    const int column = ((uint)GROUP_ID % PIECES * LANES + (uint)ITEM_ID % LANES) * WIDTH;
    vec sums[ROWS][1];
    EACH_ROW(m, sums[m][0] = 0.0f);
    if (column < COLUMNS)
        NO_UNROLL for (int run = slice; run < RUNS + UNSEEN_ZERO; run += SLICES)
            add_run(ARGS, sums, batch, run, column);
    EACH_ROW(m, shared[m][ITEM_ID] = sums[m][0]);
    UNROLL for (int apart = SLICES / 2; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (slice < apart)
            EACH_ROW(m, shared[m][ITEM_ID] = sums[m][0] += shared[m][ITEM_ID + apart * LANES]);
    }
    if (column < COLUMNS && slice == 0)
        EACH_ROW(m, store(ARGS, batch, m, column, sums[m][0]));
}
