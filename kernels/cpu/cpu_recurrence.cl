// All the steps of one sequence, by one item. The lanes past the last unit feed no other.

// A block is a few panels. The last may repeat one.
INLINE void OWN(multiply_block)(PARAMS, int side, int block, const float *h, units *sums)
{
    const int in_panel = PANEL_WIDTH / WIDTH;
    units totals[BLOCK_VECTORS];
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++)
        totals[v] = 0.0f;
    NO_UNROLL for (int k = 0; k < HIDDEN; k++) {
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            int panel = min(block * (BLOCK_VECTORS / in_panel) + v / in_panel, PANELS - 1);
            totals[v] += h[k] * load_panel(ARGS, side, panel, k, v % in_panel * WIDTH);
        }
    }
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++)
        sums[block * BLOCK_VECTORS + v] = totals[v];
}

KERNEL
{
    BIND_TENSORS;
    int side = GROUP_ID / BATCH, row = GROUP_ID % BATCH;
    units h[(HIDDEN + WIDTH - 1) / WIDTH], c[(HIDDEN + WIDTH - 1) / WIDTH];
    // The last gate's last vector may pass the panels.
    units sums[BLOCKS * BLOCK_VECTORS + 1];
    sums[BLOCKS * BLOCK_VECTORS] = 0.0f;
    NO_UNROLL for (int v = 0; v * WIDTH < HIDDEN; v++) {
        h[v] = load_state(ARGS, side, row, 0, v * WIDTH);
        if (IS_LSTM)
            c[v] = load_state(ARGS, side, row, 1, v * WIDTH);
    }
    NO_UNROLL for (int step = 0; step < STEPS; step++) {
        // To and fro, so that a step starts with the weights that are still in the cache.
        NO_UNROLL for (int i = 0; i < BLOCKS; i++)
            multiply_block(ARGS, side, step & 1 ? BLOCKS - 1 - i : i, (const float *)h, sums);
        NO_UNROLL for (int v = 0; v * WIDTH < HIDDEN; v++) {
            units own[GATES];
            UNROLL for (int gate = 0; gate < GATES; gate++)
                own[gate] = VLOAD(WIDTH, (const float *)sums + gate * HIDDEN + v * WIDTH);
            advance(ARGS, side, step, row, v * WIDTH, own, &h[v], &c[v]);
        }
    }
}
