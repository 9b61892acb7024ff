// ROWS rows by weights that are decoded as they are loaded. An item takes N0 vectors of WIDTH
// columns, a run of the depth at a time. A run has RUN terms, in words of WORD, and one scale for
// each column.

typedef VEC(float, WIDTH) OWN(vec);

// Past the last vector, that one again.
INLINE int OWN(column_of)(int first, int n)
{
    return COLUMNS % (N0 * WIDTH) ? min(first + n * WIDTH, (COLUMNS - 1) / WIDTH * WIDTH)
                                  : first + n * WIDTH;
}

// Neighbouring fields share one load.
INLINE float OWN(left_term)(PARAMS, int batch, int m, int run, int word, int field)
{
    float terms[LEFT_WIDTH];
    VSTORE(LEFT_WIDTH, load_left(ARGS, batch, m, run, word, field - field % LEFT_WIDTH), terms);
    return terms[field % LEFT_WIDTH];
}

// CHAINS sums for each result hide a multiply-add's latency.
INLINE void OWN(add_run)(PARAMS, vec sums[ROWS][N0], int batch, int run, int first)
{
    vec parts[ROWS][N0][CHAINS];
    EACH_ROW(m, EACH_VECTOR(n, UNROLL for (int i = 0; i < CHAINS; i++) parts[m][n][i] = 0.0f));
    UNROLL for (int word = 0; word < RUN / WORD; word++) {
        EACH_FIELD(field, EACH_VECTOR(n, {
            const vec codes = load_codes(ARGS, batch, run, word, field, column_of(first, n));
            EACH_ROW(m, parts[m][n][field % CHAINS] =
                            MAD((vec)left_term(ARGS, batch, m, run, word, field), codes,
                                parts[m][n][field % CHAINS]));
        }));
    }
    EACH_VECTOR(n, {
        const vec scales = load_scales(ARGS, batch, HAS_BLOCKS ? run : 0, column_of(first, n));
        EACH_ROW(m, {
            UNROLL for (int i = 1; i < CHAINS; i++)
                parts[m][n][0] += parts[m][n][i];
            sums[m][n] = MAD(parts[m][n][0], scales, sums[m][n]);
        });
    });
}
