// Independent work over ROWS by STEPS. An item takes ROW_SPAN by STEP_SPAN of it.

KERNEL
{
    BIND_TENSORS;
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID;
    if (ITEMS % GROUP_SIZE != 0 && id >= ITEMS)
        return;
    int row = id / PIECES * ROW_SPAN, step = id % PIECES * STEP_SPAN;
    int rows = ROWS % ROW_SPAN == 0 ? ROW_SPAN : min(ROW_SPAN, ROWS - row);
    int steps = STEPS % STEP_SPAN == 0 ? STEP_SPAN : min(STEP_SPAN, STEPS - step);
#pragma unroll 1
    for (int i = 0; i < rows; i++)
#pragma unroll 1
        for (int j = 0; j < steps; j++)
            compute(ARGS, row + i, step + j);
}
