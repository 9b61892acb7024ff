// The best RUN of one chunk of a line, through a heap with the worst on top.

INLINE void OWN(sift_down)(global PAIR *heap, int size, int at, PAIR pair)
{
#pragma unroll 1
    while (at < size / 2) {
        int child = 2 * at + 1;
        child += comes_before(heap[child], heap[min(child + 1, size - 1)]);
        if (!comes_before(pair, heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = pair;
}

INLINE void OWN(compute)(PARAMS, int chunk, int line)
{
    global PAIR *heap = (global PAIR *)HEAPS + line * KEPT + chunk * RUN;
    int first = CHUNK == LENGTH ? 0 : chunk * CHUNK;
    int count = min(CHUNK, LENGTH - first), size = min(RUN, count);
#pragma unroll 1
    for (int i = size - 1; i >= 0; i--)
        sift_down(heap, size, i, pair_at(ARGS, line, first + i));
#pragma unroll 1
    for (int i = size; i < count; i++) {
        PAIR pair = pair_at(ARGS, line, first + i);
        if (comes_before(pair, heap[0]))
            sift_down(heap, size, 0, pair);
    }
#pragma unroll 1
    for (int last = size - 1; last >= 0; last--) {
        PUT(line, chunk * RUN + last, heap[0]);
        sift_down(heap, last, 0, heap[last]);
    }
}
