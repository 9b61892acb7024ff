// The sum of one whole chunk of a line, in the order that its running sums will take.
INLINE void OWN(compute)(PARAMS, int row, int inner)
{
    int outer = (uint)row / CHUNKS, chunk = (uint)row % CHUNKS;
    SUM sum = 0;
#pragma unroll 1
    for (int i = 0; i < CHUNK; i++)
        sum += (SUM)load_input(ARGS, outer, chunk * CHUNK + i, inner);
    store(ARGS, outer, chunk, inner, sum);
}
