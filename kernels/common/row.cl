// Reductions over rows. A slot is one row, or a vector of neighbouring ones. SHARES items, which
// lie SHARE_STRIDE apart, divide a slot between them. A spare item repeats the last slot, since it
// must reach the barriers, and stores nothing.

KERNEL
{
    BIND_TENSORS;
    local long4 exchange[EXCHANGE_SIZE];
    uint item = ITEM_ID;
    int share = item / SHARE_STRIDE % SHARES;
    int slot = GROUP_ID * (GROUP_SIZE / SHARES) + item / (SHARES * SHARE_STRIDE) * SHARE_STRIDE +
               item % SHARE_STRIDE;
    reduce_slot(ARGS, min(slot, SLOTS - 1), share, slot < SLOTS, exchange, item);
}
