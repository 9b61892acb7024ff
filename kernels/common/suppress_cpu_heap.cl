// Sorts a line's candidates as they are needed. Each box has a key, which is least for the best
// score. A heap has the best of each block of 16, as its key above its number.
#define HEAP_SIZE(state) (state)[2]
#define KEYS(state) ((global uint *)CANDIDATES(state) + CANDIDATE_ROOM)
#define HEAP(state) ((global ulong *)(KEYS(state) + CANDIDATE_ROOM))
// Of a box that is no candidate, or has been drawn.
#define NO_KEY UINT_MAX
#define LANE_NUMBERS (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

INLINE ulong OWN(best_of_block)(uint16 keys, int first)
{
    uint8 eight = keys.lo < keys.hi ? keys.lo : keys.hi;
    uint4 four = eight.lo < eight.hi ? eight.lo : eight.hi;
    uint2 two = four.lo < four.hi ? four.lo : four.hi;
    uint least = min(two.x, two.y);
    return (ulong)least << 32 | (uint)(first + lowest_bit(bits_of(keys == least, 16)));
}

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

// Returns the number of the best box that is left.
INLINE int OWN(draw_candidate)(PARAMS, global int *state)
{
    int number = (int)HEAP(state)[0], first = number & ~15;
    uint16 keys = LANE_NUMBERS == number - first ? NO_KEY : vload16(0, KEYS(state) + first);
    vstore16(keys, 0, KEYS(state) + first);
    fill_hole(HEAP(state), HEAP_SIZE(state), 0, best_of_block(keys, first));
    return number;
}
