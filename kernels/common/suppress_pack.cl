// Puts the boxes that one line has kept in their place in the selection.

KERNEL
{
    BIND_TENSORS;
    GROUP_MEMORY int exchange[EXCHANGE_SIZE];
    int line = GROUP_ID, start = start_of_piece(ARGS, exchange, line);
    int count = line < LINES ? load_count(ARGS, line) : 0;
    for (int i = ITEM_ID; i < count; i += GROUP_SIZE)
        store(ARGS, 1 + start + i, line * LENGTH + KEPT_NUMBERS(STATE_OF(line))[i]);
    if (ITEM_ID == 0 && line >= LINES - 1)
        store(ARGS, 0, start + count);
}
