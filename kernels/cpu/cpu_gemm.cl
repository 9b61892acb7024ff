// PARTS products of [ROWS, DEPTH] by [DEPTH, OUTPUTS]. A part is a convolution's group or a matrix
// of a batch. A row is an output pixel: TAPS runs of CHANNELS values, reached through a table.
// A work-group computes up to MB register tiles of each of its panels. A tile skips the taps that
// are all padding. Taps run down each column of the window, as in cpu_direct.cl.

// The padding of words is their zero point, which counts.
#define SKIPS_TAPS (IS_PADDED && !HAS_WORDS)

INLINE void OWN(compute_tile)(PARAMS, int part, int row, int column, const row_pointer *table,
                              const uchar *is_used, const PANEL *panel, lookahead *ahead)
{
    vec sums[M0][N0], results[M0 * N0];
    clear_tile(sums);
    NO_UNROLL for (int tap = 0; tap < TAPS; tap++)
        if (!SKIPS_TAPS || is_used[tap])
            multiply(sums, table + tap * BLOCK_ROWS, 1, panel + tap * CHANNELS * PANEL_WIDTH,
                     CHANNELS, ahead);
    spill_tile(sums, results, N0);
#pragma unroll STORE_UNROLL
    for (int m = 0; m < M0; m++) {
        if (ROWS % M0 != 0 && row + m >= ROWS)
            break;
        UNROLL for (int n = 0; n < N0; n += STORE_WIDTH / WIDTH)
            if (PANELS * PANEL_WIDTH - OUTPUTS < (N0 - n) * WIDTH || column + n * WIDTH < OUTPUTS)
                store(ARGS, part / GROUPS, row + m, part % GROUPS, column + n * WIDTH,
                      STORED(results + m * N0 + n));
    }
}

KERNEL
{
    BIND_TENSORS;
    uint id = GROUP_ID;
    int part = id / (ROW_BLOCKS * COLUMN_BLOCKS);
    span down =
        share_of(ROW_TILES, ROW_BLOCKS, (COLUMNS_OUTERMOST ? id : id / COLUMN_BLOCKS) % ROW_BLOCKS);
    span across =
        share_of(PANELS, COLUMN_BLOCKS, (COLUMNS_OUTERMOST ? id / ROW_BLOCKS : id) % COLUMN_BLOCKS);
    int first_row = down.first * M0, tiles = down.count;
    int first_panel = across.first, panels = across.count;

    uchar is_used[MB * TAPS];
    row_pointer table[TAPS * BLOCK_ROWS];
    vec row_stage[ROW_STAGE], panel_stage[PANEL_STAGE];
    NO_UNROLL for (int i = 0; i < tiles * M0; i++) {
        uint row = min(first_row + i, ROWS - 1);
        uint line = IS_ONE_LINE ? 0 : DIV(row, OUT_W);
        int image = DIV(line, OUT_H), top = (int)MOD(line, OUT_H) * STRIDE_H - PAD_H;
        int left = (int)(IS_ONE_LINE ? row : MOD(row, OUT_W)) * STRIDE_W - PAD_W;
#pragma unroll TAP_UNROLL
        for (uint tap = 0; tap < TAPS; tap++) {
            int y = top + (int)(tap % KERNEL_H) * DILATION_H;
            int x = left + (int)(tap / KERNEL_H) * DILATION_W;
            bool inside = !IS_PADDED || ((uint)y < IN_H && (uint)x < IN_W);
            table[tap * BLOCK_ROWS + i] = find_run(ARGS, part, image, y, x, inside, row_stage,
                                                   i * TAPS + tap);
            uchar *used = &is_used[(uint)i / M0 * TAPS + tap];
            if (SKIPS_TAPS)
                *used = inside || ((uint)i % M0 != 0 && *used);
        }
    }

    // Whichever operand the outer loop walks stays in the nearest cache.
    NO_UNROLL for (int outer = 0; outer < (BY_PANEL ? panels : tiles); outer++) {
        const PANEL *panel = find_panel(ARGS, part, first_panel + (BY_PANEL ? outer : 0),
                                        panel_stage);
        lookahead ahead = {(size_t)(panel + DEPTH * PANEL_WIDTH), LOOKAHEAD, MOST_LOOKAHEAD};
        NO_UNROLL for (int inner = 0; inner < (BY_PANEL ? tiles : panels); inner++) {
            int tile = BY_PANEL ? inner : outer;
            int column = (first_panel + (BY_PANEL ? outer : inner)) * PANEL_WIDTH;
            compute_tile(ARGS, part, first_row + tile * M0, column, table + tile * M0,
                         is_used + tile * TAPS, panel, &ahead);
            if (!BY_PANEL)
                panel += DEPTH * PANEL_WIDTH;
        }
    }
}
