// The register tile of the CPU families: M0 rows by N0 vectors of WIDTH sums.
// A panel holds PANEL_WIDTH columns of the right-hand side, one row of them after another.

#define PANEL_WIDTH (N0 * WIDTH)
// A loop over the first column of each cache line in a row of results.
#define EACH_LINE_OF_PANEL(n) UNROLL for (int n = 0; n < PANEL_WIDTH; n += 16)

typedef VEC(SUM, WIDTH) OWN(vec);
typedef ROW_SPACE const SUM *OWN(row_pointer);

// Memory that a later tile will need, fetched a little at a time behind the arithmetic.
typedef struct {
    size_t address;
    int step, most; // bytes for each row of a panel. The second is a constant; 0 fetches nothing
    const row_pointer *rows; // of the left side, or 0. They take turns, each from `start` on
    long start, turn;
} OWN(lookahead);

INLINE void OWN(fetch_ahead)(lookahead *ahead, int rows)
{
    UNROLL for (int line = 0; line < rows * ahead->most; line += 64)
        PREFETCH(ahead->address + line);
    ahead->address += rows * ahead->step;
}

INLINE void OWN(fetch_rows_ahead)(lookahead *ahead, long k)
{
    if (!ahead->rows)
        return;
    PREFETCH((size_t)(ahead->rows[ahead->turn] + ahead->start + k));
    ahead->turn = ahead->turn < M0 - 1 ? ahead->turn + 1 : 0;
}

typedef struct {
    int first, count;
} OWN(span);

// One of `shares` nearly equal parts of `total`.
INLINE span OWN(share_of)(uint total, uint shares, uint index)
{
    int first = (ulong)total * index / shares;
    span share = {first, (int)((ulong)total * (index + 1) / shares) - first};
    return share;
}

INLINE void OWN(clear_tile)(vec sums[M0][N0])
{
    UNROLL for (int m = 0; m < M0; m++)
        UNROLL for (int n = 0; n < N0; n++)
            sums[m][n] = 0;
}

// Moves a tile out of registers, so that a loop can index it.
INLINE void OWN(spill_tile)(vec sums[M0][N0], vec *to, int row_pitch)
{
    UNROLL for (int m = 0; m < M0; m++)
        UNROLL for (int n = 0; n < N0; n++)
            to[m * row_pitch + n] = sums[m][n];
}

INLINE void OWN(multiply_once)(vec sums[M0][N0], const row_pointer *rows, long at,
                               const PANEL *panel)
{
    vec right[N0];
    UNROLL for (int n = 0; n < N0; n++)
        right[n] = READ_PANEL(panel + n * WIDTH);
    UNROLL for (int m = 0; m < M0; m++) {
        vec left = rows[m][at];
        UNROLL for (int n = 0; n < N0; n++)
            sums[m][n] = add_terms(left, right[n], sums[m][n]);
    }
}

// A tile of a row or two has too few sums to hide a multiply-add's latency, and its panel sets its
// width. So it keeps CHAINS sets of them, each for its own stretch of the depth. Memory also gives
// a core several streams a fifth faster than one.
#define CHAINS (M0 > 2 || M0 * N0 > 6 ? 1 : M0 * N0 > 3 ? 2 : 4)

// Returns the depth that it has covered.
INLINE long OWN(multiply_in_chains)(vec sums[M0][N0], const row_pointer *rows, int step,
                                    const PANEL *panel, int depth, lookahead *ahead)
{
    vec chains[CHAINS][M0][N0];
    UNROLL for (int i = 1; i < CHAINS; i++)
        clear_tile(chains[i]);
    long stretch = (uint)depth / CHAINS;
    NO_UNROLL for (long k = 0; k < stretch; k++) {
        fetch_ahead(ahead, CHAINS);
        UNROLL for (int i = 0; i < CHAINS; i++) {
            long at = k + i * stretch;
            multiply_once(i ? chains[i] : sums, rows, at * step, panel + at * PANEL_WIDTH);
        }
    }
    UNROLL for (int i = 1; i < CHAINS; i++)
        UNROLL for (int j = 0; j < M0 * N0; j++)
            sums[j / N0][j % N0] += chains[i][j / N0][j % N0];
    return stretch * CHAINS;
}

// sums[m] += rows[m][k * step] * (row k of the panel), for each k below depth.
INLINE void OWN(multiply)(vec sums[M0][N0], const row_pointer *rows, int step, const PANEL *panel,
                          int depth, lookahead *ahead)
{
    long k = CHAINS > 1 ? multiply_in_chains(sums, rows, step, panel, depth, ahead) : 0;
    NO_UNROLL for (; CHAINS == 1 && k + K0 <= depth; k += K0) {
        fetch_ahead(ahead, K0);
        fetch_rows_ahead(ahead, k);
        UNROLL for (int i = 0; i < K0; i++)
            multiply_once(sums, rows, (k + i) * step, panel + (k + i) * PANEL_WIDTH);
    }
    NO_UNROLL for (; k < depth; k++)
        multiply_once(sums, rows, k * step, panel + k * PANEL_WIDTH);
}
