// The sums of an item's tile over one slice of the channels, K0 of them at a time. An item that
// `mends` takes only the tile's first row, and in single.

#define SLICE_CHANNELS (CHANNELS / SLICES)
// Rows at a fixed distance share a cursor.
#define CURSORS (ROW_PITCH ? 1 : M0)
#define IN_RUNS (HAS_RUNS && !mends)
#define EACH(m, rows)                                                                              \
    UNROLL for (int m = 0; m < rows; m++)                                                          \
        if (m == 0 || !mends)

// Adds the products of K1 channels of a block, from its channel `first` on.
INLINE void OWN(multiply_part)(PARAMS, vec sums[M0], run_sums runs[M0], bool mends,
                               left_factor left[M0][LOAD_WIDTH], right_cursor *rights, int channel,
                               int first, int count, EXCHANGE)
{
    if (first >= count)
        return;
    right_factors right[K1];
    read_right(ARGS, right, rights, channel + first, count - first);
    EACH_TERM(k, EACH (m, M0) {
        if (first + k < count && IN_RUNS)
            runs[m] = add_to_run(LEFT_AS(RUN_FACTOR, m, first + k),
                                 CONVERT(RUN_FACTOR, N0, right[k]), runs[m]);
        else if (first + k < count)
            sums[m] = add_terms(LEFT_AS(SUM, m, first + k), CONVERT(SUM, N0, right[k]), sums[m]);
    });
}

// Adds `count` channels, and steps past them.
INLINE void OWN(multiply_block)(PARAMS, vec sums[M0], run_sums runs[M0], bool mends,
                                left_cursor lefts[CURSORS], right_cursor *rights, int channel,
                                int count, EXCHANGE)
{
    left_factor left[M0][LOAD_WIDTH];
    left_cursor row = lefts[0];
    EACH (m, M0) {
        read_left(ARGS, left[m], ROW_PITCH ? row : lefts[m % CURSORS], channel, count);
        NEXT_ROW(row);
    }
    EACH (m, CURSORS) {
        STEP_LEFT(lefts[m]);
    }
    PUBLISH(left, mends ? 1 : M0);
    // Intel's compiler would not unroll all of a loop, and a broadcast is free only from a constant
    // lane.
#define PART(n)                                                                                    \
    multiply_part(ARGS, sums, runs, mends, left, rights, channel, n *K1, count, exchange)
    PART(0);
#if SUBGROUP
    PART(1), PART(2), PART(3);
#endif
}

INLINE left_cursor OWN(window_at)(PARAMS, int part, uint row, uint tap, int channel)
{
    uint line = IS_ONE_LINE ? 0 : DIV(row, OUT_W);
    int y = (int)MOD(line, OUT_H) * STRIDE_H - PAD_H + tap / KERNEL_W * DILATION_H;
    int x =
        (int)(IS_ONE_LINE ? row : MOD(row, OUT_W)) * STRIDE_W - PAD_W + tap % KERNEL_W * DILATION_W;
    return left_at(ARGS, part, DIV(line, OUT_H), y, x, channel);
}

INLINE void OWN(add_runs)(vec sums[M0], run_sums runs[M0])
{
    UNROLL for (int m = 0; m < M0; m++) {
        sums[m] += CONVERT(SUM, N0, runs[m]);
        runs[m] = 0;
    }
}

INLINE void OWN(multiply_tap)(PARAMS, vec sums[M0], bool mends, int part, int first_row, int column,
                              int channel, uint tap, EXCHANGE)
{
    left_cursor lefts[CURSORS];
    EACH (m, CURSORS) {
        lefts[m] = window_at(ARGS, part, min(first_row + m, ROWS - 1), tap, channel);
    }
    right_cursor rights = right_at(ARGS, part, column, tap, channel);
    run_sums runs[M0];
    UNROLL for (int m = 0; m < M0; m++)
        runs[m] = 0;
    int remaining = TRIPS(SLICE_CHANNELS / K0);
    if (SLICE_CHANNELS >= K0)
        LOOP do {
            int blocks = IN_RUNS ? min(remaining, RUN / K0) : remaining;
            remaining -= blocks;
            LOOP do {
                multiply_block(ARGS, sums, runs, mends, lefts, &rights, channel, K0, exchange);
                channel += K0;
            } while (--blocks);
            if (IN_RUNS)
                add_runs(sums, runs);
        } while (IN_RUNS && remaining);
    if (SLICE_CHANNELS % K0 == 0)
        return;
    multiply_block(ARGS, sums, runs, mends, lefts, &rights, channel, SLICE_CHANNELS % K0, exchange);
    if (IN_RUNS)
        add_runs(sums, runs);
}

INLINE void OWN(multiply)(PARAMS, vec sums[M0], bool mends, int part, int first_row, int column,
                          int channel, EXCHANGE)
{
    UNROLL for (int m = 0; m < M0; m++)
        sums[m] = 0;
    NO_UNROLL for (uint tap = 0; tap < TRIPS(KERNEL_H * KERNEL_W); tap++)
        multiply_tap(ARGS, sums, mends, part, first_row, column, channel, tap, exchange);
}
