// A depthwise convolution or a pool. An item computes one tile of pixels for SPAN vectors of N0
// channels; neighbouring items take neighbouring channels.

KERNEL
{
    BIND_TENSORS;
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID;
    if (id >= ITEMS)
        return;
    int first = MOD(id, SPANS) * (SPAN * N0);
    id = DIV(id, SPANS);
    uint line = DIV(id, ROW_TILES);
    int x = MOD(id, ROW_TILES) * PIXELS, y = MOD(line, LINES), image = DIV(line, LINES);
    NO_UNROLL for (int i = 0; i < SPAN && (SPAN == 1 || first + i * N0 < OUTPUTS); i++)
        window_tile(ARGS, 0, image, y, x, first + i * N0);
}
