// PARTS products of [ROWS, DEPTH] by [DEPTH, OUTPUTS]. A part is a convolution's group or a matrix
// of a batch. A row is an output pixel: TAPS runs of CHANNELS values, reached through a table.
// A work-group computes up to MB register tiles of each of its panels. A tile skips the taps that
// are all padding. Taps run down each column of the window, as in cpu_direct.cl.

// The padding of words is their zero point, which counts.
#define SKIPS_TAPS (IS_PADDED && !HAS_WORDS)

// With CUTS, all the tiles take one slice of a panel before the next: a cut of one tap's channels.
// Both operands of a slice can then arrive while the one before is in use.
#define SLICES (CUTS ? TAPS * CUTS : 1)
#define TAP_OF(slice) (CUTS ? (slice) / (CUTS + !CUTS) : 0)
#define START_OF(slice) (CUTS ? (slice) % (CUTS + !CUTS) * CUT : 0)

// `results` holds the sums of the slices before.
INLINE void OWN(add_slice)(PARAMS, vec *results, const row_pointer *table, const uchar *is_used,
                           const PANEL *panel, uint slice, lookahead *ahead)
{
    vec sums[M0][N0];
    UNROLL for (int i = 0; i < M0 * N0; i++)
        sums[i / N0][i % N0] = slice ? results[i] : (vec)0;
    int start = START_OF(slice), depth = CUTS ? min(CUT, CHANNELS - start) : CHANNELS;
    NO_UNROLL for (int tap = TAP_OF(slice); tap < (CUTS ? TAP_OF(slice) + 1 : TAPS); tap++) {
        if (SKIPS_TAPS && !is_used[tap])
            continue;
        row_pointer rows[M0];
        UNROLL for (int m = 0; m < M0; m++)
            rows[m] = table[tap * BLOCK_ROWS + m] + start;
        multiply(sums, rows, 1, panel + (tap * CHANNELS + start) * PANEL_WIDTH, depth, ahead);
    }
    spill_tile(sums, results, N0);
}

INLINE void OWN(store_tile)(PARAMS, int part, int row, int column, const vec *results)
{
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

INLINE void OWN(prefetch_tile)(PARAMS, int part, int row, int column)
{
    UNROLL for (int m = 0; m < M0; m++)
        EACH_LINE_OF_PANEL(n)
            prefetch_store(ARGS, part / GROUPS, row + m, part % GROUPS, column + n);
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
    int outers = BY_PANEL ? panels : tiles, inners = BY_PANEL ? tiles : panels;
    vec results[CUTS ? MB : 1][M0 * N0];
    NO_UNROLL for (uint pass = 0; pass < outers * SLICES; pass++) {
        uint outer = pass / SLICES, slice = pass % SLICES, next = (slice + 1) % SLICES;
        const PANEL *panel = find_panel(ARGS, part, first_panel + (BY_PANEL ? outer : 0),
                                        panel_stage);
        int end = next ? TAP_OF(next) * CHANNELS + START_OF(next) : DEPTH;
        lookahead ahead = {(size_t)(panel + end * PANEL_WIDTH), LOOKAHEAD, MOST_LOOKAHEAD,
                           .start = START_OF(next)};
        NO_UNROLL for (int inner = 0; inner < inners; inner++) {
            int tile = BY_PANEL ? inner : outer;
            int column = (first_panel + (BY_PANEL ? outer : inner)) * PANEL_WIDTH;
            vec *own = results[CUTS ? tile : 0];
            if (CUTS)
                ahead.rows = table + TAP_OF(next) * BLOCK_ROWS + tile * M0;
            bool is_last = inner + 1 == inners;
            int next_outer = outer + is_last, next_inner = is_last ? 0 : inner + 1;
            if (!next && next_outer < outers)
                prefetch_tile(ARGS, part, first_row + (BY_PANEL ? next_inner : next_outer) * M0,
                              (first_panel + (BY_PANEL ? next_outer : next_inner)) * PANEL_WIDTH);
            add_slice(ARGS, own, table + tile * M0, is_used + tile * TAPS, panel, slice, &ahead);
            if (!next)
                store_tile(ARGS, part, first_row + tile * M0, column, own);
            if (!BY_PANEL)
                panel += DEPTH * PANEL_WIDTH;
        }
    }
}
