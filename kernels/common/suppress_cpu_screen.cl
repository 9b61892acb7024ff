// Drops those of a few candidates that a box of an earlier round suppresses.

KERNEL
{
    BIND_TENSORS;
    int line = DIV(GROUP_ID, PIECES), skipped = MOD(GROUP_ID, PIECES) * SCREENED;
    global int *state = STATE_OF(line);
    int first = load_round(ARGS, 0) * SPAN + skipped, kept = KEPT_COUNT(state);
    int end = min(first + min(SCREENED, SPAN - skipped), CANDIDATE_COUNT(state));
    if (kept == limit_of_line(ARGS))
        return;
#pragma unroll 1
    for (int i = first; i < end; i++) {
        float4 box = corners_of(ARGS, line, CANDIDATES(state)[i]);
        if (is_suppressed(state, box, 0, kept, load_overlap(ARGS, 0)))
            CANDIDATES(state)[i] = DROPPED;
    }
}
