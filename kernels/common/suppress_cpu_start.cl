// Makes the heap of one line.

// Both zeros share a key, as do all NaNs, which come first.
INLINE uint16 OWN(keys_of)(float16 scores)
{
    uint16 bits = as_uint16(scores), size = bits & 0x7fffffff;
    return scores != scores ? (uint16)0 : bits == size ? 0x80000000 - size : 0x80000000 + size;
}

KERNEL
{
    BIND_TENSORS;
    int line = GROUP_ID, count = 0, size = 0;
    global int *state = STATE_OF(line);
#pragma unroll 1
    for (int first = 0; first < LENGTH; first += 16) {
        float16 scores = load_scores(ARGS, line, first, 0);
        int16 counts = LANE_NUMBERS < LENGTH - first;
#if HAS_LEAST_SCORE
        counts &= scores > load_least_score(ARGS, 0);
#endif
        uint bits = bits_of(counts, 16);
        if (!bits)
            continue;
        uint16 keys = counts ? keys_of(scores) : NO_KEY;
        vstore16(keys, 0, KEYS(state) + first);
        HEAP(state)[size++] = best_of_block(keys, first);
        count += popcount(bits);
    }
#pragma unroll 1
    for (int i = size / 2 - 1; i >= 0; i--)
        fill_hole(HEAP(state), size, i, HEAP(state)[i]);
    KEPT_COUNT(state) = 0;
    CANDIDATE_COUNT(state) = count;
    HEAP_SIZE(state) = size;
}
