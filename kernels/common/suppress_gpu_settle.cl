// Keeps each candidate of one line's round that none kept in that round suppresses. Of 32 at a
// time, each gets a word with the bits of its *rivals*: the earlier ones that would suppress it if
// they stayed, and its own if it is already out. One pass over those words then settles them all.

KERNEL
{
    BIND_TENSORS;
    local float4 boxes[SCREENED];
    local uint shares[GROUP_SIZE], rivals[SCREENED];
    int line = GROUP_ID, own = ITEM_ID % SCREENED;
    global int *state = STATE_OF(line);
    int first = load_round(ARGS, 0) * SPAN, end = min(first + SPAN, CANDIDATE_COUNT(state));
    int earlier = KEPT_COUNT(state), kept = earlier, limit = limit_of_line(ARGS);
    float most = load_overlap(ARGS, 0);
#pragma unroll 1
    for (; first < end && kept < limit; first += SCREENED) {
        int number = first + own < end ? CANDIDATES(state)[first + own] : DROPPED;
        float4 box = number == DROPPED ? (float4)0.0f : corners_of(ARGS, line, number);
        if (ITEM_ID < SCREENED)
            boxes[own] = box;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        uint bits = (uint)(number == DROPPED || is_suppressed(state, box, earlier, kept, most)) << own;
        for (int i = ITEM_ID / SCREENED; i < own; i += SHARES)
            bits |= (uint)suppresses(boxes[i], box, most) << i;
        shares[ITEM_ID] = bits;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ITEM_ID < SCREENED) {
            for (int share = 1; share < SHARES; share++)
                bits |= shares[share * SCREENED + own];
            rivals[own] = bits;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint staying = 0;
        for (int i = 0; i < SCREENED; i++)
            staying |= rivals[i] & (staying | 1u << i) ? 0 : 1u << i;
        int place = kept + popcount(staying & ((1u << own) - 1));
        if (ITEM_ID < SCREENED && (staying >> own & 1) && place < limit) {
            KEPT_BOXES(state)[place] = box;
            KEPT_NUMBERS(state)[place] = number;
        }
        kept = min(kept + (int)popcount(staying), limit);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (ITEM_ID == 0)
        RESULT[line] = KEPT_COUNT(state) = kept;
}
