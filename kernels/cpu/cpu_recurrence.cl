// All the steps of GROUP_ROWS sequences, by one item. The lanes past the last unit feed no other.

#define UNIT_VECTORS ((HIDDEN + WIDTH - 1) / WIDTH)
// The last gate's last vector may pass the panels.
#define SUM_VECTORS (BLOCKS * BLOCK_VECTORS + 1)

// A block is a few panels. The last may repeat one.
INLINE void OWN(multiply_block)(PARAMS, int side, int block, units (*h)[UNIT_VECTORS],
                                units (*sums)[SUM_VECTORS])
{
    const int in_panel = PANEL_WIDTH / WIDTH;
    units totals[GROUP_ROWS][BLOCK_VECTORS];
    UNROLL for (int r = 0; r < GROUP_ROWS; r++)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++)
            totals[r][v] = 0.0f;
    NO_UNROLL for (int k = 0; k < HIDDEN; k++) {
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            int panel = min(block * (BLOCK_VECTORS / in_panel) + v / in_panel, PANELS - 1);
            units weights = load_panel(ARGS, side, panel, k, v % in_panel * WIDTH);
            UNROLL for (int r = 0; r < GROUP_ROWS; r++)
                totals[r][v] += ((const float *)h[r])[k] * weights;
        }
    }
    UNROLL for (int r = 0; r < GROUP_ROWS; r++)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++)
            sums[r][block * BLOCK_VECTORS + v] = totals[r][v];
}

KERNEL
{
    BIND_TENSORS;
    int side = GROUP_ID * GROUP_ROWS / BATCH, first = GROUP_ID * GROUP_ROWS % BATCH;
    units h[GROUP_ROWS][UNIT_VECTORS], c[GROUP_ROWS][UNIT_VECTORS], sums[GROUP_ROWS][SUM_VECTORS];
    NO_UNROLL for (int r = 0; r < GROUP_ROWS; r++) {
        sums[r][SUM_VECTORS - 1] = 0.0f;
        NO_UNROLL for (int v = 0; v < UNIT_VECTORS; v++) {
            h[r][v] = load_state(ARGS, side, first + r, 0, v * WIDTH);
            if (IS_LSTM)
                c[r][v] = load_state(ARGS, side, first + r, 1, v * WIDTH);
        }
    }
    NO_UNROLL for (int step = 0; step < STEPS; step++) {
        // To and fro, so that a step starts with the weights that are still in the cache.
        NO_UNROLL for (int i = 0; i < BLOCKS; i++)
            multiply_block(ARGS, side, step & 1 ? BLOCKS - 1 - i : i, h, sums);
        NO_UNROLL for (int r = 0; r < GROUP_ROWS; r++) {
            NO_UNROLL for (int v = 0; v < UNIT_VECTORS; v++) {
                units own[GATES];
                UNROLL for (int gate = 0; gate < GATES; gate++)
                    own[gate] = VLOAD(WIDTH, (const float *)sums[r] + gate * HIDDEN + v * WIDTH);
                advance(ARGS, side, step, first + r, v * WIDTH, own, &h[r][v], &c[r][v]);
            }
        }
    }
}
