// A work-group takes SPAN steps across the columns, and each down the whole depth. A step's panels
// are too short for the CPU to see them coming, so each run fetches its share of the next step's.

#define STEP (N0 * WIDTH)

// `bytes` is what a step has of the tensor.
INLINE void OWN(fetch_share)(global const void *tensor, uint bytes, uint step, uint run)
{
    const uint share = (bytes + RUNS - 1) / RUNS;
    UNROLL for (uint line = 0; line < share; line += 64)
        PREFETCH((size_t)tensor + (size_t)step * bytes + run * share + line);
}

INLINE void OWN(fetch_run)(PARAMS, int step, int run)
{
    fetch_share(PANELS_0, STEP_BYTES_0, step, run);
    fetch_share(PANELS_1, STEP_BYTES_1, step, run);
    fetch_share(PANELS_2, STEP_BYTES_2, step, run);
}

KERNEL
{
    BIND_TENSORS;
    const int batch = (uint)GROUP_ID / PIECES, start = (uint)GROUP_ID % PIECES * SPAN;
    NO_UNROLL for (int run = 0; run < RUNS; run++)
        fetch_run(ARGS, start, run);
    NO_UNROLL for (int step = start; step < start + SPAN && step * STEP < COLUMNS; step++) {
        vec sums[ROWS][N0];
        EACH_ROW(m, EACH_VECTOR(n, sums[m][n] = 0.0f));
        NO_UNROLL for (int run = 0; run < RUNS; run++) {
            fetch_run(ARGS, min(step + 1, start + SPAN - 1), run);
            add_run(ARGS, sums, batch, run, step * STEP);
        }
        EACH_ROW(m, EACH_VECTOR(n, if (step * STEP + n * WIDTH < COLUMNS)
                                       store(ARGS, batch, m, step * STEP + n * WIDTH, sums[m][n])));
    }
}
