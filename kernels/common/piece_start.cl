// The sum of the counts of the pieces before this one. A subtotal covers FAN of them.
INLINE int OWN(start_of_piece)(PARAMS, GROUP_MEMORY int *exchange, int piece)
{
    int start = 0;
#if LEVELS_OF_COUNTS > 0
    int covered = 0, share = 0;
#if LEVELS_OF_COUNTS > 1
    covered = piece / FAN * FAN;
    for (int i = ITEM_ID; i < piece / FAN; i += GROUP_SIZE)
        share += load_subtotal(ARGS, i);
#endif
    for (int i = covered + ITEM_ID; i < piece; i += GROUP_SIZE)
        share += load_count(ARGS, i);
    sum_before(exchange, share, &start);
#endif
    return start;
}
