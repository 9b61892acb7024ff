// A heap of TopK's narrow pairs with the least, and so the best, on top.

// The hole goes all the way down and the pair rises from there, which leaves one branch to guess.
INLINE void OWN(fill_hole)(global ulong *heap, int size, int top, ulong pair)
{
    int at = top;
#pragma unroll 1
    while (at < size / 2) {
        int child = 2 * at + 1;
        child += heap[min(child + 1, size - 1)] < heap[child];
        heap[at] = heap[child];
        at = child;
    }
#pragma unroll 1
    for (; at > top && pair < heap[(at - 1) / 2]; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = pair;
}

// Candidates that have left the heap lie behind it, the first at the very end.
#define CANDIDATE(state, i) ((global ulong *)CANDIDATES(state))[CANDIDATE_COUNT(state) - 1 - (i)]

INLINE void OWN(draw_candidate)(global int *state, int i)
{
    global ulong *heap = (global ulong *)CANDIDATES(state);
    int size = CANDIDATE_COUNT(state) - 1 - i;
    ulong best = heap[0];
    fill_hole(heap, size, 0, heap[size]);
    heap[size] = best;
}
