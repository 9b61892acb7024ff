// All the steps of one sequence, by a work-group. In each, an item first sums a slice of the depth
// for a vector of columns, and then advances a unit.

INLINE VEC(float, WIDTH) OWN(multiply_slice)(PARAMS, int side, int slice, int column,
                                             local const float *h)
{
    int panel = (uint)column / PANEL_WIDTH, within = (uint)column % PANEL_WIDTH;
    VEC(float, WIDTH) total = 0.0f;
#pragma unroll 8
    for (int i = 0; i < HIDDEN / SLICES; i++)
        total += h[i * SLICES + slice] * load_panel(ARGS, side, panel, i * SLICES + slice, within);
    int last = HIDDEN / SLICES * SLICES + slice;
    if (last < HIDDEN)
        total += h[last] * load_panel(ARGS, side, panel, last, within);
    return total;
}

KERNEL
{
    BIND_TENSORS;
    local VEC(float, WIDTH) parts[SLICES * VECTORS];
    local float h[HIDDEN], c[HIDDEN];
    int side = GROUP_ID / BATCH, row = GROUP_ID % BATCH;
    for (int unit = ITEM_ID; unit < HIDDEN; unit += GROUP_SIZE) {
        h[unit] = load_state(ARGS, side, row, 0, unit);
        c[unit] = IS_LSTM ? load_state(ARGS, side, row, 1, unit) : 0.0f;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    NO_UNROLL for (int step = 0; step < STEPS; step++) {
        NO_UNROLL for (int i = ITEM_ID; i < SLICES * VECTORS; i += GROUP_SIZE)
            parts[i] = multiply_slice(ARGS, side, i / VECTORS, i % VECTORS * WIDTH, h);
        barrier(CLK_LOCAL_MEM_FENCE);
        NO_UNROLL for (int unit = ITEM_ID; unit < HIDDEN; unit += GROUP_SIZE) {
            float sums[GATES], own_h = h[unit], own_c = c[unit];
            UNROLL for (int gate = 0; gate < GATES; gate++) {
                local const float *part = (local const float *)parts + gate * HIDDEN + unit;
                sums[gate] = 0.0f;
                for (int slice = 0; slice < SLICES; slice++)
                    sums[gate] += part[slice * VECTORS * WIDTH];
            }
            advance(ARGS, side, step, row, unit, sums, &own_h, &own_c);
            h[unit] = own_h;
            c[unit] = own_c;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
