// Independent work over ROWS by STEPS. An item takes ROW_SPAN by STEP_SPAN of it.

KERNEL
{
    BIND_TENSORS;
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID;
    if (ITEMS % GROUP_SIZE != 0 && id >= ITEMS)
        return;
    int row = DIV(id, PIECES) * ROW_SPAN, step = MOD(id, PIECES) * STEP_SPAN;
    int rows = ROWS_ARE_EVEN ? ROW_SPAN : min(ROW_SPAN, ROWS - row);
    int steps = STEPS_ARE_EVEN ? STEP_SPAN : min(STEP_SPAN, STEPS - step);
#pragma unroll 1
    for (int i = 0; i < rows; i++)
#pragma unroll 1
        for (int j = 0; j < steps; j++)
            compute(ARGS, row + i, step + j);
}
