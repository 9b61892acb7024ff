// One of Winograd's transforms as a launch of its own. An item takes one tile and one vector of
// channels; neighbouring items take neighbouring channels.

KERNEL
{
    BIND_TENSORS;
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID;
    if (id < TILES * VECTORS)
        TRANSFORM(ARGS, 0, DIV(id, VECTORS), MOD(id, VECTORS) * LANES);
}
