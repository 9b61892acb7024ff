// Makes a heap of the candidates of one line.

KERNEL
{
    BIND_TENSORS;
    int line = GROUP_ID, count = 0;
    global int *state = STATE_OF(line);
    global ulong *heap = (global ulong *)CANDIDATES(state);
#pragma unroll 1
    for (int first = 0; first < LENGTH; first += 16) {
        int16 counts = -1;
#if HAS_LEAST_SCORE
        counts = load_scores(ARGS, line, first, 0) > load_least_score(ARGS, 0);
#endif
#pragma unroll 1
        for (uint bits = bits_of(counts, LENGTH - first); bits; bits &= bits - 1)
            heap[count++] = pair_at(ARGS, line, first + lowest_bit(bits));
    }
#pragma unroll 1
    for (int i = count / 2 - 1; i >= 0; i--)
        fill_hole(heap, count, i, heap[i]);
    KEPT_COUNT(state) = 0;
    CANDIDATE_COUNT(state) = count;
}
