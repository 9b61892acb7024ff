// The running sums of one chunk of a line. What came before it is added last, so that the chunk
// ends on the very number that the next one starts from.
INLINE void OWN(compute)(PARAMS, int row, int inner)
{
    int outer = (uint)row / CHUNKS, chunk = (uint)row % CHUNKS, first = chunk * CHUNK;
    SUM before = chunk > 0 ? (SUM)SUM_UP_TO(outer, chunk - 1, inner) : 0, sum = 0;
#pragma unroll 1
    for (int i = first; i < first + min(CHUNK, LENGTH - first); i++) {
        sum += (SUM)load_input(ARGS, outer, i, inner);
        store(ARGS, outer, i, inner, CHUNKS > 1 ? before + sum : sum);
    }
}
