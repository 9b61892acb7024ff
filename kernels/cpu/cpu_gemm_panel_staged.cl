// A panel of a right-hand side that arrives at run time, packed into private memory.
INLINE const PANEL *OWN(find_panel)(PARAMS, int part, int index, vec *stage)
{
    NO_UNROLL for (int k = 0; k < DEPTH; k++) {
        NO_UNROLL for (int n = 0; n < N0; n++) {
            int column = index * PANEL_WIDTH + n * WIDTH;
            stage[k * N0 + n] = widened(column < OUTPUTS ? load_right(ARGS, part, k, column) : (vec)0);
        }
    }
    return (const PANEL *)stage;
}

