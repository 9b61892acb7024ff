INLINE void OWN(compute)(PARAMS, int row, int subtotal)
{
    int first = subtotal * FAN, sum = 0;
    for (int i = 0; i < min(FAN, COUNTS - first); i++)
        sum += load_count(ARGS, first + i);
    store(ARGS, subtotal, sum);
}
