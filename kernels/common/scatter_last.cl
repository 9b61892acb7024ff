// Hands the updated data to its consumers.
INLINE void OWN(compute)(PARAMS, int row, int step)
{
    store(ARGS, row, step * LANES, load_data(ARGS, row, step * LANES));
}
