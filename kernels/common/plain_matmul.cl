// One output of a matrix product, by its definition.
INLINE void OWN(compute)(PARAMS, int row, int column)
{
    SUM sum = 0;
#pragma unroll 1
    for (int k = 0; k < DEPTH; k++)
        sum += (SUM)load_left(ARGS, row, k) * (SUM)load_right(ARGS, row / HEIGHT, k, column);
    store(ARGS, row, column, sum);
}
