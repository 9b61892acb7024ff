// One output of a matrix product, by its definition.
INLINE void OWN(compute)(PARAMS, int row, int column)
{
    SUM sum = 0;
#pragma unroll 1
    for (int k = 0; k < DEPTH; k++) {
        SUM left = load_left(ARGS, row, k), right = load_right(ARGS, row / HEIGHT, k, column);
        sum += TERM(left, right);
    }
    store(ARGS, row, column, sum);
}
