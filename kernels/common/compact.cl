// The true positions of one chunk of a mask, or only their count. An item takes 16 at a time.

KERNEL
{
    BIND_TENSORS;
    GROUP_MEMORY int exchange[EXCHANGE_SIZE];
    int first = GROUP_ID * CHUNK, length = min(CHUNK, LENGTH - first);
    int found = start_of_piece(ARGS, exchange, GROUP_ID);
#pragma unroll 1
    for (int step = 0; step < length; step += 16 * GROUP_SIZE) {
        int at = step + 16 * ITEM_ID, count;
        uint bits = at < length ? bits_of(load_mask(ARGS, first + at), length - at) : 0;
        int place = found + sum_before(exchange, popcount(bits), &count);
#pragma unroll 1
        for (; bits && !ONLY_COUNTS; bits &= bits - 1)
            store(ARGS, ++place, first + at + lowest_bit(bits));
        found += count;
    }
    if (ITEM_ID == 0 && (ONLY_COUNTS || first + length == LENGTH))
        store(ARGS, ONLY_COUNTS ? GROUP_ID : 0, found);
}
