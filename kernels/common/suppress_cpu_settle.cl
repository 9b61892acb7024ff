// Keeps each candidate of one line's round that none kept in that round suppresses. The first round
// draws candidates as it needs them, and each draws all of the next one's, for their screening.

KERNEL
{
    BIND_TENSORS;
    int line = GROUP_ID;
    global int *state = STATE_OF(line);
    int first = load_round(ARGS, 0) * SPAN, end = min(first + SPAN, CANDIDATE_COUNT(state));
    int earlier = KEPT_COUNT(state), kept = earlier, limit = limit_of_line(ARGS);
#pragma unroll 1
    for (int i = first; i < min(end + SPAN, CANDIDATE_COUNT(state)) && kept < limit; i++) {
        if (first == 0 || i >= end)
            CANDIDATES(state)[i] = draw_candidate(ARGS, state);
        int number = CANDIDATES(state)[i];
        if (i >= end || number == DROPPED)
            continue;
        float4 box = corners_of(ARGS, line, number);
        if (is_suppressed(state, box, earlier, kept, load_overlap(ARGS, 0)))
            continue;
        keep_corners(state, kept, box);
        KEPT_NUMBERS(state)[kept++] = number;
    }
    RESULT[line] = KEPT_COUNT(state) = kept;
}
